"""`sparsemesh deploy`."""

import re
import shlex
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from sparsemesh.cli.endpoints import LOCAL_ONLY_OPTIONS
from sparsemesh.cli.options import (
    ALL_GROUPS,
    TopicCommand,
    add_setting_options,
    filter_given_options,
)
from sparsemesh.config import read_toml
from sparsemesh.errors import InputError

# Each is a module of `sparsemesh.coordinator.deploy`. These can restart one node.
_CONTAINER_SCHEDULERS = ("compose", "swarm", "kubernetes")


@add_setting_options(
    *ALL_GROUPS, without=("out", "overwrite", "checkpoint_every", *LOCAL_ONLY_OPTIONS)
)
@click.command("deploy", cls=TopicCommand)
@click.argument("scheduler", type=click.Choice([*_CONTAINER_SCHEDULERS, "slurm"]))
@click.option(
    "--out", metavar="DIR", default="deployment", show_default=True, help="The directory to write."
)
@click.option("--overwrite", is_flag=True, help="Replace a deployment there, but not its results.")
@click.option(
    "--image",
    metavar="NAME",
    default="sparsemesh",
    show_default=True,
    help="The image built from the Dockerfile.",
)
@click.option("--user", metavar="UID:GID", help="The containers' user. Yours, unless you are root.")
@click.option(
    "--claim",
    metavar="NAME",
    default="sparsemesh",
    show_default=True,
    help="The Kubernetes volume claim for shards and results.",
)
def command(scheduler: str, image: str, user: str | None, claim: str, **options: Any) -> None:
    """Write what a scheduler needs to run a job, one container or task per node.

    It takes the options of `run`. --restart is on, except under Slurm.

    \b
    Examples:
      sparsemesh deploy compose --nodes 20
      sparsemesh deploy slurm --data sites/ --target outcome --out study
    """
    from sparsemesh.coordinator.deploy.deployment import Deployment
    from sparsemesh.coordinator.deploy.directory import (
        get_default_user,
        set_owner,
        write_job_directory,
    )
    from sparsemesh.node.keyring import write_private_file
    from sparsemesh.runtime.prepare import prepare_run

    options = filter_given_options(options)
    user_ids = _parse_user(user) if user else get_default_user()
    if not ("config" in options and "restart" in read_toml(options["config"])):
        options.setdefault("restart", scheduler in _CONTAINER_SCHEDULERS)
    prepared, directory = prepare_run(options), Path(options["out"]).absolute()
    module = import_module(f"sparsemesh.coordinator.deploy.{scheduler}")
    coordinator, nodes = write_job_directory(directory, prepared, module.LIMITS)
    restart = prepared.plan.settings.restart
    deployment = Deployment(directory, coordinator, nodes, restart, image, user_ids, claim)
    files, start_command = module.render_files(deployment)
    for name, text in files.items():
        write_private_file(directory / name, text.encode())
    if scheduler in _CONTAINER_SCHEDULERS:
        set_owner(directory, user_ids)
    click.echo(f"wrote a deployment of {len(nodes):,} nodes; start it with")
    click.echo(f"  cd {shlex.quote(options['out'])} && {start_command}")


def _parse_user(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9}):(\d{1,9})", text)):
        raise InputError(f"--user must be two numbers, as in 1000:1000, not {text!r}")
    return int(match[1]), int(match[2])
