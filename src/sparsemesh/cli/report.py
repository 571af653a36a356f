"""`sparsemesh report`."""

from pathlib import Path

import click

from sparsemesh.data.names import split_names


@click.command("report")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--figures",
    metavar="png,svg,pdf",
    multiple=True,
    help="Also write each figure to DIR/figures, in these formats.",
)
def command(directory: Path, figures: tuple[str, ...]) -> None:
    """Write a run, comparison or study as one offline HTML page.

    \b
    Examples:
      sparsemesh report results/first
      sparsemesh report results/first --figures png,pdf
    """
    from sparsemesh.report import write_report_files

    for path in write_report_files(directory, [name.lower() for name in split_names(figures)]):
        click.echo(path)
