"""Edge lists in delimited text. A file with two plausible readings is refused."""

import re
from collections import defaultdict

import networkx as nx

from sparsemesh.data.cells import is_text
from sparsemesh.data.names import format_names, normalize_name
from sparsemesh.errors import InputError
from sparsemesh.topology.positions import AXIS_NAME
from sparsemesh.topology.rows import DelimitedRows, Row, find_columns, select_cells

_ENDPOINT_NAME = re.compile(
    r"(source|target|src|dst|dest(ination)?|from|to|u|v|node[ _]?[12ab])([ _]?(node|id))?"
)
_TARGET_NAME = re.compile(r"(target|dst|dest(ination)?|to)([ _]?(node|id))?")
_COMMON_NODE_NAME = re.compile(r"u|v|node[ _]?[12ab]")
_INDEX_NAME = re.compile(r"|unnamed: 0|index|(edge|link)?[ _]?id")
_HEADER_REMEDY = "name the endpoint columns source and target in a header"


def parse_edge_list(table: DelimitedRows, is_directed: bool = False) -> nx.MultiGraph:
    first = table.rows[0].cells
    if len(first) > 2 and all(map(is_text, first[1:3])) and len(find_columns(AXIS_NAME, first)) > 1:
        raise InputError("holds positions; give --radius to link nodes within that distance")
    has_header = _has_header(table.rows)
    header, rows = (first, table.rows[1:]) if has_header else ([], table.rows)
    endpoint_columns = _find_endpoint_columns(header) if has_header else [0, 1]
    attribute_columns = [index for index in range(len(header)) if index not in endpoint_columns]
    graph = nx.MultiDiGraph() if is_directed else nx.MultiGraph()
    for row in rows:
        endpoints = select_cells(row, endpoint_columns)
        if len(endpoints) < 2 or not _has_valid_width(row, header):
            raise InputError(_describe_invalid_row(row, header, table.delimiter))
        attributes = {
            header[index]: table.parse_value(row.cells[index])
            for index in attribute_columns
            if index < len(row.cells)
        }
        graph.add_edges_from([(*endpoints, attributes | (row.attributes or {}))])
    if not has_header:
        _check_first_row(rows, graph)
    if any(map(is_text, graph)):
        _check_spellings(graph)
        _check_commented_rows(table, graph)
        if table.delimiter == " ":
            _check_split_names(rows, header)
    elif len(rows) > 2 and len(header) > 2 and set(graph) <= {"0", "1"} and _is_binary(rows):
        raise InputError("seems to be an adjacency matrix, but is not square")
    table.check_node_count(len(graph))
    return graph


def _has_header(rows: list[Row]) -> bool:
    first = rows[0].cells
    if rows[0].attributes is not None or len(first) < 2:
        return False
    if not first[0]:  # the unnamed index column of pandas and R
        return True
    cells = {cell for row in rows[1:] for cell in row.cells}
    is_repeated = not cells.isdisjoint(first)
    names_attribute = any(cell[:1].isalpha() and is_text(cell) for cell in first[2:])
    if len(find_columns(_ENDPOINT_NAME, first)) == 2:
        if len(find_columns(_COMMON_NODE_NAME, first)) == 2 and not names_attribute:
            return len(rows) > 1 and not is_repeated
        if is_repeated and not names_attribute:
            raise InputError(
                f"line {rows[0].line_number} is ambiguous: it may be a header or a link, because "
                f"{format_names(cells.intersection(first))} is also a node; "
                "use a header with other names, such as src and dst"
            )
        return True
    has_numeric_nodes = len(rows) > 1 and not any(
        is_text(cell) for row in rows[1:] for cell in row.cells[:2]
    )
    return (
        not is_repeated and all(map(is_text, first[:2])) and (names_attribute or has_numeric_nodes)
    )


def _find_endpoint_columns(header: list[str]) -> list[int]:
    """The two columns that are named as endpoints, or else the first two after an unnamed index."""
    named = find_columns(_ENDPOINT_NAME, header)
    if len(named) == 2:
        return sorted(named, key=lambda index: index in find_columns(_TARGET_NAME, header))
    default = [0, 1] if header[0] else [1, 2]
    if not set(named) <= set(default) or default[0] in find_columns(_INDEX_NAME, header):
        raise InputError(
            f"the endpoints among the columns {format_names(header)} are ambiguous; "
            f"{_HEADER_REMEDY}"
        )
    return default


