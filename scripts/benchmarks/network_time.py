"""The virtual clock against the wall time of real processes behind relays that delay by 20 ms."""

import tempfile
from pathlib import Path

from common import FIRST_SEED, print_table, select_cases
from relay import run_through_relays

import sparsemesh

CASES = ({}, {"topology": "ring", "lam": 0.04}, {"method": "linearized-admm", "lam": 0.04})


def main() -> None:
    rows = []
    for options in select_cases(CASES, 1):
        arguments = [
            str(argument) for name, value in options.items() for argument in (f"--{name}", value)
        ]
        with tempfile.TemporaryDirectory() as directory:
            result, relays = run_through_relays(
                8,
                [*arguments, "--seed", FIRST_SEED, "--patience", 600],
                Path(directory),
                delay=0.02,
            )
        wall_seconds = max(relay.last_delivery_time for relay in relays) - min(
            relay.first_receive_time for relay in relays
        )
        virtual_seconds = sparsemesh.run(
            nodes=8, latency="20ms", runtime="inline", seed=FIRST_SEED, **options
        ).network_seconds
        name = f"`{' '.join(arguments)}`" if arguments else "Default"
        rows.append(
            [
                name,
                result.rounds,
                virtual_seconds,
                wall_seconds,
                f"{virtual_seconds / wall_seconds - 1:+.0%}",
            ]
        )
    print_table(["8 nodes", "Rounds", "Network time, s", "Wall time, s", "Difference"], rows)
