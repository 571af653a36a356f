"""Warnings about one-way links and unused link attributes."""

import json
import subprocess
import sys

import networkx as nx
import pytest
from graph_helpers import build_spec, write_file

import sparsemesh
from sparsemesh.topology.build import from_networkx


def test_one_way_links_are_named():
    graph = nx.DiGraph([("a", "b"), ("b", "a"), ("b", "c")])
    (warning,) = from_networkx(graph, None).warnings
    assert (warning.code, warning.nodes) == ("directed_graph", ["b", "c"])
    assert "'b → c'" in warning.message
    graph.add_edge("c", "b")
    assert from_networkx(graph, None).warnings == []


@pytest.mark.parametrize(
    ("text", "codes"),
    [("0 1 0\n0 0 1\n1 0 0\n", ["directed_graph"]), ("0 1 0\n1 0 1\n0 1 0\n", [])],
)
def test_an_asymmetric_matrix_is_directed(text, codes):
    assert [warning.code for warning in build_spec(write_file(text)).warnings] == codes


@pytest.mark.parametrize(
    "name",
    ["delay", "RTT", "rtt_ms", "packetLoss", "capacity", "LinkSpeed", "bw", "bandwidth_MBps"],
)
def test_an_unused_link_property_is_named(name):
    graph = nx.Graph([("a", "b", {name: 5, "weight": 2}), ("b", "c", {name: None})])
    (warning,) = from_networkx(graph, None).warnings
    assert (warning.code, warning.nodes) == ("unused_link_attribute", ["a", "b"])
    assert repr(name) in warning.message and "weight" not in warning.message


@pytest.mark.parametrize(
    "name", ["weight", "label", "id", "key", "LinkLabel", "mapping", "dist", "Latency_ms", 3]
)
def test_used_and_descriptive_attributes_give_no_warning(name):
    assert from_networkx(nx.Graph([("a", "b", {name: 5})]), None).warnings == []


def test_warnings_reach_the_result_from_python_and_from_the_builder_process():
    graph = nx.DiGraph([("a", "b", {"delay": 5}), ("b", "c")])
    nx.write_graphml(graph, "net.graphml")
    command = [sys.executable, "-m", "sparsemesh", "run", "--topology", "net.graphml", "--json"]
    stored = json.loads(subprocess.check_output([*command, "--runtime", "inline"], timeout=120))
    expected = {("directed_graph", "a", "b", "c"), ("unused_link_attribute", "a", "b")}
    for warnings in (stored["warnings"], sparsemesh.run(topology=graph, runtime="inline").warnings):
        assert expected <= {(warning["code"], *warning["nodes"]) for warning in warnings}
