"""Categorical features: integer codes at each node, then one-hot columns with shared levels."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.cells import BOOLEAN_VALUES, format_cell
from sparsemesh.data.names import deduplicate_names, normalize_name, quote_value, sort_naturally
from sparsemesh.errors import InputError

# Maps the name of each categorical column to its levels.
Levels: TypeAlias = dict[str, list[str]]

# Policy limits, not tuned on data. A node with few rows often has a different level in each, so
# up to SMALL_LEVEL_COUNT levels are always accepted.
SMALL_LEVEL_COUNT = 5
MAX_DISTINCT_SHARE = 0.8
MAX_LEVEL_COUNT = 1000  # the one-hot columns are dense

_FORMATTED_NUMBER = re.compile(
    r"""
    [-+($€£¥\s]* \d[\d.,'\s]* ([%$€£¥)] | (?!st|nd|rd|th)[^\W\d_][^\s\d]{0,5})?  # $5, 5%, 5 kg
    | \d{1,4}(?P<mark>[-/.])(\d\d?|[a-z]{3})(?P=mark)\d{1,4}([T\s].*)?  # a date
    | \d\d?:\d\d.*  # a time
    """,
    re.VERBOSE | re.IGNORECASE,
)


def factorize_cells(cells: Sequence[Any], values: Floats) -> tuple[Floats, list[str]]:
    """Return each cell's index into the levels, and the levels. NaN in `values` is preserved."""
    codes = np.full(len(cells), np.nan)
    code_by_level: dict[str, int] = {}
    for row in np.flatnonzero(~np.isnan(values)).tolist():
        codes[row] = code_by_level.setdefault(format_cell(cells[row]), len(code_by_level))
    return codes, list(code_by_level)


def check_level_count(source: str, column: str, level_count: int, row_count: int) -> None:
    """Refuse identifiers and free text. The error reaches the coordinator, so quotes no cell."""
    if level_count > min(MAX_LEVEL_COUNT, max(SMALL_LEVEL_COUNT, MAX_DISTINCT_SHARE * row_count)):
        raise InputError(
            f"{source}: column {quote_value(column)} has {level_count:,} distinct values in "
            f"{row_count:,} rows, too many for a categorical feature; --drop the column"
        )


def are_formatted_numbers(levels: list[str]) -> bool:
    """Whether the levels are many, and mostly dates, times or numbers with a unit."""
    match_count = sum(bool(_FORMATTED_NUMBER.fullmatch(level)) for level in levels)
    return len(levels) > SMALL_LEVEL_COUNT and 2 * match_count > len(levels)


def are_boolean(levels: list[str]) -> bool:
    return all(normalize_name(level) in BOOLEAN_VALUES for level in levels)


def merge_levels(levels_by_node: list[list[str]]) -> list[str]:
    return sort_naturally(deduplicate_names(level for levels in levels_by_node for level in levels))


def list_feature_names(columns: list[str], levels: Levels) -> list[str]:
    """Return the names after encoding: `column=level` for each one-hot column."""
    return [
        name
        for column in columns
        for name in (
            [f"{column}={level}" for level in _select_encoded_levels(levels[column])]
            if column in levels
            else [column]
        )
    ]


def encode_features(X: Floats, columns: list[str], local_levels: Levels, levels: Levels) -> Floats:
    """Replace the codes in `X` (rows, columns) by the columns that `list_feature_names` names.

    The codes index `local_levels`; `levels` are those of all nodes. A local level that is not
    among them is zero in every one-hot column. A column that only `local_levels` lists is boolean.
    """
    local_by_key = {normalize_name(column): names for column, names in local_levels.items()}
    blocks = []
    for column, values in zip(columns, X.T, strict=True):
        keys = list(map(normalize_name, local_by_key.get(normalize_name(column), ())))
        if column in levels:
            encoded_keys = list(map(normalize_name, _select_encoded_levels(levels[column])))
            by_code = np.equal.outer(np.array(keys, dtype=str), np.array(encoded_keys, dtype=str))
        elif keys:
            by_code = np.array([[BOOLEAN_VALUES[key]] for key in keys])
        else:
            blocks.append(values)
            continue
        by_code = np.vstack([by_code, np.full(by_code.shape[1], np.nan)])  # for a missing cell
        blocks.append(by_code[np.nan_to_num(values, nan=-1).astype(int)])
    return np.ascontiguousarray(np.column_stack(blocks), dtype=np.float64)


def _select_encoded_levels(levels: list[str]) -> list[str]:
    """Of two levels only the second is encoded, since the two columns would be collinear."""
    return levels[1:] if len(levels) == 2 else levels
