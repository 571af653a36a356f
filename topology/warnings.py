"""Warns of what a user's graph specifies but a run does not use."""

import re

import networkx as nx

from sparsemesh.data.names import format_names, sort_naturally
from sparsemesh.errors import RunWarning
from sparsemesh.topology.attributes import find_loss_key, is_missing, parse_attribute_name

# Matched against an attribute's name in lowercase words. Short terms must be whole words.
_LINK_PROPERTY = re.compile(
    r"delay|latenc|jitter|bandwidth|capacit|speed|throughput|reliability|(bit|data|packet)(rate|loss)"
    r"|\b(rtt|ping|lag|loss|lossrate|drop|plr|prr|pdr|bw|rate|[kmg]?bps|[kmg]bit)\b"
)


def find_graph_warnings(graph: nx.Graph, is_directed: bool) -> list[RunWarning]:
    return ([] if is_directed else _find_one_way_links(graph)) + _find_unused_attributes(graph)


def _find_one_way_links(graph: nx.Graph) -> list[RunWarning]:
    if not graph.is_directed():
        return []
    links = dict.fromkeys(link for link in graph.edges() if not graph.has_edge(*link[::-1]))
    if not links:
        return []
    message = (
        "The graph is directed, but was read as undirected: the one-way links "
        f"{format_names(f'{source} → {target}' for source, target in links)} carry messages both "
        "ways. Give --directed, or else save the graph as undirected."
    )
    nodes = sort_naturally({str(node) for link in links for node in link})
    return [RunWarning("directed_graph", nodes, message)]


def _find_unused_attributes(graph: nx.Graph) -> list[RunWarning]:
    keys = {key for _, _, attributes in graph.edges(data=True) for key in attributes}
    unused_keys = {key for key in keys if _is_link_property(key) and not parse_attribute_name(key)}
    unused_keys -= {find_loss_key([attributes for _, _, attributes in graph.edges(data=True)])}
    if not unused_keys:
        return []
    names, nodes = set[str](), set[str]()
    for source, target, attributes in graph.edges(data=True):
        if present := [str(key) for key in unused_keys if not is_missing(attributes.get(key))]:
            names.update(present)
            nodes.update((str(source), str(target)))
    if not names:
        return []
    ids = sort_naturally(nodes)
    message = (
        f"Unused link attributes at nodes {format_names(ids)}: {format_names(sorted(names))}. "
        "Links take latency and jitter (one-way, in ms), bandwidth (in Mbit/s) and loss (a "
        "probability); rename the attribute."
    )
    return [RunWarning("unused_link_attribute", ids, message)]


def _is_link_property(key: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]", " ", str(key))
    return bool(_LINK_PROPERTY.search(words.lower()))
