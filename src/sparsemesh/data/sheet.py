"""Locates the header and the data in rows of cells, skipping any title rows."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Ints
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.cells import format_cell, is_blank, is_text
from sparsemesh.data.delimited import SAMPLE_ROW_COUNT
from sparsemesh.data.names import normalize_name
from sparsemesh.errors import InputError

DEFAULT_TARGETS = ("y", "target", "label")
_SUMMARY_LABEL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
# A row's number in its file, from 1, and its cells.
Row = tuple[int, Sequence[Any]]


class Sheet(NamedTuple):
    """Columns of cells, each of shape (rows,). Those of dtype object are not parsed yet."""

    source: str
    names: list[str] | None  # None without a header
    columns: list[Array]
    row_numbers: Ints  # in the file, from 1
    # Semicolon-delimited files come from locales in which 1.234 means 1234.
    points_may_group: bool = False
    has_blank_last_column: bool = False
    has_decimal_points: bool = False  # some columns were already parsed with a decimal point


def build_sheet(source: str, all_rows: Iterable[Row], options: ReadingOptions) -> Sheet:
    rows = [row for row in all_rows if not all(map(is_blank, row[1]))]
    if not rows:
        raise InputError(f"{source}: is empty")
    rows = rows[_count_title_rows(rows, options) :]
    has_header = _has_header(source, rows, options)
    grid = _build_grid(source, rows)
    row_numbers = np.array([row_number for row_number, _ in rows], dtype=np.int64)
    label = format_cell(grid[-1, 0])
    if _SUMMARY_LABEL.fullmatch(label) and len(rows) > 2 and label not in grid[:-1, 0].tolist():
        raise InputError(
            f"{source}: row {row_numbers[-1]} ({label!r}) sums up the others; remove it"
        )
    if not has_header:
        # Only trailing blank columns are removed, so that the others keep their numbers.
        width = max(_measure_row_width(cells) for _, cells in rows)
        columns = list(grid.T[:width])
        return Sheet(source, None, columns, row_numbers, has_blank_last_column=width < len(grid.T))
    columns = [column for column in grid.T if not all(map(is_blank, column))]
    names = [format_cell(column[0]) for column in columns]
    return Sheet(source, names, [column[1:] for column in columns], row_numbers[1:])


def build_frame_sheet(source: str, frame: Any) -> Sheet:
    """Convert a pandas data frame, without its index."""
    columns = [
        column.to_numpy()
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu"
        else column.astype(object).where(column.notna(), None).to_numpy()
        for _, column in frame.items()
    ]
    names = list(map(format_cell, frame.columns))
    return Sheet(source, names, columns, np.arange(1, len(frame) + 1))


def starts_with_header(rows: list[Row], options: ReadingOptions) -> bool:
    """Whether the first row is all text, has text above numbers, or names the response."""
    first_row, *other_rows = [cells for _, cells in rows[:SAMPLE_ROW_COUNT]]
    if all(is_text(cell) or is_blank(cell) for cell in first_row):
        return True
    targets = [normalize_name(options.target)] if options.target else DEFAULT_TARGETS
    for index, cell in enumerate(first_row):
        if is_text(cell):
            below = [
                row[index] for row in other_rows if index < len(row) and not is_blank(row[index])
            ]
            if below and not any(map(is_text, below)):
                return True
            if normalize_name(format_cell(cell)) in targets and cell not in below:
                return True
    return False


def _measure_row_width(cells: Sequence[Any]) -> int:
    """Return the number of cells up to the last that is not blank."""
    return next(width for width in range(len(cells), 0, -1) if not is_blank(cells[width - 1]))


def _count_title_rows(rows: list[Row], options: ReadingOptions) -> int:
    """A title row starts with text, and has fewer cells than the table or at least half blank."""
    filled = [
        [cell for cell in cells if not is_blank(cell)] for _, cells in rows[:SAMPLE_ROW_COUNT]
    ]
    width = max(map(len, filled))
    count = next(
        index
        for index, cells in enumerate(filled)
        if not is_text(cells[0]) or (len(rows[index][1]) >= width and 2 * len(cells) > width)
    )
    # Above a table with no header, a row of several cells may be incomplete data.
    are_single_cells = all(len(cells) == 1 for cells in filled[:count])
    return count if are_single_cells or starts_with_header(rows[count:], options) else 0


def _has_header(source: str, rows: list[Row], options: ReadingOptions) -> bool:
    if options.header != "auto" or options.columns:
        return options.header == "yes"
    row_number, cells = rows[0]
    texts = [format_cell(cell) for cell in cells if not is_blank(cell)]
    if len(texts) > 2 and texts == [str(index) for index in range(len(texts))]:
        raise InputError(
            f"{source}: row {row_number} (0, 1, 2, ...) may be column names or data; "
            "give --header yes or --header no"
        )
    return starts_with_header(rows, options)


def _build_grid(source: str, rows: list[Row]) -> Array:
    """Return an object array (rows, columns). Only blank trailing cells may be absent or extra."""
    first_number, first_cells = rows[0]
    min_width, width = _measure_row_width(first_cells), len(first_cells)
    grid = np.full((len(rows), width), None, dtype=object)
    for grid_row, (row_number, cells) in zip(grid, rows, strict=True):
        if len(cells) < min_width or _measure_row_width(cells) > width:
            raise InputError(
                f"{source}: row {row_number} has {len(cells)} cells, "
                f"but row {first_number} has {width}"
            )
        grid_row[: len(cells)] = cells[:width]
    return grid
