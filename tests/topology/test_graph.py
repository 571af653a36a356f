"""The array graph against networkx."""

import networkx as nx
import numpy as np
import pytest

from sparsemesh.experiments.compare import theory
from sparsemesh.topology.graph import Graph

GRAPHS = {
    "pair": nx.path_graph(2),
    "line": nx.path_graph(31),
    "star": nx.star_graph(12),
    "complete": nx.complete_graph(9),
    "grid": nx.grid_2d_graph(5, 8),
    "small world": nx.connected_watts_strogatz_graph(40, 4, 0.2, seed=1),
    "long ring": nx.cycle_graph(400),
    "large scale-free": nx.barabasi_albert_graph(400, 2, seed=1),
}


@pytest.fixture(params=GRAPHS)
def graph_pair(request):
    reference = nx.convert_node_labels_to_integers(GRAPHS[request.param])
    return Graph.from_edges(len(reference), np.array(reference.edges)), reference


def test_the_spanning_tree_has_minimum_height(graph_pair):
    graph, reference = graph_pair
    tree = graph.tree
    assert nx.radius(reference) <= tree.height <= nx.radius(reference) + (len(reference) > 100)
    assert dict(enumerate(tree.depth)) == nx.shortest_path_length(reference, tree.root)
    assert all(
        reference.has_edge(node, tree.parent[node]) for node in reference if node != tree.root
    )


def test_spectra_and_diameter(graph_pair):
    graph, reference = graph_pair
    assert theory.compute_diameter(graph) == nx.diameter(reference)
    assert graph.laplacian_range[0] == pytest.approx(nx.laplacian_spectrum(reference)[1], rel=0.02)
    assert np.array_equal(graph.mixing_weights, graph.mixing_weights[graph.reverse])
    weighted = nx.Graph()
    weighted.add_weighted_edges_from(
        zip(graph.source, graph.target, graph.mixing_weights, strict=True)
    )
    assert graph.spectral_gap == pytest.approx(
        sorted(nx.normalized_laplacian_spectrum(weighted))[1], rel=0.02
    )


def test_connected_components(graph_pair):
    graph, reference = graph_pair
    is_up = np.random.default_rng(0).random(len(graph.links)) < 0.7
    reference.remove_edges_from(zip(graph.source[~is_up], graph.target[~is_up], strict=True))
    components = graph.find_components(is_up)
    assert [set(component.nodes) for component in components] == sorted(
        nx.connected_components(reference), key=min
    )
    for component in components:
        assert np.array_equal(component.nodes[component.target], graph.target[component.links])
        assert len(component.edges) == reference.subgraph(component.nodes).number_of_edges()
