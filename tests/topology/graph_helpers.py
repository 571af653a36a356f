"""Builds graphs through the public entry point, and converts them to networkx for assertions."""

from itertools import zip_longest
from pathlib import Path

import networkx as nx

from sparsemesh.config.graph import GraphOptions
from sparsemesh.topology.build import build_graph_spec


def build_spec(topology, node_count=0, ids=None, seed=0, **options):
    return build_graph_spec(GraphOptions(topology=topology, **options), ids, node_count, seed)


def build_graph(*arguments, **options):
    return to_networkx(build_spec(*arguments, **options))


def to_networkx(spec):
    assert spec.edges == sorted(set(spec.edges))
    graph, ids = nx.empty_graph(spec.ids), spec.ids
    for (source, target), attributes in zip_longest(spec.edges, spec.edge_attributes, fillvalue={}):
        graph.add_edge(ids[source], ids[target], **attributes)
    for node_id, position in zip(ids, spec.positions or (), strict=False):
        graph.nodes[node_id]["pos"] = tuple(position)
    return graph


def format_edges(graph):
    return sorted("-".join(sorted(map(str, edge))) for edge in graph.edges)


def write_file(content, name="net.txt"):
    """Write into the working directory, which is temporary in every test."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)
