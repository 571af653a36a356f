"""The output of a comparison or a study: tables and charts, as plain data."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sparsemesh.errors import InputError
from sparsemesh.results.files import to_json
from sparsemesh.results.output_directory import check_output_directory
from sparsemesh.results.tables import write_csv
from sparsemesh.runtime.storage import FORMAT_VERSION, check_format, write_atomically

FINDINGS_FILE = "findings.json"


@dataclass
class Table:
    name: str  # stem of its CSV file
    title: str
    columns: list[str]
    rows: list[list[Any]]  # numbers, text, or None for no value


@dataclass
class Series:
    name: str
    x: list[Any]  # numbers, or text for categories
    y: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None
    kind: str = "curve"  # or a "vertical" or "horizontal" reference line through its one point


@dataclass
class Chart:
    name: str  # stem of its image files
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False
    log_y: bool = False
    x_limits: list[float] | None = None
    y_limits: list[float] | None = None


@dataclass
class Findings:
    title: str
    description: str
    tables: list[Table]
    charts: list[Chart]
    settings: dict[str, Any] = field(default_factory=dict)

    def write_files(self, directory: Path) -> None:
        """`findings.json` is written last, so if it exists the CSV files are complete."""
        directory.mkdir(parents=True, exist_ok=True)
        for table in self.tables:
            write_csv(directory / f"{table.name}.csv", table.columns, table.rows)
        write_atomically(
            directory / FINDINGS_FILE, to_json({"format": FORMAT_VERSION, **asdict(self)})
        )

    @classmethod
    def from_directory(cls, directory: Path) -> "Findings":
        try:
            stored = check_format(
                json.loads((directory / FINDINGS_FILE).read_text(encoding="utf-8"))
            )
            tables = [Table(**table) for table in stored["tables"]]
            charts = [
                Chart(**chart | {"series": [Series(**series) for series in chart["series"]]})
                for chart in stored["charts"]
            ]
            return cls(stored["title"], stored["description"], tables, charts, stored["settings"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{directory / FINDINGS_FILE}: cannot be read: {error}") from error


def check_findings_directory(directory: Path, overwrite: bool) -> None:
    check_output_directory(directory, {FINDINGS_FILE: "results"}, overwrite=overwrite)


def format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    return "–" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def format_table(table: Table) -> str:
    """The table in aligned columns, for a terminal."""
    lines = [table.columns, *([format_cell(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    is_text_column = [
        any(isinstance(row[index], str) for row in table.rows) for index in range(len(widths))
    ]
    aligned = (
        "  ".join(
            text.ljust(width) if is_text else text.rjust(width)
            for text, width, is_text in zip(line, widths, is_text_column, strict=True)
        ).rstrip()
        for line in lines
    )
    return "\n".join([table.title, *aligned])
