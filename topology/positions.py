"""Geometric graphs: nodes with coordinates, linked when they are within a radius."""

import re

import networkx as nx

from sparsemesh.config.limits import MAX_EDGES
from sparsemesh.data.cells import is_text
from sparsemesh.errors import InputError
from sparsemesh.topology.rows import DelimitedRows, find_columns, select_cells

AXIS_NAME = re.compile(r"[xyz]([ _].*)?|lat(itude)?|lon(g|gitude)?")
_ID_NAME = re.compile(r"(node|mote|sensor|site)?[ _]?(id|name|label)?")


def link_within_radius(graph: nx.Graph, radius: float) -> nx.Graph:
    """Add an edge between each two nodes whose `pos` attributes are at most `radius` apart."""
    from scipy.spatial import KDTree

    nodes, tree = list(graph), KDTree([position for _, position in graph.nodes(data="pos")])
    # Counting takes whole subtrees at once, so it is fast even where listing the pairs is not.
    if (edge_count := (tree.count_neighbors(tree, radius) - len(nodes)) // 2) > MAX_EDGES:
        raise InputError(
            f"--radius {radius:g} gives {len(nodes):,} nodes {edge_count:,} edges, "
            f"over the limit of {MAX_EDGES:,}; lower --radius"
        )
    pairs = tree.query_pairs(radius, output_type="ndarray").tolist()
    graph.add_edges_from((nodes[first], nodes[second]) for first, second in pairs)
    return graph


def parse_positions(table: DelimitedRows, radius: float) -> nx.Graph:
    rows, first = table.rows, table.rows[0].cells
    axes = [index for index, cell in enumerate(first) if index and cell]
    if axes and all(is_text(first[index]) for index in axes):
        named_axes = sorted(find_columns(AXIS_NAME, first), key=lambda i: _get_axis(first[i]))
        axes, rows = named_axes if len(named_axes) > 1 else axes, rows[1:]
    id_column = min(set(range(len(first) + 1)) - set(axes))
    if not first[0]:  # the unnamed index of pandas or R is the id only if no column is named so
        id_column = next((index for index in find_columns(_ID_NAME, first) if first[index]), 0)
    graph = nx.Graph()
    for row in rows:
        node = select_cells(row, [id_column])
        position = list(map(table.parse_value, select_cells(row, axes)))
        is_complete = node and len(position) == len(axes) in (2, 3) and len(row.cells) <= len(first)
        if not is_complete or not all(isinstance(value, float) for value in position):
            raise InputError(f"line {row.line_number} is not a node and its 2 or 3 coordinates")
        if node[0] in graph:
            raise InputError(f"line {row.line_number} gives node {node[0]!r} a second position")
        graph.add_node(node[0], pos=position)
    for row in table.commented_rows:
        coordinates = list(map(table.parse_value, select_cells(row, axes)))
        is_position = len(coordinates) == len(axes) and all(type(x) is float for x in coordinates)
        if is_position and row.cells[0][1].isdigit() and any(map(is_text, graph)):
            raise InputError(row.describe_ambiguous_comment())
    table.check_node_count(len(graph))
    return link_within_radius(graph, radius) if graph else graph


def _get_axis(column_name: str) -> str:
    return column_name.lower().replace("lon", "x").replace("lat", "y")
