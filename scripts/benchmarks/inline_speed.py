"""Time to 1e-4 in one process, from shards in memory, against tvopt's best tuned method."""

from collections.abc import Iterator

import numpy as np
from common import (
    STANDARD_PROBLEM,
    BenchmarkProblem,
    compute_geometric_mean_ratio,
    format_ratio,
    get_seeds,
    measure_min_seconds,
    print_table,
    reduce_count,
    select_cases,
)
from sklearn.linear_model import Lasso
from support import stack_shards
from tvopt_adapter import run_tvopt

import sparsemesh

# The options, tvopt's candidate step sizes, and the number of seeds.
PROBLEMS = {
    "20, erdos-renyi": ({}, np.geomspace(0.7, 0.03, 19), 10),
    "20, ring": ({"topology": "ring"}, np.geomspace(0.7, 0.03, 19), 5),
    "1,000, erdos-renyi at 0.01": (
        {"nodes": 1000, "edge_prob": 0.01},
        np.geomspace(0.3, 0.1, 5),
        2,
    ),
}


def measure_milliseconds(problem: BenchmarkProblem, steps: np.ndarray) -> np.ndarray:
    """The minimum time of tvopt, `admm`, `tree` and scikit-learn, over interleaved runs."""
    best, adjacency = problem.tune_tvopt(steps), problem.adjacency
    options, (X, y) = problem.run_options, stack_shards(problem.shards)
    problem.verify_result(sparsemesh.run(**options))
    solvers = (
        lambda: run_tvopt(
            best.method, problem.shards, adjacency, problem.lam, best.step, best.iterations
        ),
        lambda: sparsemesh.run(**options),
        lambda: sparsemesh.run(**options, method="tree"),
        lambda: Lasso(problem.lam, fit_intercept=False, tol=1e-6).fit(X, y),
    )
    repeats = reduce_count(15, 3) if len(adjacency) < 100 else 2
    return 1e3 * np.min(
        [[measure_min_seconds(solver, 2) for solver in solvers] for _ in range(repeats)], axis=0
    )


def iter_rows() -> Iterator[list]:
    for name, (options, steps, seed_count) in select_cases(PROBLEMS.items(), 1):
        seeds = get_seeds(seed_count)
        problems = (BenchmarkProblem(**STANDARD_PROBLEM | options, seed=seed) for seed in seeds)
        tvopt_ms, admm_ms, tree_ms, pooled_ms = np.array(
            [measure_milliseconds(problem, steps) for problem in problems]
        ).T
        speedups = [
            format_ratio(compute_geometric_mean_ratio(zip(tvopt_ms, method_ms, strict=True)))
            for method_ms in (admm_ms, tree_ms)
        ]
        min_speedup = format_ratio(min(tvopt_ms / admm_ms))
        means = (
            tvopt_ms.mean(),
            admm_ms.mean(),
            speedups[0],
            min_speedup,
            tree_ms.mean(),
            speedups[1],
            pooled_ms.mean(),
        )
        yield [name, len(seeds), *means]


def main() -> None:
    columns = ["`admm`, ms", "Faster by", "On the worst seed", "`tree`, ms", "Faster by"]
    print_table(
        ["Nodes", "Seeds", "tvopt, ms", *columns, "scikit-learn on pooled rows, ms"], iter_rows()
    )
