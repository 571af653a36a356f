"""Rounds of the default job under churn, loss and the loss of a node, against a quiet network."""

from collections.abc import Callable
from typing import Any

import numpy as np
from common import (
    FIRST_SEED,
    format_iterates_share,
    format_ratio,
    get_seeds,
    print_table,
    reduce_count,
    select_cases,
)
from selection_problems import run_inline
from support import compute_distance, list_overlapping_crashes

from sparsemesh.protocol.inline_transport import create_inline_network
from sparsemesh.runtime.block_plan import build_link_table
from sparsemesh.runtime.prepare import prepare_run

Faults = Callable[[int, int], dict[str, Any]]  # of the node count and the seed
LOSSES: dict[str, Faults] = {
    "1% loss": lambda *_: {"loss": 0.01},
    "10% loss": lambda *_: {"loss": 0.1},
}
CRASHES: dict[str, Faults] = {
    "A crash every third round, for 4": lambda *x: {"crash": list_overlapping_crashes(*x)}
}
# The node count, the number of seeds, and the faults by name.
CASES = [
    (20, 20, LOSSES),
    (5000, 1, LOSSES),
    (50, 20, CRASHES),
    (1000, 3, CRASHES),
    (10_000, 1, {"`--churn 0.001:5`": lambda *_: {"churn": "0.001:5"}}),
]


def measure_faults(node_count: int, seed_count: int, faults: dict[str, Faults]) -> list[list[Any]]:
    options: dict[str, Any] = {"nodes": node_count}
    options |= {"topology": "regular", "degree": 6} if node_count > 50 else {}
    quiet, rows = [run_inline(seed=seed, **options) for seed in get_seeds(seed_count)], []
    for name, get_options in faults.items():
        results = [
            run_inline(seed=seed, **options, **get_options(node_count, seed))
            for seed in get_seeds(seed_count)
        ]
        assert all(result.status == "converged" for result in results)
        before, after = (
            np.mean([(x.rounds, x.bytes) for x in y], axis=0) for y in (quiet, results)
        )
        pairs = zip(results, quiet, strict=True)
        distance = max(compute_distance(result.coef, other.consensus) for result, other in pairs)
        ratios = map(format_ratio, after / before)
        cells = round(before[0]), round(after[0]), *ratios, f"{distance:.0e}"
        rows.append([name, node_count, len(quiet), *cells, format_iterates_share(results)])
    return rows


def list_successive_roots(count: int) -> list[str]:
    """The launcher's root, and then the one that the nodes elect each time that it is lost."""
    plan = prepare_run({"seed": FIRST_SEED, "runtime": "inline"}).plan
    graph, depth, roots = plan.graph, plan.graph.tree.depth, []
    for _ in range(count):
        roots.append(plan.ids[graph.nodes[root := depth.argmin()]])
        components = graph.find_components((graph.source != root) & (graph.target != root))
        graph = max(components, key=lambda component: component.node_count)
        depth = create_inline_network(build_link_table(graph, None)).links.constants.depth
    return roots


def measure_permanent_losses() -> list[list[Any]]:
    quiet, rounds = run_inline(seed=FIRST_SEED), []
    for node in select_cases(quiet.node, 2):
        crashes = (f"{node}@{round}" for round in range(1, quiet.rounds, 3))
        rounds += [run_inline(seed=FIRST_SEED, crash=crash).rounds for crash in crashes]
    roots = list_successive_roots(3)
    crashes = [f"{root}@{20 * (index + 1)}" for index, root in enumerate(roots)]
    repeated = [run_inline(seed=FIRST_SEED, crash=crashes).rounds]
    cases = {"Each node, at every third round": rounds, "The root, at 20, 40 and 60": repeated}
    return [
        [
            name,
            len(each),
            quiet.rounds,
            *(format_ratio(f(each) / quiet.rounds) for f in (np.mean, max)),
        ]
        for name, each in cases.items()
    ]


def main() -> None:
    columns = ["Faults", "Nodes", "Seeds", "Quiet rounds", "Rounds", "Ratio", "Ratio of bytes"]
    rows = (
        row
        for case in CASES
        if case[0] <= reduce_count(10_000, 50)
        for row in measure_faults(*case)
    )
    print_table([*columns, "Distance from the quiet answer", "By iterates"], rows)
    columns = ["Lost for good, of 20 nodes", "Runs", "Quiet rounds", "Mean ratio", "Worst"]
    print_table(columns, measure_permanent_losses())
