"""Builds the connected, simple graph that a run uses. Directions are attributes of its edges."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx

from sparsemesh.config.graph import FAMILY_OPTIONS, GraphOptions
from sparsemesh.data.names import format_names, sort_naturally
from sparsemesh.errors import InputError
from sparsemesh.topology.attributes import (
    find_loss_key,
    get_position,
    is_missing,
    merge_link_attributes,
    number_graphs,
)
from sparsemesh.topology.families import check_edge_count, generate_graph
from sparsemesh.topology.files import read_graph
from sparsemesh.topology.spec import GraphSpec
from sparsemesh.topology.warnings import find_graph_warnings


def is_graph_file(options: GraphOptions) -> bool:
    return options.topology not in FAMILY_OPTIONS


def build_graph_spec(
    options: GraphOptions, ids: Sequence[str] | None, node_count: int, seed: int
) -> GraphSpec:
    """The node ids are `ids` if given, or else a file's labels, or else 0 .. node_count − 1."""
    if options.radius and options.roam:  # these pairs come within range for part of the time
        options = replace(options, radius=options.radius + options.roam)
    if not is_graph_file(options):
        ids = [str(index) for index in range(node_count)] if ids is None else ids
        graph = generate_graph(len(ids), options, random.Random(seed))
        check_edge_count(graph.number_of_edges(), len(ids), options)
        return _convert_graph(graph, dict(enumerate(ids)), ids, options)
    path = Path(options.topology)
    try:
        path.stat()
    except (OSError, ValueError):
        raise InputError(
            f"--topology {options.topology!r} is neither a file nor one of "
            + ", ".join(FAMILY_OPTIONS)
        ) from None
    source = str(path) if options.radius is None else f"{path} at --radius {options.radius:g}"
    return from_networkx(read_graph(path, options.radius, options.directed), ids, source, options)


def from_networkx(
    graph: nx.Graph,
    ids: Sequence[str] | None,
    source: str = "topology",
    options: GraphOptions | None = None,
) -> GraphSpec:
    """Validate and convert a graph that may be directed or have parallel edges.

    Its labels, as text, must equal `ids` if that is given. `source` prefixes error messages.
    """
    options = options or GraphOptions()
    node_ids = {node: str(node) for node in graph}
    labels = set(node_ids.values())
    if not labels:
        raise InputError(f"{source}: the graph has no nodes")
    if len(labels) < len(node_ids):
        raise InputError(f"{source}: two nodes have labels that are the same as text")
    if "" in labels:
        raise InputError(f"{source}: a node has an empty label")
    if ids is not None and labels != set(ids):
        unmatched = {"graph": labels - set(ids), "data": set(ids) - labels}
        differences = (
            f"only the {side} has {format_names(sort_naturally(names))}"
            for side, names in unmatched.items()
            if names
        )
        raise InputError(
            f"{source}: the labels must be the data's node ids, but {', and '.join(differences)}"
        )
    find_components = (
        nx.weakly_connected_components if graph.is_directed() else nx.connected_components
    )
    adverb = "strongly " if options.directed and graph.is_directed() else ""
    find_components = nx.strongly_connected_components if adverb else find_components
    if len(components := list(find_components(graph))) > 1:
        smallest = sort_naturally(map(str, min(components, key=len)))
        raise InputError(
            f"{source}: the graph is not {adverb}connected; it has {len(components):,} components, "
            f"the smallest being {format_names(smallest)}"
        )
    spec = _convert_graph(graph, node_ids, sort_naturally(labels) if ids is None else ids, options)
    return spec._replace(warnings=find_graph_warnings(graph, options.directed))


def _convert_graph(
    graph: nx.Graph, node_ids: Mapping[Any, str], ids: Sequence[str], options: GraphOptions
) -> GraphSpec:
    """`node_ids` maps each node of `graph` to its id; `ids` gives their order."""
    index_by_id = {node_id: index for index, node_id in enumerate(ids)}
    indices = {node: index_by_id[node_id] for node, node_id in node_ids.items()}
    edges: dict[tuple[int, int], dict[str, str]] = {}
    if options.directed and not graph.is_directed():
        raise InputError(f"--directed: {options.topology} gives no direction to its links")
    all_attributes = [attributes for _, _, attributes in graph.edges(data=True)]
    loss_key, sequence_key = find_loss_key(all_attributes), options.sequence_attribute
    graph_numbers = number_graphs(all_attributes, sequence_key) if sequence_key else {}
    for source, target, attributes in graph.edges(data=True):
        first, second = indices[source], indices[target]
        if first != second:
            merged = edges.setdefault((first, second) if first < second else (second, first), {})
            if attributes:
                merge_link_attributes(merged, attributes)
            if loss_key and not is_missing(loss := attributes.get(loss_key)):
                merged["loss"] = str(max(float(loss), float(merged.get("loss", 0))))
            if options.directed:
                merged["directions"] = merged.get("directions", "") + "<>"[first < second]
            if sequence_key:
                number = graph_numbers[str(attributes[sequence_key])]
                merged["graphs"] = f"{merged.get('graphs', '')} {number}"
    pairs = sorted(edges)
    edge_attributes = [edges[pair] for pair in pairs] if any(edges.values()) else []
    known_positions = {
        indices[node]: position
        for node, attributes in graph.nodes.data()
        if attributes and (position := get_position(attributes))
    }
    has_positions = len(known_positions) == len(ids)
    positions = [known_positions[index] for index in range(len(ids))] if has_positions else None
    return GraphSpec(list(ids), pairs, edge_attributes, positions)
