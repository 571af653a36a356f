"""Removes a site's path and rare cell values from the description of its table."""

from collections import Counter
from typing import Any

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.categorical import are_boolean
from sparsemesh.data.cells import is_text
from sparsemesh.data.description import TableDescription, describe_table
from sparsemesh.data.labels import MIN_ROWS_PER_SHARED_VALUE
from sparsemesh.data.names import format_names, normalize_name, quote_value
from sparsemesh.data.schema import Schema
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError


def redact_description(table: Table, node_id: str, options: ReadingOptions) -> TableDescription:
    """Describe `table` by its column names, and by the labels and levels that enough rows share.

    Raises `InputError` if the column names may be a row of data.
    """
    if not options.columns and not _has_confirmed_header(table):
        raise InputError(
            f"{table.source}: the first row may be data, so it is not sent as column names; give "
            "the coordinator --header no, or --header yes with the names in --columns"
        )
    description, levels, withheld_level_columns = describe_table(table), {}, []
    for index, column in enumerate(table.features or ()):
        if local_levels := description.levels.get(column):
            levels[column] = _select_shared_levels(table.X[:, index], local_levels)
            if not are_boolean(list(set(local_levels) - set(levels[column]))):
                withheld_level_columns.append(column)
    description = description._replace(
        source=f"node {node_id}", levels=levels, withheld_level_columns=withheld_level_columns
    )
    # --positive-above has replaced every response by -1 or +1.
    return _redact_responses(table, description) if options.positive_above is None else description


def check_withheld_labels(table: Table, description: TableDescription, schema: Schema) -> None:
    """The coordinator assumed that a withheld response is one of the labels. Raise if it is not."""
    labels = schema.class_names or schema.labels or []
    if not description.has_withheld_label or not (labels or table.class_names):
        return
    label_keys = set(map(_get_response_key, labels))
    responses = describe_table(table).frequent_responses
    if strays := [value for value in responses if _get_response_key(value) not in label_keys]:
        raise InputError(
            f"{table.source}: the response {quote_value(table.target)} has {format_names(strays)}, "
            f"but the other nodes have {format_names(labels) or 'numbers'}; code them alike"
        )


def _get_response_key(value: Any) -> Any:
    return normalize_name(value) if isinstance(value, str) else value


def _select_shared_levels(codes: Floats, levels: list[str]) -> list[str]:
    """`codes` (rows,) index `levels`. Spellings of the same level are counted together."""
    keys = list(map(normalize_name, levels))
    row_counts = Counter(keys[code] for code in codes.astype(int).tolist())
    return [
        level
        for level, key in zip(levels, keys, strict=True)
        if row_counts[key] >= MIN_ROWS_PER_SHARED_VALUE
    ]


def _redact_responses(table: Table, description: TableDescription) -> TableDescription:
    """Keep at most the two most frequent responses, and only count the rows of the others."""
    row_counts = sorted(np.unique(table.y, return_counts=True)[1].tolist(), reverse=True)
    shared = {
        value: row_count
        for value, row_count in zip(description.frequent_responses[:2], row_counts, strict=False)
        if row_count >= MIN_ROWS_PER_SHARED_VALUE
    }
    unshared_count = description.row_count - sum(shared.values())
    is_binary = not description.other_response_count
    return description._replace(
        frequent_responses=list(shared),
        other_response_count=0 if is_binary else unshared_count,
        has_withheld_label=is_binary and unshared_count > 0,
    )


def _has_confirmed_header(table: Table) -> bool:
    """Whether the column names are only column numbers, or cannot be values of their columns."""
    if not table.features:
        return True
    names = {*table.features, table.target, *(table.dropped_columns or ())}
    if any(names == set(map(str, range(first, first + len(names)))) for first in (0, 1)):
        return True
    class_keys = set(map(normalize_name, table.class_names or ()))
    # The name above a single class may be the other class.
    may_be_class = len(class_keys) == 1 or normalize_name(table.target) in class_keys
    if is_text(table.target) and not may_be_class:
        return True
    numeric_columns = [name for name in table.features if name not in (table.levels or {})]
    return bool(numeric_columns) and all(map(is_text, numeric_columns))
