"""Renders a report as one HTML page, with no scripts or external resources."""

import io
import re
from importlib.resources import files
from typing import Any

from jinja2 import Environment
from matplotlib.figure import Figure

from sparsemesh.report.content import FigureSection, ReportContent
from sparsemesh.report.style import save_figure
from sparsemesh.results.findings import Table, format_cell

_BYTE_COUNT_PATTERN = re.compile(r"[\d.,]+ [kMG]?B")


def render_page(content: ReportContent) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        svg=_render_svg,
        cell=format_cell,
        column_classes=_get_column_classes,
        setting=_format_setting,
    )
    environment.tests["figure"] = lambda section: isinstance(section, FigureSection)
    template = files("sparsemesh.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(vars(content))


def _render_svg(figure: Figure) -> str:
    """The `<svg>` element. It is safe to embed, as matplotlib escapes its text."""
    image = io.StringIO()
    save_figure(figure, image, "svg")
    _, opening_tag, remainder = image.getvalue().partition("<svg")
    return opening_tag + remainder


def _get_column_classes(table: Table) -> list[str]:
    def is_text(cell: Any) -> bool:
        return isinstance(cell, str) and not _BYTE_COUNT_PATTERN.fullmatch(cell)

    columns = zip(*table.rows, strict=True) if table.rows else [()] * len(table.columns)
    return ["text" if any(map(is_text, column)) else "number" for column in columns]


def _format_setting(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
