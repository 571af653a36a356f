"""`sparsemesh predict`."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sparsemesh.cli.options import TopicCommand, add_setting_options, filter_given_options
from sparsemesh.config import read_toml
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.errors import InputError

_PARSING_OPTIONS = {"format", "header", "columns", "decimal", "encoding", "sheet", "unseen_levels"}
_FITTING_OPTIONS = {option.name for option in fields(ReadingOptions)} - _PARSING_OPTIONS


@add_setting_options(ReadingOptions, without=_FITTING_OPTIONS)
@click.command("predict", cls=TopicCommand)
@click.argument("directory", metavar="RESULT_DIR", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the CSV to this file instead of standard output.",
)
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
def command(
    directory: Path,
    file: Path,
    out: Path | None,
    overwrite: bool,
    config: str | None,
    **reading_options: Any,
) -> None:
    """Score each row of a file with a stored result.

    The file is parsed with the run's options, unless overridden below.

    \b
    Example:
      sparsemesh predict results/first new.csv --out scores.csv
    """
    if out and out.exists() and not overwrite:
        raise InputError(f"--out {out} exists; choose another file or add --overwrite")
    from sparsemesh.results.files import read_result
    from sparsemesh.results.prediction import predict_file
    from sparsemesh.results.summary import STATUS_DESCRIPTIONS
    from sparsemesh.results.tables import write_csv, write_rows

    reading_options = (read_toml(config) if config else {}) | filter_given_options(reading_options)
    result = read_result(directory)
    columns = predict_file(result, file, reading_options)
    if result.exit_code:
        click.echo(f"sparsemesh: {directory}: {STATUS_DESCRIPTIONS[result.status]}", err=True)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    if out is None:
        write_rows(sys.stdout, list(columns), rows)
        return
    try:
        write_csv(out, list(columns), rows)
    except OSError as error:
        raise InputError(f"--out {out}: cannot write there: {error.strerror}") from error
