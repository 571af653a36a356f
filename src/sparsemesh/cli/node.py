"""`sparsemesh node`."""

import logging
from pathlib import Path

import click

from sparsemesh.cli import endpoints, node_files
from sparsemesh.config import Settings
from sparsemesh.config.policy import ALLOWANCES
from sparsemesh.errors import InputError, RunError

# The zero-based task index of Slurm, a Kubernetes indexed job, Open MPI and MPICH.
_TASK_INDEX_VARIABLES = ("SLURM_PROCID", "JOB_COMPLETION_INDEX", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


def _parse_allow(context: click.Context, option: click.Parameter, value: str) -> list[str]:
    choice = click.Choice(list(ALLOWANCES))
    return [choice.convert(name, option, context) for name in value.replace(",", " ").split()]


@click.command("node")
@click.option(
    "--id",
    "node_id",
    metavar="ID",
    required=True,
    envvar=_TASK_INDEX_VARIABLES,
    help=f"This node's id. Otherwise the task index in {', '.join(_TASK_INDEX_VARIABLES)}.",
)
@click.option(
    "--coordinator",
    type=endpoints.AddressType(endpoints.COORDINATOR_PORT),
    default=f"127.0.0.1:{endpoints.COORDINATOR_PORT}",
    show_default=True,
    help="Where the coordinator listens.",
)
@click.option(
    "--bind",
    type=endpoints.AddressType(0),
    default="127.0.0.1:0",
    show_default=True,
    help="Where to listen for neighbours; 0.0.0.0 or [::] is every interface, "
    "and port 0 any free one.",
)
@click.option(
    "--advertise",
    type=endpoints.AddressType(None),
    help="Where neighbours connect, if not at the bound address.",
)
@endpoints.keys_option
@endpoints.insecure_option
@click.option(
    "--data",
    metavar="PATH",
    type=click.Path(exists=True, path_type=Path),
    help="This node's file, or a directory with a file named after it.",
)
@click.option(
    "--method", metavar="FILE.py:NAME", help="This node's copy of the run's custom method."
)
@click.option("--objective", metavar="FILE.py:NAME", help="Likewise for a custom loss.")
@click.option("--penalty", metavar="FILE.py:NAME", help="Likewise for a custom penalty.")
@click.option(
    "--allow",
    metavar="LIST",
    default="",
    callback=_parse_allow,
    help="What else may leave with --data, separated by commas: text (errors and rare levels), "
    "totals (that could reveal rows), iterates (however few its rows; implies totals), or rows.",
)
@node_files.state_directory_option
@node_files.out_option
@node_files.overwrite_option
@click.option(
    "--join-timeout",
    metavar="SECONDS",
    default=str(Settings.join_timeout),
    show_default=True,
    help="How long to wait for a message from the coordinator.",
)
@click.option(
    "--supervised",
    is_flag=True,
    help="Exit with 0 when the run fails, so that a scheduler restarts only a node that died "
    "or timed out waiting for the coordinator.",
)
def command(
    node_id: str,
    coordinator: str,
    bind: str,
    advertise: str | None,
    keys: Path | None,
    insecure: bool,
    data: Path | None,
    allow: list[str],
    state_directory: Path | None,
    out: Path | None,
    overwrite: bool,
    join_timeout: str,
    supervised: bool,
    **user_code: str | None,
) -> None:
    """Run one node. The coordinator may start before or after.

    \b
    Examples:
      sparsemesh node --id 0 --keys keys
      sparsemesh node --id north --keys keys --data north.csv \\
          --coordinator hub.example.org --bind 0.0.0.0:7701 --advertise north.example.org
    """
    from sparsemesh.api import limit_blas_threads
    from sparsemesh.coordinator.local import raise_file_limit
    from sparsemesh.node.config import NodeConfig
    from sparsemesh.node.control_client import CoordinatorTimeoutError
    from sparsemesh.node.keyring import COORDINATOR, format_party_name
    from sparsemesh.node.peer import run_node
    from sparsemesh.node.shard_file import resolve_source

    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    party = format_party_name(node_id)
    keyring = endpoints.load_keyring(keys, insecure, party)
    estimate_file = node_files.EstimateFile(out, party, overwrite) if out else None
    config = NodeConfig(
        node_id,
        f"tcp://{coordinator}",
        endpoints.resolve_bind_address(bind),
        source=resolve_source(data, node_id) if data else None,
        advertise=advertise,
        key_pair=keyring.key_pair if keyring else None,
        coordinator_key=keyring.get_public_key(COORDINATOR) if keyring else None,
        join_timeout=Settings.from_options({"join_timeout": join_timeout}).join_timeout,
        user_code={name: value for name, value in user_code.items() if value},
    )
    if data:
        config.allow = allow
    if state_directory:
        config.state_directory = node_files.create_state_directory(state_directory, party)
    raise_file_limit()
    try:
        with limit_blas_threads():
            run_node(config, estimate_file.write_estimate if estimate_file else None)
    except (InputError, RunError) as error:
        if not supervised or isinstance(error, CoordinatorTimeoutError):
            raise
        click.echo(f"sparsemesh: {error}", err=True)
