"""The generated graph families, and the edge limit."""

import random
import subprocess
import sys

import networkx as nx
import pytest
from graph_helpers import build_graph, build_spec, format_edges, write_file

from sparsemesh.config.graph import FAMILY_OPTIONS, GraphOptions
from sparsemesh.errors import InputError
from sparsemesh.topology import families, positions
from sparsemesh.topology.build import is_graph_file


@pytest.mark.parametrize("family", FAMILY_OPTIONS)
def test_every_family_is_connected_simple_and_deterministic(family):
    assert not is_graph_file(GraphOptions(topology=family))
    for node_count in (1, 2, 3, 4, 5, 6, 7, 13, 20):
        graph = build_graph(family, node_count, seed=node_count)
        assert list(graph) == [str(index) for index in range(node_count)]
        assert nx.is_connected(graph)
        assert nx.number_of_selfloops(graph) == 0
        assert format_edges(graph) == format_edges(build_graph(family, node_count, seed=node_count))


@pytest.mark.parametrize("family", sorted(set(FAMILY_OPTIONS) - {"complete"}))
def test_sparse_families_stay_sparse(family):
    graph = build_graph(family, 2000, edge_prob=0.006)
    assert nx.is_connected(graph)
    assert graph.size() < 10 * 2000


def test_seed_and_options_determine_the_graph():
    first, second = (build_spec("erdos-renyi", 20, seed=seed) for seed in (1, 2))
    assert first.edges != second.edges
    assert {degree for _, degree in build_graph("regular", 10, degree=3).degree} == {3}
    assert format_edges(build_graph("grid", 5)) == ["0-1", "0-3", "1-2", "1-4", "3-4"]
    assert build_graph("geometric", 10, radius=2).size() == 45


def test_geometric_equals_the_networkx_generator():
    expected = nx.random_geometric_graph(60, 0.3, seed=random.Random(4))
    assert format_edges(build_graph("geometric", 60, seed=4, radius=0.3)) == format_edges(expected)


def test_a_family_keeps_the_order_of_the_ids():
    graph = build_graph("line", ids=["b", "c", "a"])
    assert list(graph) == ["b", "c", "a"]
    assert format_edges(graph) == ["a-c", "b-c"]


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("erdos-renyi", {"edge_prob": 0.001}, "raise --edge-prob"),
        ("geometric", {"radius": 0.001}, "raise --radius"),
        ("regular", {"degree": 3}, "--degree must be even"),
        ("small-world", {"degree": 3}, "--degree must be even"),
        ("rign", {}, "--topology 'rign' is neither a file nor one of erdos-renyi, ring"),
    ],
)
def test_an_infeasible_option_is_named(family, options, message):
    with pytest.raises(InputError, match=message):
        build_spec(family, 9, **options)


@pytest.mark.parametrize(
    ("family", "options", "remedy"),
    [
        ("complete", {}, "choose a sparse family"),
        ("erdos-renyi", {}, "lower --edge-prob"),
        ("regular", {"degree": 1000}, "lower --degree"),
        ("small-world", {"degree": 1000}, "lower --degree"),
        ("scale-free", {"degree": 10**6}, "lower --degree"),
        ("geometric", {"radius": 0.5}, "lower --radius"),
    ],
)
def test_the_edge_limit_is_checked_before_an_edge_is_added(monkeypatch, family, options, remedy):
    for method in ("add_edge", "add_edges_from"):
        monkeypatch.delattr(nx.Graph, method)
    with pytest.raises(InputError, match=f"2,000,000.*{remedy}"):
        build_spec(family, 5000, **options)


def test_positions_are_held_to_the_exact_edge_limit(monkeypatch):
    monkeypatch.setattr(positions, "MAX_EDGES", 9)
    path = write_file("".join(f"n{index} {index} 0\n" for index in range(5)))
    assert len(build_spec(path, radius=3).edges) == 9
    with pytest.raises(InputError, match=r"net.txt: --radius 4 gives 5 nodes 10 edges"):
        build_spec(path, radius=4)


def test_a_family_without_an_estimate_is_held_to_the_edge_limit(monkeypatch):
    monkeypatch.setattr(families, "MAX_EDGES", 9)
    with pytest.raises(InputError, match="ring on 10 nodes has over 9 edges"):
        build_spec("ring", 10)


@pytest.mark.parametrize(
    ("statement", "modules"),
    [
        ("import sparsemesh.config.graph, sparsemesh.topology.builder_process", "numpy networkx"),
        (
            "from sparsemesh.topology.build import *;build_graph_spec(GraphOptions(), None, 20, 0)",
            "scipy pandas sklearn",
        ),
    ],
)
def test_large_libraries_are_imported_only_where_used(statement, modules):
    script = f"import sys; {statement}; print(*set({modules.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
