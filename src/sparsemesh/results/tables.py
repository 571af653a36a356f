"""CSV output that is safe against formula injection."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        write_rows(file, header, rows)


def write_coefficients(
    path: Path,
    features: Sequence[str],
    coef: Sequence[float],
    intercept: float | None,
    extra_columns: dict[str, list[float]] | None = None,
) -> None:
    extra_columns = extra_columns or {}
    rows = list(zip(features, coef, *extra_columns.values(), strict=True))
    rows += [] if intercept is None else [("(intercept)", intercept, *[None] * len(extra_columns))]
    write_csv(path, ("feature", "coefficient", *extra_columns), rows)


def write_rows(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerows([escape_formula(cell) for cell in row] for row in (header, *rows))


def escape_formula(cell: Any) -> Any:
    """Prefix a quote to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
