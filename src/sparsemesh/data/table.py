"""One node's validated data, before its columns are matched with the other nodes'."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats, Ints, Matrix
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.categorical import Levels
from sparsemesh.data.cells import parse_number
from sparsemesh.data.imputation import fill_missing
from sparsemesh.data.names import (
    deduplicate_names,
    format_location,
    format_names,
    normalize_name,
    quote_value,
)
from sparsemesh.errors import InputError

# In ASCII "+" precedes "-", which would code it as -1.
_SIGN_ORDER = str.maketrans("-\u2212\u2013+", "+++-")


class Table(NamedTuple):
    """Finite float64 data, `X` (rows, columns) and `y` (rows,), with its metadata.

    A `.shard` file stores the fields by position: append new fields, with a default.
    """

    source: str
    X: Matrix
    y: Floats
    features: list[str] | None = None  # the names of X's columns
    target: str = "y"
    # If the response is text, `y` holds indices into this list.
    class_names: list[str] | None = None
    # Column j is LIBSVM index j, and other nodes may have higher indices.
    is_libsvm: bool = False
    # The node id of each input row, dropped rows included. None once the table is split.
    groups: list[str] | None = None
    dropped_row_count: int = 0
    dropped_columns: list[str] | None = None
    # Names given to --drop that this file lacks. Another node's file may have them.
    unknown_drops: list[str] | None = None
    # False under --no-code-labels, unless the response is text.
    may_be_labels: bool = True
    # A categorical column of X holds indices into its list of levels.
    levels: Levels | None = None
    # The dropped columns that were detected as a row index.
    index_columns: list[str] | None = None
    # Which input rows are in X. None if all are, and once the table is split.
    kept_row_mask: Bools | None = None


def parse_response(
    cells: Array, row_numbers: Ints, source: str, target: str, decimal: str = "point"
) -> tuple[Floats, list[str] | None]:
    """Return a Table's `y`, with NaN for missing values, and its `class_names`."""
    if cells.dtype.kind in "fiu":
        return cells.astype(np.float64), None
    cell_list = cells.tolist()
    values = [parse_number(cell, decimal) for cell in cell_list]
    y = np.array(values, dtype=np.float64)
    texts = {row: str(cell_list[row]).strip() for row, value in enumerate(values) if value is None}
    if not texts:
        return y, None
    if np.isfinite(y).any():
        row, text = next(iter(texts.items()))
        location = format_location(source, row_numbers[row], target)
        raise InputError(f"{location}: {quote_value(text)} is not a number")
    class_names = sort_class_names(texts.values())
    if len(class_names) > 2:
        raise InputError(
            f"{source}: the response {quote_value(target)} must be numbers or two words, "
            f"but holds {format_names(class_names)}"
        )
    first_key = normalize_name(class_names[0])
    y[list(texts)] = [normalize_name(text) != first_key for text in texts.values()]
    return y, class_names


def sort_class_names(names: Iterable[str]) -> list[str]:
    """Return the distinct names in alphabetical order, with "-" before "+"."""
    return sorted(
        deduplicate_names(names), key=lambda name: normalize_name(name).translate(_SIGN_ORDER)
    )


def finalize_table(table: Table, row_numbers: Ints, options: ReadingOptions) -> Table:
    """Refuse or drop incomplete rows, and apply --positive-above."""
    if 0 in table.X.shape:
        absent = "features" if len(row_numbers) else "rows of data"
        raise InputError(f"{table.source}: has no {absent}")
    checked = ignore_imputed(table, options)
    is_incomplete = find_incomplete_rows(checked)
    if is_incomplete.any():
        error = describe_first_missing(checked, row_numbers)
        if options.missing == "refuse":
            raise InputError(
                f"{error}; --missing drop leaves out such rows "
                f"({is_incomplete.sum():,} of {len(row_numbers):,}), and --missing mean fills them"
            )
        if is_incomplete.all():
            raise InputError(f"{error}, and no row is complete; --drop such columns")
        table = _drop_rows(table, is_incomplete)
    table = table._replace(may_be_labels=options.code_labels or bool(table.class_names))
    if options.positive_above is None:
        return table
    if table.class_names:
        raise InputError(
            f"{table.source}: --positive-above needs numbers, not {format_names(table.class_names)}"
        )
    return table._replace(y=np.where(table.y > options.positive_above, 1.0, -1.0))


def ignore_imputed(table: Table, options: ReadingOptions) -> Table:
    """Return `table` with zero where `--missing mean` will supply a value."""
    if options.missing != "mean":
        return table
    return table._replace(X=fill_missing(table.X, np.zeros(table.X.shape[1])))


def find_incomplete_rows(table: Table) -> Bools:
    is_incomplete = ~np.isfinite(table.y)
    if isinstance(table.X, np.ndarray):
        is_finite = np.isfinite(table.X)
        return is_incomplete if is_finite.all() else is_incomplete | ~is_finite.all(axis=1)
    missing_entries = np.flatnonzero(~np.isfinite(table.X.data))
    is_incomplete[np.searchsorted(table.X.indptr, missing_entries, side="right") - 1] = True
    return is_incomplete


def describe_first_missing(table: Table, row_numbers: Ints) -> str:
    row = int(find_incomplete_rows(table).argmax())
    values = table.X[[row]]
    is_finite = np.isfinite(values if isinstance(values, np.ndarray) else values.toarray())
    column = table.target
    if not is_finite.all():
        index = int(is_finite.argmin())
        column = table.features[index] if table.features else str(index + (not table.is_libsvm))
    location = format_location(table.source, row_numbers[row], column)
    return f"{location}: the value is missing, NaN or infinite"


def _drop_rows(table: Table, is_dropped: Bools) -> Table:
    """Also removes the levels that only the dropped rows have."""
    kept_rows = np.flatnonzero(~is_dropped)
    X, levels = table.X[kept_rows], dict(table.levels or {})
    for index, column in enumerate(table.features or ()):
        if column in levels:
            is_present = ~np.isnan(X[:, index])
            used_codes, X[is_present, index] = np.unique(X[is_present, index], return_inverse=True)
            levels[column] = [levels[column][int(code)] for code in used_codes]
    return table._replace(
        X=X,
        y=table.y[kept_rows],
        levels=levels,
        dropped_row_count=int(is_dropped.sum()),
        kept_row_mask=~is_dropped,
    )
