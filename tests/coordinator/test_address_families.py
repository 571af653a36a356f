"""Coordinators and nodes started by hand, on IPv6 and under names that resolve to loopback."""

import pytest
from cluster_support import SPARSEMESH, assert_equals_local_run, find_free_port, format_flags
from namespaces import create_hosts_file_prefix, create_linked_hosts

import sparsemesh
from sparsemesh.node.keyring import COORDINATOR, format_party_name, make_keys

PROBLEM = {"nodes": 3, "topology": "ring", "lam": 0.05}


@pytest.fixture
def ipv6_port():
    try:
        return find_free_port("::1")
    except OSError as error:
        pytest.skip(f"this machine has no IPv6 loopback: {error}")


@pytest.fixture
def assert_cluster_converges(commands, tmp_path):
    """The coordinator and each node are given as (command prefix, address options)."""
    make_keys(tmp_path / "keys", [COORDINATOR, *map(format_party_name, "012")])

    def assert_cluster_converges(coordinator, nodes, security="--keys=keys"):
        roles = [["coordinator", "--out=result", *format_flags(PROBLEM)]]
        roles += [["node", f"--id={index}"] for index in range(3)]
        for index, (prefix, options) in enumerate([coordinator, *nodes]):
            command = [*prefix, *SPARSEMESH, *roles[index], security, *options]
            commands.start_process(f"party-{index}", *command)
        assert [commands.wait_for_exit(name) for name in commands.processes] == [0] * 4
        assert_equals_local_run(sparsemesh.load(tmp_path / "result"), **PROBLEM)

    return assert_cluster_converges


@pytest.mark.parametrize("security", ["--keys=keys", "--insecure"])
def test_a_cluster_runs_on_ipv6_loopback(ipv6_port, assert_cluster_converges, security):
    address, node_address = f"[::1]:{ipv6_port}", f"[::1]:{find_free_port('::1')}"
    node_options = [
        ["--bind=[::1]"],
        ["--bind=[::1]:0", "--advertise=[::1]"],
        [f"--bind={node_address}", f"--advertise={node_address}"],
    ]
    nodes = [([], [f"--coordinator={address}", *options]) for options in node_options]
    assert_cluster_converges(([], [f"--bind={address}"]), nodes, security)


@pytest.mark.usefixtures("ipv6_port")
def test_names_that_resolve_only_to_ipv6(assert_cluster_converges, tmp_path):
    addresses = {f"host{index}": f"fd77::{index + 1}" for index in range(3)}
    hosts_prefix = create_hosts_file_prefix(tmp_path / "hosts", addresses)
    with create_linked_hosts(3) as hosts:
        for host, address in zip(hosts, addresses.values(), strict=True):
            host.run("ip", "address", "add", f"{address}/64", "dev", "eth0", "nodad")
        prefixes = [[*host.command_prefix, *hosts_prefix] for host in hosts]
        node_options = [["--bind=host0"], ["--bind=[::]"], ["--bind=[::]", "--advertise=host2"]]
        nodes = [
            (prefix, ["--coordinator=host0", *options])
            for prefix, options in zip(prefixes, node_options, strict=True)
        ]
        assert_cluster_converges((prefixes[0], ["--bind=host0"]), nodes)


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "[::]"])
def test_the_coordinators_name_resolves_to_loopback_on_its_own_host(
    assert_cluster_converges, tmp_path, request, wildcard
):
    """As in Debian's /etc/hosts. The connections are IPv4, which [::] accepts too."""
    if wildcard == "[::]":
        request.getfixturevalue("ipv6_port")
    with create_linked_hosts(2) as hosts:
        local, remote = (
            [*host.command_prefix, *create_hosts_file_prefix(tmp_path / address, {"hub": address})]
            for host, address in zip(hosts, ["127.0.1.1", hosts[0].address], strict=True)
        )
        bind = f"--bind={wildcard}"
        nodes = [(prefix, [bind, "--coordinator=hub"]) for prefix in (local, local, remote)]
        assert_cluster_converges((local, [bind]), nodes)
