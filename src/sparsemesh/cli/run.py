"""`sparsemesh run`."""

import os
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from sparsemesh.cli.options import (
    ALL_GROUPS,
    TopicCommand,
    add_setting_options,
    filter_given_options,
)
from sparsemesh.cli.unused import format_unused_options
from sparsemesh.config import Settings

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print result.json instead of the summary."
)


@add_setting_options(*ALL_GROUPS)
@click.command("run", cls=TopicCommand)
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Start a cluster of nodes and recover the signal.

    \b
    Examples:
      sparsemesh run
      sparsemesh run --data sites/ --target outcome
      sparsemesh run --topology ring --method linearized-admm --lam 0.03
      sparsemesh run --loss 0.3 --on-loss skip --crash 7@10
    """
    from sparsemesh.topology.builder_process import fork_graph_builder

    with fork_graph_builder() as build:
        from sparsemesh.api import execute_run
        from sparsemesh.cli.display import show_run
        from sparsemesh.runtime.prepare import prepare_run

        if options["runtime"] != "inline":  # overlaps with the graph builder's imports
            import_module("sparsemesh.coordinator.local")
        prepared = prepare_run(
            add_default_output(filter_given_options(options), "run"), build=build
        )
    if notice := format_unused_options(filter_given_options(options), prepared.plan.settings):
        click.echo(f"sparsemesh: {notice}", err=True)
    return show_run(lambda callbacks: execute_run(prepared, callbacks), as_json)


def add_default_output(options: dict[str, Any], command_name: str) -> dict[str, Any]:
    """`options`, with `out` set to a new directory under results/ if it is unset."""
    if Settings.from_options(options).out is not None:
        return options
    return options | {"out": generate_output_path(command_name)}


def generate_output_path(command_name: str) -> str:
    return str(Path("results", f"{command_name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"))
