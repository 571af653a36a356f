"""Parses single cells of a table."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

from sparsemesh.errors import InputError

MISSING_TOKENS = {"", "?", ".", "na", "n/a", "#n/a", "nan", "null"}
INFINITY_TOKENS = {"inf", "infinity"}
BOOLEAN_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# {0} is the thousands separator and {1} the decimal mark.
_NUMBER = r"[-+]?(?=[.,]?\d)([1-9]\d{{0,2}}([{0} '’]\d{{3}})+|\d*)([{1}]\d*)?([eE][-+]?\d+)?"
_NUMBER_PATTERNS = {
    "point": re.compile(_NUMBER.format(",", ".")),
    "comma": re.compile(_NUMBER.format(".", ",")),
}
# '+1' as Weka writes it, b'+1' as pandas writes bytes, and '+1 as a spreadsheet marks text.
_SINGLE_QUOTED = re.compile(r"b?'(.+?)'?")
_TO_ASCII = str.maketrans("\u00a0\u202f\u2212", "  -")
_TO_FLOAT_SYNTAX = {
    "point": str.maketrans("", "", ", '’"),
    "comma": str.maketrans(",", ".", ". '’"),
}


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def parse_number(cell: Any, decimal: str) -> float | None:
    """Return NaN for a missing or infinite value, and None for a cell that is not a number.

    `decimal` is the decimal mark: "point" or "comma".
    """
    if cell is None:
        return math.nan
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, Real | Decimal) and type(cell) is not bool else None
    text = cell.translate(_TO_ASCII).strip()
    if match := _SINGLE_QUOTED.fullmatch(text):
        text = match[1]
    if _NUMBER_PATTERNS[decimal].fullmatch(text):
        return float(text.translate(_TO_FLOAT_SYNTAX[decimal]))
    token = text.lower()
    return math.nan if token in MISSING_TOKENS or token.lstrip("+-") in INFINITY_TOKENS else None


def is_text(cell: Any) -> bool:
    """Whether the cell is neither missing nor a number with either decimal mark."""
    return all(parse_number(cell, decimal) is None for decimal in _NUMBER_PATTERNS)


def format_cell(cell: Any) -> str:
    """Convert a cell to a name. Spreadsheets and data frames store the name 3 as 3.0."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    text = str(cell).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdigit() else text


def find_unambiguous_mark(cells: Iterable[Any]) -> str | None:
    """Return the decimal mark of the first cell that parses with exactly one of the marks."""
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            marks = [mark for mark in _NUMBER_PATTERNS if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def detect_decimal_mark(
    columns: Sequence[Iterable[Any]], source: str, points_may_group: bool
) -> str:
    """`points_may_group` means that the point in 1.234 may be a thousands separator."""
    if mark := find_unambiguous_mark(chain(*columns)):
        return mark
    for cell in chain(*columns):
        may_group = isinstance(cell, str) and ("," in cell or (points_may_group and "." in cell))
        if may_group and cell.strip() != "." and not is_text(cell):
            raise InputError(
                f"{source}: {cell!r} may have a decimal mark or a thousands separator; "
                "give --decimal point or --decimal comma"
            )
    return "point"
