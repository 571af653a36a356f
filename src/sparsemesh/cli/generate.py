"""`sparsemesh generate`."""

from pathlib import Path
from typing import Any

import click

from sparsemesh.cli.options import TopicCommand, add_setting_options, filter_given_options
from sparsemesh.config import Settings
from sparsemesh.config.model import ModelOptions
from sparsemesh.config.problem import ProblemOptions
from sparsemesh.errors import InputError

_FITTING_OPTIONS = set(vars(ModelOptions())) - {"basis", "signal_shape", "wavelet"}


@add_setting_options(ProblemOptions, ModelOptions, without=_FITTING_OPTIONS)
@click.command("generate", cls=TopicCommand)
@click.argument("directory", metavar="DIR", required=False, type=click.Path(path_type=Path))
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="The same as DIR.")
@click.option("--format", "suffix", type=click.Choice(["npz", "csv"]), default="npz")
def command(directory: Path | None, out: Path | None, suffix: str, **options: Any) -> None:
    """Write a simulated problem: one file per node, and the true signal.

    \b
    Example:
      sparsemesh generate shards --nodes 5
    """
    if not (directory := directory or out):
        raise InputError("missing output directory: sparsemesh generate DIR")
    settings = Settings.from_options(filter_given_options(options))
    from sparsemesh.fitting.model import check_feature_count
    from sparsemesh.results.shards import write_shards

    check_feature_count(settings, settings.features + bool(settings.dither))
    click.echo(f"wrote {write_shards(settings, directory, suffix)} shards to {directory}")
