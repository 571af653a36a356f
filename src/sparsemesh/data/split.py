"""Partitions the rows of one table among the nodes."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Ints, group_indices
from sparsemesh.data.matrices import parse_node_ids
from sparsemesh.data.names import deduplicate_names, format_names, normalize_name, sort_naturally
from sparsemesh.data.row_assignment import assign_rows
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError


class _Partition(NamedTuple):
    rows: slice | Ints  # indices into the table's X
    dropped_row_count: int


def split_table(
    table: Table, groups: Any, node_count: int, split: str = "contiguous", seed: int = 0
) -> dict[str, Table]:
    """Split by `groups`, else by the table's node column, else among `node_count` by `split`.

    `groups` has a node id for each input row, including the rows that --missing dropped.
    """
    is_kept = np.ones(len(table.y), bool) if table.kept_row_mask is None else table.kept_row_mask
    ids = table.groups if groups is None else parse_node_ids(groups, len(is_kept), table.source)
    if ids is None:
        partitions = _partition_contiguously(table.source, is_kept, node_count)
        if split != "contiguous":
            nodes = assign_rows(table.y, node_count, split, seed)
            for node, rows in enumerate(group_indices(nodes, node_count)):
                partitions[str(node)] = partitions[str(node)]._replace(rows=rows)
    elif split != "contiguous":
        raise InputError(f"--split {split}: {table.source} already says which node holds each row")
    else:
        partitions = _partition_by_id(table.source, is_kept, ids)
    return {
        node_id: table._replace(
            X=table.X[partitions[node_id].rows],
            y=table.y[partitions[node_id].rows],
            groups=None,
            dropped_row_count=partitions[node_id].dropped_row_count,
            kept_row_mask=None,
        )
        for node_id in sort_naturally(partitions)
    }


def _partition_contiguously(source: str, is_kept: Bools, node_count: int) -> dict[str, _Partition]:
    """A dropped row counts towards the node of the nearest kept row above it."""
    kept_rows = np.flatnonzero(is_kept)
    block_size, remainder = divmod(len(kept_rows), node_count)
    if not block_size:
        raise InputError(f"{source}: has {remainder:,} rows, too few for --nodes {node_count}")
    bounds = [node * block_size + min(node, remainder) for node in range(node_count + 1)]
    input_counts = np.diff([0, *kept_rows[bounds[1:-1]], len(is_kept)]).tolist()
    return {
        str(node): _Partition(slice(start, stop), input_counts[node] - (stop - start))
        for node, (start, stop) in enumerate(pairwise(bounds))
    }


def _partition_by_id(source: str, is_kept: Bools, ids: list[str]) -> dict[str, _Partition]:
    """Ids match in any letter case, and the first spelling names the node."""
    spellings = dict.fromkeys(ids)
    node_ids = deduplicate_names(spellings)
    node_by_key = {normalize_name(node_id): node for node, node_id in enumerate(node_ids)}
    node_by_spelling = {spelling: node_by_key[normalize_name(spelling)] for spelling in spellings}
    row_nodes = np.fromiter(map(node_by_spelling.get, ids), np.int64, len(ids))
    node_rows = group_indices(row_nodes[is_kept], len(node_ids))
    dropped_counts = np.bincount(row_nodes[~is_kept], minlength=len(node_ids)).tolist()
    partitions = dict(zip(node_ids, map(_Partition, node_rows, dropped_counts), strict=True))
    if empty := [
        node_id for node_id, rows in zip(node_ids, node_rows, strict=True) if not len(rows)
    ]:
        raise InputError(f"{source}: node {format_names(empty)} has no complete row")
    return partitions
