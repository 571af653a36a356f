"""The options that `coordinator` and `node` share: addresses and keys."""

import re
from ipaddress import IPv6Address
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemesh.errors import InputError

if TYPE_CHECKING:
    from sparsemesh.node.keyring import Keyring

COORDINATOR_PORT = 7700
# The options of `run` that only a cluster on one machine has.
LOCAL_ONLY_OPTIONS = ("runtime", "transport", "start_method")


class AddressType(click.ParamType):
    name = "HOST[:PORT]"

    def __init__(self, default_port: int | None) -> None:
        self._default_port = default_port

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        match = re.fullmatch(
            r"(?:tcp://)?([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", value, re.ASCII
        )
        if not match or int(match[2] or 0) >= 2**16:
            self.fail(
                f"{value!r} is not a host name, an IPv4 address or an IPv6 address in brackets "
                "and without a %zone, with an optional :PORT"
            )
        if match[1].startswith("["):
            try:
                IPv6Address(match[1][1:-1])
            except ValueError:
                self.fail(f"{match[1]!r} is not an IPv6 address")
        port = match[2] or self._default_port
        return match[1] if port is None else f"{match[1]}:{port}"


keys_option = click.option(
    "--keys",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The directory from `sparsemesh keys`. Only this party's subdirectory is read.",
)
insecure_option = click.option(
    "--insecure", is_flag=True, help="Use no keys: anyone on the network can read and join."
)


def load_keyring(keys: Path | None, insecure: bool, party: str) -> "Keyring | None":
    from sparsemesh.node.keyring import Keyring

    if insecure == (keys is not None):
        raise InputError("give either --keys DIR, made by `sparsemesh keys`, or --insecure")
    return Keyring.from_directory(keys, party) if keys else None


def resolve_bind_address(bind: str) -> str:
    from sparsemesh.node.addresses import resolve_address

    if (address := resolve_address(f"tcp://{bind}")) is None:
        raise InputError(f"--bind {bind}: the name does not resolve")
    return address
