"""Parses lines of delimited text into a sheet."""

import csv
from contextlib import suppress
from itertools import compress

import numpy as np

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.cells import find_unambiguous_mark, is_blank, is_text
from sparsemesh.data.columns import get_column_names
from sparsemesh.data.delimited import (
    SAMPLE_ROW_COUNT,
    detect_delimiter,
    split_lines,
    strip_comments,
)
from sparsemesh.data.names import normalize_name, split_names
from sparsemesh.data.sheet import Row, Sheet, build_sheet, starts_with_header

_SAMPLE_LINE_COUNT = SAMPLE_ROW_COUNT + 20  # allows for title, comment and header lines
_MIN_BULK_LINE_COUNT = 3 * SAMPLE_ROW_COUNT


def parse_lines(source: str, lines: list[str], options: ReadingOptions) -> Sheet:
    lines, comment = strip_comments(lines)
    delimiter = detect_delimiter(lines)

    def parse_cells(lines: list[str]) -> Sheet:
        rows: list[Row] = [
            row for row in split_lines(lines, delimiter) if not all(map(is_blank, row[1]))
        ]
        if rows and (options.header == "yes" or (options.header == "auto" and not options.columns)):
            rows = _parse_comment_header(comment, delimiter, rows, options) + rows
            if _has_row_names(rows, delimiter, options):
                rows[0] = rows[0][0], ["", *rows[0][1]]
        return build_sheet(source, rows, options)._replace(points_may_group=delimiter == ";")

    if len(lines) >= _MIN_BULK_LINE_COUNT and options.decimal != "comma":
        sample_lines = lines[:_SAMPLE_LINE_COUNT] + lines[-1:]
        # On any irregularity, parsing cell by cell either handles it or reports its location.
        with suppress(ValueError, csv.Error):
            return _parse_in_bulk(parse_cells(sample_lines), lines, delimiter, options)
    return parse_cells(lines)


def _parse_in_bulk(
    sample: Sheet, lines: list[str], delimiter: str, options: ReadingOptions
) -> Sheet:
    """Parse with numpy, using the layout of `sample`: the first lines and the last line.

    This creates no Python object per number. Raises ValueError if the layout does not hold.
    """
    row_numbers = sample.row_numbers
    if len(row_numbers) <= SAMPLE_ROW_COUNT or row_numbers[-1] != _SAMPLE_LINE_COUNT + 1:
        raise ValueError("the sample does not have one row per line")
    body = lines[row_numbers[0] - 1 :]
    if any('"' in line and ' "' in line for line in body):
        raise ValueError("numpy does not recognize a quote after a space")
    # Row names, node ids and levels stay text, since 007 and 7 are different names.
    text_names = [
        options.node_column or "",
        *options.categorical,
        *split_names(options.categorical),
    ]
    text_keys = set(map(normalize_name, text_names))
    names = get_column_names(sample, options, len(sample.columns))
    is_numeric = [
        index > 0 and normalize_name(name) not in text_keys and not is_text(cells[0])
        for index, (name, cells) in enumerate(zip(names, sample.columns, strict=True))
    ]
    if not any(is_numeric):
        raise ValueError("a row of blank cells would go undetected")
    # Unless the sample shows that a point is the decimal mark, only integers are unambiguous.
    # loadtxt then raises ValueError on a later fraction; before numpy 2.3 it truncated it.
    has_points = "point" in map(find_unambiguous_mark, compress(sample.columns, is_numeric))
    number_type = float if has_points else int
    dtype = [("", number_type if numeric else object) for numeric in is_numeric]
    records = np.loadtxt(
        body, dtype, comments=None, delimiter=delimiter.strip(" ") or None, quotechar='"'
    )
    if len(records) != len(body):
        raise ValueError("blank lines would shift the row numbers")
    return sample._replace(
        columns=[records[name] for name in records.dtype.names or ()],
        row_numbers=np.arange(len(body)) + row_numbers[0],
        has_decimal_points=has_points,
    )


def _parse_comment_header(
    comment: str, delimiter: str, rows: list[Row], options: ReadingOptions
) -> list[Row]:
    """numpy.savetxt writes its header as a comment, whose delimiter may differ from the data's."""
    first_number, first_cells = rows[0]
    if comment and not starts_with_header(rows, options):
        for header_delimiter in (delimiter, detect_delimiter([comment])):
            _, names = next(split_lines([comment], header_delimiter, strict=False))
            header: list[Row] = [(first_number - 1, names)]
            if len(names) == len(first_cells) and starts_with_header(header + rows, options):
                return header
    return []


def _has_row_names(rows: list[Row], delimiter: str, options: ReadingOptions) -> bool:
    """R's write.table starts each row with its name, and gives that column no header cell."""
    header, *body = [cells for _, cells in rows]
    if min(len(header), len(body)) < 2 or any(len(row) != len(header) + 1 for row in body):
        return False
    if not all(map(is_text, header)) or all(is_blank(row[-1]) for row in body):
        return False
    keys = [row[0] for row in body]
    if len(set(keys)) < len(keys) or starts_with_header(rows[1:], options):
        return False
    # With a comma as delimiter, other integers may be the integer parts of decimal fractions.
    is_counter = keys == [str(index + 1) for index in range(len(keys))]
    return is_counter or all(is_text(key) or (key.isdigit() and delimiter != ",") for key in keys)
