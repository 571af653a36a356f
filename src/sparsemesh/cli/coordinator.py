"""`sparsemesh coordinator`."""

import signal
from pathlib import Path
from typing import Any

import click

from sparsemesh.cli import endpoints
from sparsemesh.cli.options import (
    ALL_GROUPS,
    TopicCommand,
    add_setting_options,
    filter_given_options,
)
from sparsemesh.cli.run import add_default_output, json_option
from sparsemesh.config import Settings
from sparsemesh.errors import InputError


@add_setting_options(*ALL_GROUPS, without=("data", "node_column", *endpoints.LOCAL_ONLY_OPTIONS))
@click.command("coordinator", cls=TopicCommand)
@click.option(
    "--bind",
    type=endpoints.AddressType(endpoints.COORDINATOR_PORT),
    default=f"127.0.0.1:{endpoints.COORDINATOR_PORT}",
    show_default=True,
    help="Where to listen for nodes; 0.0.0.0 or [::] is every interface.",
)
@endpoints.keys_option
@endpoints.insecure_option
@click.option("--own-data", is_flag=True, help="Each node brings its --data; none is generated.")
@click.option(
    "--id",
    "ids",
    metavar="ID",
    multiple=True,
    help="A node that brings its --data. Repeat for more. Otherwise all whose keys are trusted.",
)
@json_option
def command(
    bind: str,
    keys: Path | None,
    insecure: bool,
    own_data: bool,
    ids: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> int:
    """Coordinate nodes that are started elsewhere, and store their result.

    \b
    Examples:
      sparsemesh coordinator --keys keys
      sparsemesh coordinator --keys keys --bind 0.0.0.0 --own-data --target outcome
    """
    options = add_default_output(filter_given_options(options), "run")
    from sparsemesh.api import execute_run
    from sparsemesh.cli.display import show_run
    from sparsemesh.coordinator.remote import RemoteCluster
    from sparsemesh.data.names import format_names, sort_naturally
    from sparsemesh.node.keyring import COORDINATOR
    from sparsemesh.runtime.prepare import prepare_run

    settings = Settings.from_options(options)
    keyring = endpoints.load_keyring(keys, insecure, COORDINATOR)
    known_ids = keyring.node_ids if keyring else list(map(str, range(settings.nodes or 0)))
    if own_data or ids or settings.data:
        if not (ids or known_ids):
            raise InputError("--own-data needs the nodes' ids, from --keys, --id or --nodes")
        if settings.secure_aggregation is None:
            options["secure_aggregation"] = True
        prepared = prepare_run(options, sort_naturally(set(ids or known_ids)))
    else:
        prepared = prepare_run(options | {"nodes": settings.nodes or len(known_ids) or None})
        generated_ids = set(prepared.plan.ids)
        if (
            keyring
            and generated_ids - set(known_ids)
            and (other_ids := set(known_ids) - generated_ids)
        ):
            raise InputError(
                f"--keys {keys} is for nodes {format_names(sort_naturally(other_ids))}, "
                f"but generated data is for {format_names(prepared.plan.ids)}; "
                "give --own-data if the nodes bring their own"
            )
    with RemoteCluster(prepared.plan, endpoints.resolve_bind_address(bind), keyring) as cluster:
        exit_status = show_run(
            lambda callbacks: execute_run(prepared, callbacks, cluster.run),
            as_json,
            resumable=False,
        )
        # A scheduler may end the job once a node exits, which must not change the status.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return exit_status
