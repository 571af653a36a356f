import socket

import click
import pytest

from sparsemesh.cli.endpoints import AddressType
from sparsemesh.errors import InputError
from sparsemesh.node.addresses import get_advertised_address, replace_wildcard_host, resolve_address

COORDINATOR_ADDRESS = "tcp://127.0.0.1:7700"


@pytest.mark.parametrize(
    ("bound", "advertise", "expected"),
    [
        ("tcp://127.0.0.1:5", None, "tcp://127.0.0.1:5"),
        ("tcp://0.0.0.0:5", None, "tcp://0.0.0.0:5"),
        ("tcp://[::]:5", None, "tcp://[::]:5"),
        ("tcp://[::1]:5", None, "tcp://[::1]:5"),
        ("tcp://[::]:5", "[2001:db8::1]", "tcp://[2001:db8::1]:5"),
        ("tcp://[::]:5", "[2001:db8::1]:6", "tcp://[2001:db8::1]:6"),
        ("tcp://0.0.0.0:5", "north", "tcp://north:5"),
        ("tcp://0.0.0.0:5", "north:6", "tcp://north:6"),
    ],
)
def test_a_node_advertises_a_reachable_address(bound, advertise, expected):
    assert get_advertised_address(bound, advertise, COORDINATOR_ADDRESS) == expected


@pytest.mark.parametrize(
    ("bound_host", "coordinator_host", "message"),
    [
        ("127.0.0.1", "192.0.2.1", "--bind or --advertise"),
        ("[::1]", "[2001:db8::1]", r"--bind \[::1\] is unreachable"),
        ("0.0.0.0", "[::1]", r"accepts only IPv4.*--bind \[::\]"),
    ],
)
def test_an_unreachable_address_is_not_advertised(bound_host, coordinator_host, message):
    with pytest.raises(InputError, match=message):
        get_advertised_address(f"tcp://{bound_host}:5", None, f"tcp://{coordinator_host}:7700")


@pytest.mark.parametrize(
    ("advertised", "coordinator", "expected"),
    [
        ("tcp://0.0.0.0:5", "tcp://192.0.2.1:7700", "tcp://192.0.2.1:5"),
        ("tcp://0.0.0.0:5", "tcp://127.0.1.1:7700", "tcp://127.0.1.1:5"),
        ("tcp://[::]:5", "tcp://[2001:db8::1]:7700", "tcp://[2001:db8::1]:5"),
        ("tcp://127.0.0.1:5", "tcp://192.0.2.1:7700", "tcp://127.0.0.1:5"),
        ("tcp://north:5", "tcp://192.0.2.1:7700", "tcp://north:5"),
        ("ipc:///run/0", "ipc:///run/control", "ipc:///run/0"),
    ],
)
def test_a_wildcard_host_means_the_coordinators_machine(advertised, coordinator, expected):
    assert replace_wildcard_host(advertised, coordinator) == expected


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [(["::1"], "tcp://[::1]:5"), (["::1", "127.0.0.2", "127.0.0.1"], "tcp://127.0.0.2:5")],
)
def test_a_name_resolves_to_ipv6_only_without_an_ipv4_record(monkeypatch, hosts, expected):
    records = [record for host in hosts for record in socket.getaddrinfo(host, None)]
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: records)
    assert resolve_address("tcp://north.invalid:5") == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [("[::1]", "[::1]:7700"), ("tcp://[2001:DB8::1]:5", "[2001:DB8::1]:5"), ("a.b:5", "a.b:5")],
)
def test_address_options_accept_ipv6_in_brackets(value, expected):
    assert AddressType(7700).convert(value, None, None) == expected


@pytest.mark.parametrize(
    "value", ["::1", "[::1", "[:::1]", "[1.2.3.4]", "[fe80::1%lo]", "[::]:65536"]
)
def test_address_options_reject_malformed_ipv6(value):
    with pytest.raises(click.BadParameter, match="IPv6 address"):
        AddressType(7700).convert(value, None, None)


def test_host_names_resolve_to_ip_addresses():
    assert resolve_address("tcp://localhost:5") == "tcp://127.0.0.1:5"
