"""Rounds and bytes of whole jobs: set-up, path, choice of λ, refit and stopping."""

from collections.abc import Iterator

from common import (
    compute_mean_cost,
    format_costs,
    format_iterates_share,
    print_table,
    run_seeds,
    select_cases,
)
from support import compute_pooled_distance

# The options and the number of seeds.
PROBLEMS = {
    "Default": ({}, 200),
    "1,000 features": ({"features": 1000}, 20),
    "100 nodes, edge probability 0.08": ({"nodes": 100, "edge_prob": 0.08}, 20),
    "54 nodes, geometric": ({"nodes": 54, "topology": "geometric"}, 20),
    "200 nodes, ring": ({"nodes": 200, "topology": "ring"}, 10),
}
VARIANT_SEED_COUNT = 20
LASSO_OPTIONS = {"refit": "none"}
VARIANTS = {
    "No options": {},
    "`--polish`": {"polish": True},
    "`--compress sparse`": {"compress": "sparse"},
    "`--refit none`": LASSO_OPTIONS,
    "`--refit none --polish`": LASSO_OPTIONS | {"polish": True},
    "`--refit none --method tree`": LASSO_OPTIONS | {"method": "tree"},
    "`--refit none --method pooled`": LASSO_OPTIONS | {"method": "pooled"},
    "`--refit none --method linearized-admm`": LASSO_OPTIONS | {"method": "linearized-admm"},
}


def iter_problem_rows() -> Iterator[list]:
    for name, (options, seed_count) in select_cases(PROBLEMS.items(), 4):
        admm, tree, pooled = (
            run_seeds(seed_count, **options, method=method) for method in ("admm", "tree", "pooled")
        )
        costs = list(map(compute_mean_cost, (admm, tree, pooled)))
        yield [
            name,
            len(admm),
            *(f"{rounds:,.0f}; {megabytes:.3g}" for rounds, megabytes in costs),
            f"{costs[0][1] / costs[2][1]:.2f}",
            format_iterates_share(admm),
        ]


def iter_variant_rows() -> Iterator[list]:
    for name, options in VARIANTS.items():
        results, distance = run_seeds(VARIANT_SEED_COUNT, **options), None
        if options.get("refit") == "none":
            distance = f"{max(map(compute_pooled_distance, results)):.0e}"
        yield [name, *format_costs(results), format_iterates_share(results), distance]


def main() -> None:
    columns = ["Seeds", "`admm`", "`tree`", "`pooled`", "Bytes, `admm` ÷ `pooled`", "By iterates"]
    print_table(["Mean rounds; MB", *columns], iter_problem_rows())
    columns = ["Rounds (max)", "MB (max)", "By iterates", "Worst distance from the lasso"]
    print_table([f"Default problem, {VARIANT_SEED_COUNT} seeds", *columns], iter_variant_rows())
