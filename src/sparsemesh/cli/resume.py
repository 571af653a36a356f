"""`sparsemesh resume`."""

from pathlib import Path

import click

from sparsemesh.cli.run import json_option


@click.command("resume")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def command(directory: Path, as_json: bool) -> int:
    """Continue a run that was interrupted or killed."""
    from sparsemesh.api import resume_run
    from sparsemesh.cli.display import show_run

    return show_run(lambda callbacks: resume_run(directory, callbacks), as_json)
