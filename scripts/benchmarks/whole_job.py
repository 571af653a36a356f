"""Wall time of a whole fixed-λ command, against hand-written implementations of the job."""

import numpy as np
from common import FIRST_SEED, STANDARD_PROBLEM, format_ratio, print_table, reduce_count
from process_harness import ProcessHarness, create_harness

BASELINE_TITLES = {
    "disropt": "DISROPT, numpy step",
    "mpi4py": "mpi4py by hand",
    "pyzmq": "Bare pyzmq",
}


def print_comparison(
    title: str, harness: ProcessHarness, baselines: list[str], repeats: int, memory_rounds: int
) -> None:
    """`memory_rounds` is the length of the runs that measure memory."""
    commands = [harness.build_sparsemesh_command(), *map(harness.build_baseline_command, baselines)]
    for arguments in commands[1:]:
        harness.time_command(arguments)
        harness.verify_baseline_result()
    seconds = harness.time_commands(commands, repeats)
    rounds = [
        harness.load_verified_result().rounds,
        *[harness.baseline_config["rounds"]] * len(baselines),
    ]
    memory_commands = [harness.build_sparsemesh_command("--tol", 0, "--max-rounds", memory_rounds)]
    memory_commands += [
        harness.build_baseline_command(name, rounds=memory_rounds) for name in baselines
    ]
    names = ["**sparsemesh**", *map(BASELINE_TITLES.get, baselines)]
    rows = [
        [
            name,
            round_count,
            elapsed,
            format_ratio(elapsed / seconds[0]),
            harness.measure_node_memory(arguments),
        ]
        for name, round_count, elapsed, arguments in zip(
            names, rounds, seconds, memory_commands, strict=True
        )
    ]
    print_table([title, "Rounds", "Seconds", "÷ ours", "PSS per node, MB"], rows)


def main() -> None:
    nodes = reduce_count(20, 5)
    with create_harness(**STANDARD_PROBLEM, nodes=nodes, seed=FIRST_SEED) as harness:
        harness.tune_baselines(np.geomspace(0.03, 3, 13), (0.55, 0.65, 0.8, 1.01))
        print_comparison(
            f"{nodes} nodes, 100 features",
            harness,
            list(BASELINE_TITLES),
            repeats=reduce_count(5),
            memory_rounds=reduce_count(400, 200),
        )
    nodes, features = reduce_count(50, 5), reduce_count(2000, 400)
    with create_harness(
        **STANDARD_PROBLEM, nodes=nodes, features=features, seed=FIRST_SEED
    ) as harness:
        harness.tune_baselines((0.2, 0.1, 0.4), (0.55, 0.8))
        print_comparison(
            f"{nodes} nodes, {features:,} features",
            harness,
            ["mpi4py"],
            repeats=reduce_count(2),
            memory_rounds=30,
        )
