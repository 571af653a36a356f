"""A long table is read in bulk, which must give the same result as reading cell by cell."""

import csv
import random
import re

import numpy as np
import pytest

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data import text
from sparsemesh.data.columns import convert_sheet
from sparsemesh.errors import InputError

ROW_COUNT = 160
COLUMNS = {
    "real": lambda rng, row: repr(rng.gauss(0, 1)),
    "integer": lambda rng, row: str(rng.randrange(-5, 2000)),
    "ambiguous": lambda rng, row: f"{rng.uniform(1, 9):.3f}",
    "comma": lambda rng, row: f'"{rng.random():.2f}"'.replace(".", ","),
    "flag": lambda rng, row: rng.choice(["yes", "no", '"yes"']),
    "level": lambda rng, row: rng.choice(["red", "Red", '"a, b"', "green"]),
    "id": lambda rng, row: str(row),
    "site": lambda rng, row: rng.choice(["007", "7", "1e3"]),
}
IRREGULAR_CELLS = [
    "",
    "NA",
    "nan",
    "-inf",
    "1_2",
    "1.5",
    '"1,5"',
    "1.234",
    ' "2"',
    '"a\nb"',
    '"',
    "−1",
]


def generate_file(rng):
    delimiter = rng.choice([",", ",", ", ", ";", "\t", " "])
    names = [*rng.sample(list(COLUMNS), rng.randrange(1, 4)), "y"]
    column_types = [*names[:-1], rng.choice(["real", "integer", "flag"])]
    rows = [
        [COLUMNS[column_type](rng, row) for column_type in column_types] for row in range(ROW_COUNT)
    ]
    row, width = rng.choice([0, 60, 100, -1]), len(names)
    match rng.randrange(12):
        case 0 | 1 | 2:
            rows[row][rng.randrange(width)] = rng.choice(IRREGULAR_CELLS)
        case 3:
            rows[row] = rng.choice([[], [""] * width, rows[row][1:], [*rows[row], "1"]])
        case 4:
            rows[row][0] = "Total"
    has_header = rng.random() < 0.8
    preamble = rng.choice([[], [], [["# note"]], [["Survey"], []], [['"Two\nlines"']]])
    lines = [delimiter.join(cells) + "\n" for cells in [*preamble, *[names] * has_header, *rows]]
    options = {"missing": rng.choice(["drop", ReadingOptions().missing])}
    options |= {"node_column": "site"} if "site" in names else {}
    options |= {"columns": ",".join(names)} if not has_header and rng.random() < 0.5 else {}
    return "".join(lines).splitlines(keepends=True), ReadingOptions(**options)


def try_read(lines, options):
    """Return the table or the error message, and whether numbers were read in bulk."""
    try:
        sheet = text.parse_lines("site.csv", lines, options)
        table = convert_sheet(sheet, options)
    except (InputError, csv.Error) as error:
        # Where decimal marks are mixed, either column_type of number may be the one that is blamed.
        has_commas = any(re.search(r'"\d,\d', line) for line in lines)
        return "refused" if has_commas else str(error).replace("' ", "'"), False
    in_bulk = any(column.dtype != object for column in sheet.columns)
    return [field.tolist() if isinstance(field, np.ndarray) else field for field in table], in_bulk


@pytest.mark.slow
def test_bulk_and_cells_agree(monkeypatch):
    files = [generate_file(random.Random(seed)) for seed in range(600)]
    tables, in_bulk = zip(*(try_read(*file) for file in files), strict=True)
    assert sum(in_bulk) > 100
    monkeypatch.setattr(text, "_MIN_BULK_LINE_COUNT", 10 * ROW_COUNT)
    for file, table in zip(files, tables, strict=True):
        assert try_read(*file) == (table, False), file[0][:4]


def test_decimals_after_many_integers_are_not_truncated():
    doses = [0] * 300 + [0.75, 1.5, 0]
    lines = ["age,dose,y\n", *(f"40,{dose},{2 * dose}\n" for dose in doses)]
    table = convert_sheet(text.parse_lines("site.csv", lines, ReadingOptions()), ReadingOptions())
    assert table.X[:, 1].tolist() == doses
    assert table.y.tolist() == [2 * dose for dose in doses]
