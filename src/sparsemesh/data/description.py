"""The metadata of its table that a node sends to the coordinator. It contains no rows."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.data.categorical import Levels
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError

# A response is reported only if its two most frequent values cover this share of the rows. It is
# above 2/3, so that three rows of a continuous response are not reported.
_MIN_TWO_VALUE_SHARE = 0.7
_MAX_REPORTED_RESPONSES = 5


class TableDescription(NamedTuple):
    """Plain values only: msgpack delivers a list, and `TableDescription(*list)` restores it.

    Fields that `Table` also has mean the same here.
    """

    source: str
    row_count: int
    column_count: int  # of X, before one-hot encoding
    features: list[str] | None
    target: str
    # The most frequent responses, in descending frequency. Empty unless they may be class labels.
    frequent_responses: list[Any]
    # The number of rows whose response is not one of the first two `frequent_responses`.
    other_response_count: int
    is_libsvm: bool
    uses_index_zero: bool
    dropped_row_count: int
    dropped_columns: list[str]
    unknown_drops: list[str]
    levels: Levels
    index_columns: list[str]
    # The rest are set by `redact_description`.
    # Whether the response has at most two values, of which `frequent_responses` omits some.
    has_withheld_label: bool
    # The columns with a level that `levels` omits and that is not a boolean.
    withheld_level_columns: list[str]


def describe_table(table: Table) -> TableDescription:
    values, counts = np.unique(table.y, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MAX_REPORTED_RESPONSES]
    responses, covered_count = values[order].tolist(), int(counts[order[:2]].sum())
    if not table.may_be_labels or covered_count < _MIN_TWO_VALUE_SHARE * len(table.y):
        responses, covered_count = [], 0
    if table.class_names:
        responses = [table.class_names[int(code)] for code in responses]
    return TableDescription(
        source=table.source,
        row_count=len(table.y),
        column_count=table.X.shape[1],
        features=table.features,
        target=table.target,
        frequent_responses=responses,
        other_response_count=len(table.y) - covered_count,
        is_libsvm=table.is_libsvm,
        uses_index_zero=table.is_libsvm and bool((table.X.indices == 0).any()),
        dropped_row_count=table.dropped_row_count,
        dropped_columns=table.dropped_columns or [],
        unknown_drops=table.unknown_drops or [],
        levels=table.levels or {},
        index_columns=table.index_columns or [],
        has_withheld_label=False,
        withheld_level_columns=[],
    )


def find_mismatch(
    tables: list[TableDescription], get_key: Callable[[TableDescription], Hashable]
) -> tuple[TableDescription, TableDescription] | None:
    """Return a table whose key is not the most common key, and a table whose key is."""
    keys = list(map(get_key, tables))
    common_key = Counter(keys).most_common(1)[0][0]
    for table, key in zip(tables, keys, strict=True):
        if key != common_key:
            return table, tables[keys.index(common_key)]
    return None


def require_same(
    tables: list[TableDescription], describe_property: Callable[[TableDescription], str]
) -> None:
    if mismatch := find_mismatch(tables, describe_property):
        outlier, reference = mismatch
        raise InputError(
            f"{outlier.source}: has {describe_property(outlier)}, "
            f"but {reference.source} has {describe_property(reference)}"
        )