def _has_valid_width(row: Row, header: list[str]) -> bool:
    if header:
        return len(row.cells) <= len(header)
    has_weight = len(row.cells) == 3 and row.attributes is None and not is_text(row.cells[2])
    return len(row.cells) == 2 or has_weight


def _describe_invalid_row(row: Row, header: list[str], delimiter: str) -> str:
    found = (
        f"line {row.line_number} splits at {'whitespace' if delimiter == ' ' else repr(delimiter)} "
        f"into {format_names(row.cells)}"
    )
    if len(row.cells) < 2 or len(row.cells) <= len(header):
        return f"{found}; expected two nodes"
    if header:
        return (
            f"{found}, but the header has {len(header)} columns; name every column "
            "(in R, write with row.names = FALSE), and quote names that contain the delimiter"
        )
    return (
        f"{found}, which is ambiguous; expected two nodes and an optional weight. "
        "Quote names that contain the delimiter, and name further columns in a header"
    )


def _check_first_row(rows: list[Row], graph: nx.MultiGraph) -> None:
    """Refuse a first row that may be an unrecognized header, or the counts of nodes and edges."""
    first, later_nodes = rows[0].cells, {cell for row in rows[1:] for cell in row.cells[:2]}
    if len(rows) > 2 and first == [str(len(later_nodes)), str(len(rows) - 1)]:
        raise InputError(
            f"line {rows[0].line_number} is ambiguous: it may be a link, or the counts of nodes "
            f"and edges; remove it, or {_HEADER_REMEDY}"
        )
    if later_nodes and later_nodes.isdisjoint(first[:2]) and any(map(is_text, graph)):
        raise InputError(
            f"the graph is not connected: {format_names(first[:2])} occur only on line "
            f"{rows[0].line_number}. If that line is a header, name its columns source and target"
        )


def _check_spellings(graph: nx.MultiGraph) -> None:
    """An edge list declares no nodes, so a second spelling would silently add one."""
    spellings: dict[str, str] = {}
    for name in graph:
        if (other := spellings.setdefault(normalize_name(name), name)) != name:
            raise InputError(
                f"{other!r} and {name!r} differ only in case, spacing or Unicode form; "
                "use one spelling, or GraphML if they are two nodes"
            )


def _check_commented_rows(table: DelimitedRows, graph: nx.MultiGraph) -> None:
    """Refuse a comment that reads as a link from a node such as "#1" to a known node."""
    width = len(table.rows[-1].cells)
    for row in table.commented_rows:
        name = row.cells[0]
        has_link_shape = len(row.cells) == width or name[1].isdigit()
        is_linked = name[1:] not in graph and any(cell in graph for cell in row.cells[1:])
        if name in graph or (has_link_shape and is_linked):
            raise InputError(row.describe_ambiguous_comment())


def _check_split_names(rows: list[Row], header: list[str]) -> None:
    """Refuse whitespace-delimited rows whose last cells may belong to a name, as in "a Room 1"."""
    widths = {len(row.cells) for row in rows}
    if header and len(find_columns(_ENDPOINT_NAME, header)) != 2:
        widths.add(len(header))
    elif header:
        return
    integer_weights = defaultdict(set)
    for row in rows:
        if not header and len(row.cells) == 3 and row.cells[2].isdigit():
            integer_weights[row.cells[0], row.cells[1]].add(row.cells[2])
    has_ragged_rows = len(widths) > 1 and bool(header or integer_weights)
    if has_ragged_rows or any(len(weights) > 1 for weights in integer_weights.values()):
        raise InputError(
            "is ambiguous: the third column may be a value, or part of a name with a space; "
            f"quote such names, or {_HEADER_REMEDY}"
        )


def _is_binary(rows: list[Row]) -> bool:
    return all(cell in ("0", "1") for row in rows for cell in row.cells[1:])
