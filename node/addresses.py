"""ZeroMQ addresses: `tcp://HOST:PORT`, with an IPv6 host in brackets, or `ipc://PATH`.

Host names are resolved in Python, because a slow lookup would block ZeroMQ's I/O thread.
"""

import contextlib
import socket
import threading
from ipaddress import IPv4Address, IPv6Address, ip_address

from sparsemesh.errors import InputError

IPAddress = IPv4Address | IPv6Address

_RESOLVE_TIMEOUT = 5.0  # seconds


def resolve_address(address: str) -> str | None:
    """Returns `address` with a numeric host, or None if the lookup fails or times out.

    A name with both kinds of record resolves to IPv4, which `--bind 0.0.0.0` accepts.
    """
    if not address.startswith("tcp://") or _parse_ip_address(address):
        return address
    host, port = _split_address(address)
    candidates: list[IPAddress] = []

    def resolve_host() -> None:
        with contextlib.suppress(OSError, UnicodeError):
            records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            candidates.extend([ip_address(socket_address[0]) for *_, socket_address in records])

    thread = threading.Thread(target=resolve_host, daemon=True)
    thread.start()
    thread.join(_RESOLVE_TIMEOUT)
    return _format_address(min(candidates, key=lambda ip: ip.version), port) if candidates else None


def is_ipv6_address(address: str) -> bool:
    return address.startswith("tcp://[")


def get_advertised_address(
    bound_address: str, advertise: str | None, coordinator_address: str
) -> str:
    """Returns the address that neighbors connect to. `advertise` is HOST or HOST:PORT.

    `bound_address` and `coordinator_address` have numeric hosts. A wildcard host in the result
    stands for the coordinator's machine; see `replace_wildcard_host`.
    """
    bound_ip, coordinator_ip = map(_parse_ip_address, (bound_address, coordinator_address))
    if bound_ip is None or coordinator_ip is None:
        return bound_address
    _, port = _split_address(bound_address)
    if advertise:
        has_port = ":" in advertise.rpartition("]")[2]
        return f"tcp://{advertise}" if has_port else f"tcp://{advertise}:{port}"
    if bound_ip.is_loopback and not coordinator_ip.is_loopback:
        raise InputError(
            f"--bind {_format_host(bound_ip)} is unreachable from other machines, but the "
            f"coordinator is at {coordinator_address}; give the node --bind or --advertise"
        )
    if not bound_ip.is_unspecified:
        return bound_address
    if bound_ip.version < coordinator_ip.version:
        raise InputError(
            f"--bind {bound_ip} accepts only IPv4, but the coordinator is at "
            f"{coordinator_address}; give the node --bind [::] or --advertise"
        )
    if coordinator_ip.is_loopback:
        return bound_address
    # Connecting a datagram socket sends nothing; it only selects the interface.
    family = socket.AF_INET6 if coordinator_ip.version == 6 else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(coordinator_ip), int(_split_address(coordinator_address)[1])))
        return _format_address(ip_address(probe.getsockname()[0]), port)


def replace_wildcard_host(advertised_address: str, coordinator_address: str) -> str:
    """Returns a neighbor's address, with the coordinator's host in place of a wildcard host.

    A node that reaches the coordinator by loopback cannot tell which of the machine's addresses
    other machines use, but each of them already has one: the coordinator's.
    """
    ip, coordinator_ip = map(_parse_ip_address, (advertised_address, coordinator_address))
    if ip and coordinator_ip and ip.is_unspecified:
        return _format_address(coordinator_ip, _split_address(advertised_address)[1])
    return advertised_address


def _split_address(address: str) -> tuple[str, str]:
    """Returns the host, without brackets, and the port."""
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    return host.strip("[]"), port


def _parse_ip_address(address: str) -> IPAddress | None:
    """Returns None if `address` has a host name or a path."""
    try:
        return ip_address(_split_address(address)[0])
    except ValueError:
        return None


def _format_host(ip: IPAddress) -> str:
    return f"[{ip}]" if ip.version == 6 else str(ip)


def _format_address(ip: IPAddress, port: str) -> str:
    return f"tcp://{_format_host(ip)}:{port}"
