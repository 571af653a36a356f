import contextlib
import shutil
import signal

import numpy as np
import pytest
import zmq
from capture import start_capture
from cluster_support import (
    PAUSING_METHOD,
    SPARSEMESH,
    assert_pooled_solution,
    find_free_port,
    format_flags,
)

import sparsemesh
from sparsemesh.node.keyring import (
    COORDINATOR,
    SECRET_KEY_FILE,
    Keyring,
    format_party_name,
    make_keys,
)
from sparsemesh.node.security import KeyPair
from sparsemesh.protocol.frames import pack_frame

PROBLEM = {"nodes": 3, "topology": "line", "lam": 0.05}


def test_unknown_and_mismatched_keys_are_refused_while_the_run_finishes(commands, tmp_path):
    keys = tmp_path / "keys"
    public_keys = make_keys(keys, [COORDINATOR, *map(format_party_name, "012")])
    coordinator, *addresses = (f"127.0.0.1:{find_free_port()}" for _ in range(4))
    options = [
        *format_flags(PROBLEM),
        f"--method={PAUSING_METHOD}",
        "--keys=keys",
        f"--bind={coordinator}",
        "--out=result",
    ]
    commands.start_process(COORDINATOR, *SPARSEMESH, "coordinator", *options)
    node = [*SPARSEMESH, "node", f"--coordinator={coordinator}", f"--method={PAUSING_METHOD}"]
    for name, address in zip("012", addresses, strict=True):
        commands.start_process(name, *node, f"--id={name}", "--keys=keys", f"--bind={address}")
    commands.wait_for_log("0", "paused")

    unknown = KeyPair.generate_random()
    key_pairs = {
        name: Keyring.from_directory(keys, format_party_name(name)).key_pair for name in "012"
    }
    for name, key_pair in {"unknown": unknown, "mismatched": key_pairs["2"]}.items():
        shutil.copytree(keys / "node-1", tmp_path / name / "node-1")
        (tmp_path / name / "node-1" / SECRET_KEY_FILE).write_text(key_pair.secret)
        commands.start_process(name, *node, "--id=1", f"--keys={name}")
    commands.wait_for_log(COORDINATOR, "refused an unknown key from 127.0.0.1")
    commands.wait_for_log(COORDINATOR, "refused node 2 claiming to be node 1")

    def send_frame(key_pair, target, sender, expected_log):
        with zmq.Context() as context, context.socket(zmq.PUSH) as link:
            link.linger = 0
            key_pair.configure_client(link, public_keys[format_party_name(target)])
            link.connect(f"tcp://{addresses[int(target)]}")
            with contextlib.suppress(zmq.Again):  # the refusal may come first
                link.send(pack_frame(0, sender, 6, b""), zmq.DONTWAIT)
            commands.wait_for_log(target, expected_log)

    send_frame(unknown, "1", sender=0, expected_log="refused an unknown key")
    send_frame(
        key_pairs["2"],
        "1",
        sender=0,
        expected_log="refused a frame .* with a different sender field",
    )
    send_frame(
        key_pairs["0"], "2", sender=0, expected_log="refused an unknown key"
    )  # 0 is no neighbor of 2

    commands.processes["0"].send_signal(signal.SIGUSR1)
    assert commands.wait_for_exit(COORDINATOR) == 0
    result = sparsemesh.load(tmp_path / "result")
    assert_pooled_solution(result, **PROBLEM)
    assert result.upkeep["refused"] >= 5
    assert result.events == []


@pytest.mark.parametrize("secure", [True, False])
def test_a_capture_holds_iterates_only_without_keys(commands, tmp_path, secure):
    make_keys(tmp_path / "keys", [COORDINATOR, *map(format_party_name, "01")])
    keys, streams = "--keys=keys" if secure else "--insecure", []
    coordinator, *ports = (find_free_port() for _ in range(3))
    options = [
        "--nodes=2",
        "--lam=0.05",
        "--trace",
        f"--bind=127.0.0.1:{coordinator}",
        "--out=result",
    ]
    commands.start_process(COORDINATOR, *SPARSEMESH, "coordinator", keys, *options)
    commands.wait_for_log(COORDINATOR, "waiting at")
    with contextlib.ExitStack() as stack:
        coordinator_relay, *relays = (
            stack.enter_context(start_capture(port, streams)) for port in (coordinator, *ports)
        )
        for index, (port, relay) in enumerate(zip(ports, relays, strict=True)):
            addresses = [
                f"--coordinator={coordinator_relay}",
                f"--bind=127.0.0.1:{port}",
                f"--advertise={relay}",
            ]
            commands.start_process(
                f"node-{index}", *SPARSEMESH, "node", keys, f"--id={index}", *addresses
            )
        assert commands.wait_for_exit(COORDINATOR) == 0
    result, capture = sparsemesh.load(tmp_path / "result"), b"".join(streams)
    values = np.unique(result.trace[result.trace != 0])
    found_count = sum(value.tobytes() in capture for value in values)
    print(f"{found_count} of {len(values)} values of iterates are in {len(capture)} captured bytes")
    assert len(capture) > result.bytes > 0
    assert len(values) > 100
    assert found_count == (0 if secure else len(values))
