"""Splits a delimited graph file into rows of cells, comments and networkx attributes."""

import ast
import csv
import math
import re
from typing import Any, NamedTuple

from sparsemesh.data.cells import format_cell, is_text, parse_number
from sparsemesh.data.names import quote_value
from sparsemesh.errors import InputError

_DELIMITERS = "\t;|,"  # by priority; the comma is last because it may be a decimal mark
_QUOTED_CELL = r'(?<![^\s,;|])"(?:[^"]|"")*"'
# A quoted cell is matched only to skip it. A # directly before a digit is part of a name.
_ANNOTATION = re.compile(
    _QUOTED_CELL
    + r"""| (?<=[\s,;|]) (?P<attributes>\{(?:['"].*)?\}) (?=\s*$|\s+\#)
    | (?<=\s) (?P<comment>\#(?!\d).*)""",
    re.VERBOSE,
)


class Row(NamedTuple):
    line_number: int
    cells: list[str]  # without trailing empty cells
    attributes: dict[str, Any] | None  # the {...} that networkx writes after the cells

    def describe_ambiguous_comment(self) -> str:
        return (
            f"line {self.line_number} is ambiguous: {quote_value(self.cells[0])} may start a "
            "comment or be a name; put a space after the comment mark, or quote the name"
        )


class DelimitedRows(NamedTuple):
    rows: list[Row]  # not empty
    delimiter: str  # " " stands for any run of spaces and tabs
    node_count: int | None  # from a first line that is a single integer
    commented_rows: list[Row]  # comment lines with no space after the # or %

    def parse_value(self, cell: str) -> float | str:
        """A finite number if the cell is unambiguously one, and otherwise the cell."""
        value = parse_number(cell, "comma" if "," in cell else "point")
        may_be_thousands = "," in cell and parse_number(cell, "point") is not None
        if value is None or (may_be_thousands and self.delimiter != ";"):
            return cell
        return value if math.isfinite(value) else cell

    def check_node_count(self, actual: int) -> None:
        if self.node_count not in (None, actual):
            raise InputError(
                f"its first line gives {self.node_count:,} nodes, but its rows name {actual:,}"
            )


def split_rows(text: str, suffix: str) -> DelimitedRows:
    """`suffix` is the file's lowercase extension, which resolves an ambiguous delimiter."""
    lines: dict[int, str] = {}
    attributes: dict[int, dict[str, Any] | None] = {}
    comments: dict[int, str] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if line.lstrip().startswith(("#", "%")):
            if re.match(r"\s*[#%][^\s#%]", line):
                comments[number] = re.split(r"[\s,;|]\{", line)[0].replace('"', "")
        elif line.strip():
            lines[number], attributes[number] = _strip_annotations(line, number)
    first_number, first_line = next(iter(lines.items()), (0, ""))
    node_count = int(first_line) if first_line.strip().isdecimal() else None
    excel_hint = re.fullmatch(r"sep=(.)", first_line)
    if node_count is not None or excel_hint:
        del lines[first_number]
    if not lines:
        raise InputError("has no lines of two or more columns")
    if excel_hint:
        delimiter = excel_hint[1]
    elif attributes[first := next(iter(lines))] is not None:
        delimiter = lines[first][-1]  # networkx writes the delimiter before the attributes
        if delimiter == " " and lines[first].rstrip()[-1] in _DELIMITERS:
            delimiter = lines[first].rstrip()[-1]
    else:
        delimiter = _select_delimiter(list(lines.values()), suffix)
    rows = [Row(n, _split_cells(line, delimiter, n), attributes[n]) for n, line in lines.items()]
    commented = [Row(n, _split_cells(line, delimiter, n), None) for n, line in comments.items()]
    if not (rows := [row for row in rows if row.cells]):
        raise InputError("has no lines of two or more columns")
    return DelimitedRows(rows, delimiter, node_count, commented)


def _strip_annotations(line: str, line_number: int) -> tuple[str, dict[str, Any] | None]:
    """The line up to its attributes or its comment, and the attributes."""
    if "#" not in line and "{" not in line:
        return line, None
    for match in _ANNOTATION.finditer(line):
        before = line[: match.start()]
        if match["attributes"]:
            try:  # numpy's scalars are written as np.float64(0.5)
                return before, dict(ast.literal_eval(re.sub(r"np\.\w+\(", "(", match[0])))
            except (SyntaxError, TypeError, ValueError):
                raise InputError(
                    f"line {line_number}: {quote_value(match[0])} is not a dict of literals"
                ) from None
        if match["comment"]:
            last_cell = re.split(r"[\t,;|]", before.rstrip())[-1]
            is_after_name = last_cell[-1:] not in '"' and any(map(is_text, last_cell.split()[-1:]))
            if is_after_name and re.match(r"#[^\s#]|# \d+\s*($|[\t,;|{])", match[0]):
                raise InputError(
                    f"line {line_number} is ambiguous: {quote_value(match[0])} may be a comment or "
                    "part of a name; start a comment with '# ' and a word, or quote the name"
                )
            return before, None
    return line, None


def _select_delimiter(lines: list[str], suffix: str) -> str:
    """The first of `_DELIMITERS` on the first line, or else a space."""
    lines = [re.sub(_QUOTED_CELL, "_", line) for line in lines]
    delimiter = next((mark for mark in _DELIMITERS if mark in lines[0].strip(" ")), " ")
    if delimiter == "\t" and not all("\t" in line for line in lines):
        return " "
    if delimiter != " " and delimiter != {".csv": ",", ".tsv": "\t"}.get(suffix):
        for other in _DELIMITERS.replace(delimiter, "") + " " * (suffix != ".csv"):
            if all(_has_two_splits(line, delimiter, other) for line in lines):
                raise InputError(
                    f"is ambiguous: both {delimiter!r} and {other!r} split every line in two; "
                    "add the header source,target with the intended delimiter"
                )
    return delimiter


def _has_two_splits(line: str, delimiter: str, other: str) -> bool:
    cells = [cell.strip() for cell in line.split(delimiter)]
    return len(cells) == 2 and sum(cell.count(other) for cell in cells) == 1


def _split_cells(line: str, delimiter: str, line_number: int) -> list[str]:
    line = (line.replace("\t", " ") if delimiter == " " else line).strip(" ")
    try:
        if re.search(r'\\"\s[^"]*"(\s|$)', line):  # R's write.table; csv would split the cell here
            raise csv.Error("a quote is escaped with a backslash")
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f'line {line_number} has invalid quoting ({error}); write a quote inside a name as ""'
        ) from None
    cells = list(map(format_cell, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_columns(pattern: re.Pattern[str], header: list[str]) -> list[int]:
    return [index for index, name in enumerate(header) if pattern.fullmatch(name.lower())]


def select_cells(row: Row, columns: list[int]) -> list[str]:
    """The non-empty cells among `columns`."""
    return [row.cells[index] for index in columns if index < len(row.cells) and row.cells[index]]
