"""Start-up and per-round time against a bare pyzmq loop, from 20 to 1,000 processes."""

from collections.abc import Iterator

from common import FIRST_SEED, format_ratio, print_table, reduce_count, select_cases
from process_harness import ProcessHarness, create_harness
from relay import find_free_ports

# Node count, topology, transport, timed rounds, and repeats.
CONFIGURATIONS = [
    (20, "erdos-renyi", "ipc", 1500, 3),
    (20, "erdos-renyi", "tcp", 1500, 3),
    (20, "ring", "ipc", 1500, 3),
    (200, "regular", "ipc", 100, 1),
    (1000, "regular", "ipc", 50, 1),
]
SETUP_ROUNDS = 20  # sufficient for the set-up aggregation on each of these graphs


def measure_row(harness: ProcessHarness, transport: str, rounds: int, repeats: int) -> list:
    node_count, build_command = len(harness.problem.shards), harness.build_sparsemesh_command
    harness.baseline_config["ports"] = find_free_ports(node_count) if transport == "tcp" else None
    fixed_rounds = ("--transport", transport, "--tol", 0, "--max-rounds")
    linearized = ("--method", "linearized-admm", *fixed_rounds)
    commands = {
        "startup": build_command(*fixed_rounds, 2),
        "baseline_startup": harness.build_baseline_command("pyzmq", rounds=1),
        "short": build_command(*linearized, SETUP_ROUNDS + 1),
        "long": build_command(*linearized, SETUP_ROUNDS + 1 + rounds),
        "baseline_long": harness.build_baseline_command("pyzmq", rounds=1 + rounds),
        "converged": build_command("--transport", transport),
    }
    timings = harness.time_commands(list(commands.values()), repeats)
    seconds = dict(zip(commands, timings, strict=True))
    round_ms = 1e3 * (seconds["long"] - seconds["short"]) / rounds
    baseline_round_ms = 1e3 * (seconds["baseline_long"] - seconds["baseline_startup"]) / rounds
    return [
        seconds["startup"],
        format_ratio(seconds["startup"] / seconds["baseline_startup"]),
        round_ms,
        format_ratio(round_ms / baseline_round_ms),
        f"{seconds['converged']:.2f} s, {harness.load_verified_result().rounds} rounds",
        harness.measure_node_memory(build_command(*fixed_rounds, rounds // 2)),
        harness.measure_node_memory(commands["baseline_long"]),
    ]


def iter_rows() -> Iterator[list]:
    for node_count, topology, transport, rounds, repeats in select_cases(CONFIGURATIONS, 1):
        options = {"nodes": node_count, "topology": topology, "lam": 0.035, "seed": FIRST_SEED}
        with create_harness(**options) as harness:
            cells = measure_row(
                harness, transport, reduce_count(rounds, 300), reduce_count(repeats)
            )
            yield [f"{node_count:,}, {topology}, {transport}", *cells]


def main() -> None:
    time_columns = ["Start, s", "÷ bare", "Round, ms", "÷ bare", "`admm` to convergence"]
    print_table(["Processes", *time_columns, "PSS, MB", "Bare, MB"], iter_rows())
