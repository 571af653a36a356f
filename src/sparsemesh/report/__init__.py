"""Writes a run, comparison or study as one offline HTML page, and its figures as files."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from sparsemesh.errors import InputError
from sparsemesh.report.content import ReportContent
from sparsemesh.report.findings_content import build_findings_content
from sparsemesh.report.page import render_page
from sparsemesh.report.run_content import build_run_content
from sparsemesh.report.style import FIGURE_FORMATS, save_figure, use_report_style
from sparsemesh.results.files import read_result
from sparsemesh.results.findings import FINDINGS_FILE, Findings

__all__ = ["export_figures", "write_report", "write_report_files"]


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write `report.html` in the output directory of a run, comparison or study."""
    return write_report_files(folder, ())[0]


def export_figures(directory: str | os.PathLike[str], formats: Sequence[str]) -> list[Path]:
    """Write each figure of the report to `directory/figures`, in each of `formats`."""
    return write_report_files(directory, formats, include_page=False)


def write_report_files(
    directory: str | os.PathLike[str], formats: Sequence[str], include_page: bool = True
) -> list[Path]:
    """Write the page and the figure files, plotting each figure once. Return their paths."""
    if unknown := [name for name in formats if name not in FIGURE_FORMATS]:
        raise InputError(f"--figures must be among {', '.join(FIGURE_FORMATS)}, not {unknown[0]!r}")
    figure_directory, paths = Path(directory, "figures"), []
    with use_report_style():
        content = _read_content(Path(directory))
        if include_page:
            paths.append(Path(directory, "report.html"))
            paths[-1].write_text(render_page(content), encoding="utf-8")
        for section, suffix in product(content.figures, dict.fromkeys(formats)):
            figure_directory.mkdir(exist_ok=True)
            # The name comes from a stored file, so strip any directory components.
            paths.append(figure_directory / Path(f"{section.name}.{suffix}").name)
            save_figure(section.figure, paths[-1], suffix)
    return paths


def _read_content(directory: Path) -> ReportContent:
    if (directory / FINDINGS_FILE).exists():
        return build_findings_content(Findings.from_directory(directory))
    return build_run_content(read_result(directory))
