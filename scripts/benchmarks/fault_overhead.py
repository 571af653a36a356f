"""The overhead of fault handling when nothing fails: time per round with and without it."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterable
from unittest.mock import patch

import msgpack
import zmq
from common import FIRST_SEED, print_table, reduce_count

import sparsemesh
from sparsemesh.node.mesh import Mesh
from sparsemesh.protocol.frames import pack_frame

ROUNDS, REPEATS = 3000, 9


def send_unchecked(mesh: Mesh, round_number: int, targets: Iterable[int], body: bytes) -> int:
    frame = pack_frame(0, mesh.node, round_number, body)
    for target in targets:
        zmq.backend.Socket.send(mesh.outbound[target], frame)
    return len(frame)


def receive_unchecked(mesh: Mesh, round_number: int, senders: list[int]) -> list:
    bodies_by_round = mesh.protocol.received._early_bodies
    bodies = bodies_by_round.setdefault(round_number, {})
    while len(bodies) < len(senders):
        try:
            _, sender, frame_round, body = msgpack.unpackb(mesh._recv())
        except zmq.Again:
            continue
        bodies_by_round.setdefault(frame_round, {})[sender] = body
    del bodies_by_round[round_number]
    return [bodies[sender] for sender in senders]


def time_run(rounds: int, fault_handling: bool) -> float:
    """`fault_handling` is checksums, resend buffers, locks, timeouts, pings and checkpoints."""
    options = {"method": "linearized-admm", "lam": 0.035, "tol": 0, "max_rounds": rounds}
    with contextlib.ExitStack() as stack:
        if not fault_handling:
            options["checkpoint_every"] = 0
            replacements = {
                "send_body": send_unchecked,
                "receive_bodies": receive_unchecked,
                "send_heartbeats": lambda mesh: None,
            }
            stack.enter_context(patch.multiple(Mesh, **replacements))
            stack.enter_context(
                patch("sparsemesh.protocol.frames._compute_checksum", lambda *_: 1 << 31)
            )
        output_directory = stack.enter_context(tempfile.TemporaryDirectory())
        result = sparsemesh.run(**options, seed=FIRST_SEED, out=output_directory)
    assert (result.status, result.rounds) == ("budget", rounds)
    # The nodes inherit the patches only if they are forked.
    assert fault_handling or not result.upkeep.get("ping_messages")
    return result.seconds


def measure_round_ms(fault_handling: bool) -> float:
    """Subtracting a short run removes the start-up time."""
    rounds = reduce_count(ROUNDS, 300)
    return 1e3 * (time_run(10 + rounds, fault_handling) - time_run(10, fault_handling)) / rounds


def main() -> None:
    timings = [
        [measure_round_ms(enabled) for enabled in (True, False)]
        for _ in range(reduce_count(REPEATS))
    ]
    enabled_ms, disabled_ms = map(statistics.median, zip(*timings, strict=True))
    print_table(
        ["A round of 20 nodes, ms", "Without fault handling", "Added"],
        [[enabled_ms, disabled_ms, f"{enabled_ms / disabled_ms - 1:.0%}"]],
    )
