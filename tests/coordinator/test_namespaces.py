import re
import signal

import pytest
from cluster_support import PAUSING_METHOD, SPARSEMESH, assert_pooled_solution, format_flags
from namespaces import create_linked_hosts, require_programs

import sparsemesh
from sparsemesh.node.keyring import COORDINATOR, format_party_name, make_keys

PROBLEM = {"nodes": 4, "topology": "ring", "lam": 0.05}
LOSSY_RULESET = """
table ip faults {
    set unreachable { type ipv4_addr; }
    chain input {
        type filter hook input priority 0;
        ip saddr @unreachable drop
        numgen random mod 100 < 3 counter drop
    }
}
"""


def test_a_cluster_survives_packet_loss_and_a_partition(commands, tmp_path):
    require_programs("nft")
    (tmp_path / "lossy.nft").write_text(LOSSY_RULESET)
    make_keys(tmp_path / "keys", [COORDINATOR, *map(format_party_name, "0123")])
    with create_linked_hosts(5) as (coordinator_host, *hosts):
        for host in hosts:
            if error := host.run("nft", "--file", tmp_path / "lossy.nft", status=None):
                pytest.skip(f"nftables cannot drop packets here: {error.strip()}")
        common_arguments = ["--keys=keys", "--bind=0.0.0.0", f"--method={PAUSING_METHOD}"]
        options = [*format_flags(PROBLEM), "--restart", "--patience=2", "--out=result"]
        commands.start_process(
            "coordinator",
            *coordinator_host.command_prefix,
            *SPARSEMESH,
            "coordinator",
            *common_arguments,
            *options,
        )
        for index, host in enumerate(hosts):
            node_arguments = [f"--id={index}", f"--coordinator={coordinator_host.address}"]
            commands.start_process(
                f"node-{index}",
                *host.command_prefix,
                *SPARSEMESH,
                "node",
                *common_arguments,
                *node_arguments,
            )

        commands.wait_for_log("node-0", "paused")
        for side, others in ((hosts[:2], hosts[2:]), (hosts[2:], hosts[:2])):
            for host in side:
                addresses = ", ".join(other.address for other in others)
                host.run("nft", f"add element ip faults unreachable {{ {addresses} }}")
        commands.processes["node-0"].send_signal(signal.SIGUSR1)
        for name in ("node-0", "node-3"):
            commands.wait_for_log(name, "solving among 2 nodes")
        for host in hosts:
            host.run("nft", "flush set ip faults unreachable")

        assert commands.wait_for_exit("coordinator") == 0
        rules = "".join(host.run("nft", "list ruleset") for host in hosts)
    dropped = sum(map(int, re.findall(r"counter packets (\d+)", rules)))
    print(f"{dropped} packets were dropped at random")
    assert dropped > 0
    assert_pooled_solution(sparsemesh.load(tmp_path / "result"), **PROBLEM)
