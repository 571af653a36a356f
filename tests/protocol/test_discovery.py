"""The tree and the constants that nodes discover, against networkx."""

import networkx as nx
import numpy as np
import pytest
from inline_networks import create_network

from sparsemesh.config.graph import FAMILY_OPTIONS, GraphOptions
from sparsemesh.topology.build import build_graph_spec


def assert_valid_discovery(graph):
    network = create_network(graph)
    links, constants = network.links, network.links.constants
    assert (constants.node_count, constants.link_count) == (len(graph), 2 * len(graph.edges))
    assert constants.first_node == 0
    [root] = np.flatnonzero(constants.depth == 0)
    assert dict(enumerate(constants.depth.tolist())) == nx.shortest_path_length(graph, root)
    assert constants.height == nx.eccentricity(graph, root)
    pairs = np.column_stack([links.owner, links.neighbors])
    children, parents = pairs[constants.is_parent].T
    assert children.tolist() == sorted(set(graph) - {root})
    assert (constants.depth[children] == constants.depth[parents] + 1).all()
    assert sorted(pairs[constants.is_child, ::-1].tolist()) == pairs[constants.is_parent].tolist()
    expected_weights = [1 / (1 + max(graph.degree[a], graph.degree[b])) for a, b in pairs.tolist()]
    assert constants.metropolis_weights == pytest.approx(expected_weights)
    assert sum(counters.rounds for counters in network.traffic) == network.round
    assert network.round <= 3 * constants.height + 1


@pytest.mark.parametrize("node_count", [9, 14, 60])
@pytest.mark.parametrize("family", FAMILY_OPTIONS)
def test_every_graph_family(family, node_count):
    spec = build_graph_spec(GraphOptions(topology=family), None, node_count, node_count)
    assert_valid_discovery(nx.Graph(spec.edges))


@pytest.mark.parametrize("node_count", [1, 2, 3])
def test_the_smallest_graphs(node_count):
    assert_valid_discovery(nx.path_graph(node_count))


def test_every_connected_graph_of_six_nodes():
    graphs = [graph for graph in nx.graph_atlas_g() if len(graph) == 6 and nx.is_connected(graph)]
    assert len(graphs) == 112
    for graph in graphs:
        assert_valid_discovery(graph)


def test_a_hub_far_from_the_center():
    assert_valid_discovery(nx.lollipop_graph(8, 30))
