"""Adjacency matrices in delimited text."""

import networkx as nx

from sparsemesh.data.names import format_names
from sparsemesh.errors import InputError
from sparsemesh.topology.rows import DelimitedRows

_BOOLEANS = {"true": 1.0, "false": 0.0}


def parse_adjacency_matrix(table: DelimitedRows) -> nx.DiGraph | None:
    """The graph of a square of 0 and 1, or None if the rows are not a matrix.

    As an edge list, such a square could name only two nodes.
    """
    header, *body = rows = [row.cells for row in table.rows]
    width = len(rows[-1])
    if any(len(cells) != width for cells in body):
        return None
    has_row_labels = width == len(body) + 1 and len(header) in (width, width - 1)
    columns = header[-len(body) :]
    has_header = len(set(columns)) == len(body) > 1
    has_matching_labels = len(body) > 2 and set(columns) == {cells[0] for cells in body}
    if has_header and has_row_labels and (not header[0] or has_matching_labels):
        row_names, rows = [cells[0] for cells in body], [cells[1:] for cells in body]
    elif has_header and width == len(header) == len(body) > 2:
        row_names, rows, has_row_labels = columns, body, False
    elif width == len(header) == len(rows) > 2:
        row_names = columns = [str(index) for index in range(width)]
        has_row_labels = False
    else:
        return None
    values = {
        cell: _BOOLEANS.get(cell.lower(), table.parse_value(cell)) for cell in set().union(*rows)
    }
    entries = {
        (source, target): values[cell]
        for source, cells in zip(row_names, rows, strict=True)
        for target, cell in zip(columns, cells, strict=True)
    }
    is_binary = set(values.values()) <= {0, 1}
    if mismatched := set(row_names) ^ set(columns):
        if is_binary and len(columns) > 2:
            raise InputError(
                f"the row and column labels differ: {format_names(sorted(mismatched))}"
            )
        return None
    if is_binary:
        graph = nx.empty_graph(columns, nx.DiGraph)
        graph.add_edges_from(link for link, entry in entries.items() if entry)
        return graph
    is_symmetric = all(
        entry == (entries[b, a] if a != b else 0) for (a, b), entry in entries.items()
    )
    if is_symmetric or (has_row_labels and len(columns) > 2):
        raise InputError(
            "seems to be a matrix of weights or distances; "
            "write 1 for a link and 0 for none, or list the edges"
        )
    return None
