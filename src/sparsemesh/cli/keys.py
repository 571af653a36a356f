"""`sparsemesh keys`."""

from pathlib import Path

import click

from sparsemesh.config.limits import MAX_PROCESSES
from sparsemesh.errors import InputError


@click.command("keys")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--nodes", metavar="N", type=click.IntRange(1, MAX_PROCESSES), help="For the nodes 0 to N-1."
)
@click.option("--id", "ids", metavar="ID", multiple=True, help="For this node. Repeat for more.")
@click.option(
    "--coordinator/--no-coordinator", default=True, help="For the coordinator.  [default: on]"
)
def command(directory: Path, nodes: int | None, ids: tuple[str, ...], coordinator: bool) -> None:
    """Make keys for `coordinator` and `node`, and print the public ones.

    Each party gets a subdirectory of its own. Keys that exist are kept.

    \b
    Examples:
      sparsemesh keys keys --nodes 5
      sparsemesh keys keys --id north --no-coordinator
    """
    from sparsemesh.node.keyring import COORDINATOR, format_key_lines, format_party_name, make_keys

    node_ids = [*map(str, range(nodes or 0)), *ids]
    parties = [COORDINATOR] * coordinator + list(map(format_party_name, node_ids))
    if not parties:
        raise InputError("--no-coordinator needs --id or --nodes")
    click.echo(format_key_lines(make_keys(directory, parties)), nl=False)
