"""Parses a sheet's feature columns into numbers and categorical codes."""

from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats
from sparsemesh.data.categorical import (
    Levels,
    are_formatted_numbers,
    check_level_count,
    factorize_cells,
)
from sparsemesh.data.cells import BOOLEAN_VALUES, is_text, parse_number
from sparsemesh.data.names import format_location, normalize_name, quote_value
from sparsemesh.data.sheet import Sheet
from sparsemesh.errors import InputError

ColumnType: TypeAlias = Literal["auto", "numeric", "categorical"]


def parse_features(
    sheet: Sheet, names: list[str], column_types: dict[int, ColumnType], decimal: str
) -> tuple[Floats, Levels]:
    """Return X (rows, columns), with codes in its categorical columns, and their levels.

    `names` has a name for each column of the sheet. The keys of `column_types` are the indices of
    the columns to parse, in the order of X.
    """
    X = np.empty((len(sheet.row_numbers), len(column_types)))
    levels: Levels = {}
    for position, (index, column_type) in enumerate(column_types.items()):
        name, cells = names[index], sheet.columns[index]
        X[:, position], column_levels = _parse_column(sheet, name, cells, column_type, decimal)
        if column_levels:
            levels[name] = column_levels
    return X, levels


def check_level_counts(source: str, X: Floats, columns: list[str], levels: Levels) -> None:
    for column, codes in zip(columns, X.T, strict=True):
        if column in levels:
            check_level_count(source, column, len(levels[column]), int(np.isfinite(codes).sum()))


def _parse_column(
    sheet: Sheet, name: str, cells: Array, column_type: ColumnType, decimal: str
) -> tuple[Array, list[str]]:
    """Errors quote no cell, because a node sends its errors to the coordinator."""
    values, text_mask = _parse_numbers(cells, decimal)
    if column_type == "categorical":
        return factorize_cells(cells.tolist(), values)
    if not text_mask.any():
        return values, []
    text_rows = np.flatnonzero(text_mask)
    has_numbers = not np.isnan(values[~text_mask]).all()
    booleans = [BOOLEAN_VALUES.get(normalize_name(str(cell))) for cell in cells[text_rows]]
    # A column of only yes and no stays categorical, since another node may have a third level.
    if None not in booleans and (column_type == "numeric" or has_numbers):
        values[text_rows] = booleans
        return values, []
    for row in text_rows:
        if not isinstance(cells[row], str | bool | np.bool_):
            raise InputError(
                f"{format_location(sheet.source, sheet.row_numbers[row], name)}: a "
                f"{type(cells[row]).__name__} is not a number or text; convert or --drop the column"
            )
    codes, levels = factorize_cells(cells.tolist(), values)
    if (
        column_type == "numeric"
        or _are_mostly_numbers(codes, levels)
        or are_formatted_numbers(levels)
    ):
        row_number = sheet.row_numbers[text_rows[booleans.index(None)]]
        remedy = f", --drop the column, or give --categorical {quote_value(name)}"
        raise InputError(
            f"{format_location(sheet.source, row_number, name)}: the value is not a number; "
            f"correct it{remedy if column_type == 'auto' else ''}"
        )
    return codes, levels


def _are_mostly_numbers(codes: Floats, levels: list[str]) -> bool:
    """Whether half of the cells or most of the levels are numbers, with either decimal mark."""
    is_number = ~np.array(list(map(is_text, levels)))
    present_codes = codes[~np.isnan(codes)].astype(int)
    return bool(is_number[present_codes].mean() >= 0.5 or is_number.mean() > 0.5)


def _parse_numbers(cells: Array, decimal: str) -> tuple[Array, Bools]:
    """Return the values, with NaN for missing cells and 0 for text, and a mask of the text."""
    no_text = np.zeros(len(cells), dtype=bool)
    if cells.dtype != object:
        return cells, no_text
    # float() is much faster than parse_number, but accepts 1_2 as twelve.
    with suppress(ValueError, TypeError):
        if decimal == "point" and "_" not in "".join(cells):
            return cells.astype(np.float64), no_text
    cache = {text: parse_number(text, decimal) for text in {c for c in cells if type(c) is str}}
    values = [cache[cell] if type(cell) is str else parse_number(cell, decimal) for cell in cells]
    text_mask = np.array([value is None for value in values], dtype=bool)
    return np.where(text_mask, 0.0, np.array(values, dtype=np.float64)), text_mask
