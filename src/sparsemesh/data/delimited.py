"""Splits lines of delimited text into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

SAMPLE_ROW_COUNT = 50
# The space distinguishes a comment from the cells #, #12 and #N/A. "# of" starts a column name.
_COMMENT_OR_BLANK = re.compile(r"\s*(#+( (?!of )|$)|$)")
_QUOTED_CELL = re.compile(r'"[^"]*"')


def strip_comments(lines: list[str]) -> tuple[list[str], str]:
    """Remove the comments above and below a table, preserving its line numbers.

    Also returns the text of the last comment above the table.
    """
    leading = list(takewhile(_COMMENT_OR_BLANK.match, lines))
    trailing = list(takewhile(_COMMENT_OR_BLANK.match, reversed(lines)))
    body = lines[len(leading) : len(lines) - len(trailing)]
    if any(line.startswith("# ") for line in body[1:]):  # The first column has such values.
        body += lines[len(leading) + len(body) :]
    comments = filter(None, (line.lstrip("# ").strip() for line in reversed(leading)))
    return ["\n"] * len(leading) + body, next(comments, "")


def detect_delimiter(lines: Iterable[str]) -> str:
    """Return the first delimiter that splits all lines equally, else the first that splits most.

    The comma is tried last, because it may be a decimal mark. The fallback is a space.
    """
    sample = [
        _QUOTED_CELL.sub("", line) for line in islice(filter(str.strip, lines), SAMPLE_ROW_COUNT)
    ]
    counts = {delimiter: [line.count(delimiter) for line in sample] for delimiter in "\t;|,"}
    candidates = [key for key in counts if 2 * sum(map(bool, counts[key])) > len(sample)]
    return min(candidates, key=lambda key: len(set(counts[key])) > 1, default=" ")


def split_lines(
    lines: Iterable[str], delimiter: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number and cells. Unless `strict`, an unclosed quote ends with the input."""
    if delimiter == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        yield from enumerate(reader, start=1)
    except csv.Error as error:
        raise csv.Error(
            f"line {reader.line_num}: {error}; a quote inside quotes must be doubled "
            '(in R, qmethod="double")'
        ) from None
