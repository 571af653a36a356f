"""The terminal output and figures that `compare` and `study` have in common."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sparsemesh.results.findings import Table

plots_option = click.option(
    "--plots/--no-plots", default=True, help="Draw figures and report.html."
)


@contextmanager
def show_progress(task_count: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a progress bar. The bar is shown only on a terminal."""
    with click.progressbar(
        length=task_count, file=sys.stderr, hidden=not sys.stderr.isatty(), show_pos=True
    ) as progress_bar:
        yield progress_bar.update


def report_findings(tables: Sequence["Table"], output_directory: Path, plots: bool) -> None:
    """Print `tables`; with `plots`, also render the findings stored in `output_directory`."""
    from sparsemesh.results.findings import format_table

    click.echo("\n\n".join(map(format_table, tables)))
    if plots:
        from sparsemesh.report import write_report_files

        write_report_files(output_directory, ["png"])
    click.echo(f"\nresult  {output_directory}")
