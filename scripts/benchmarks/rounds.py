"""Rounds and bytes to 1e-4: against the paper's method, and against tuned rivals.

Every method pays for the same set-up sum, and each ratio is between equal graph knowledge.
"""

import statistics
from collections.abc import Iterator

import numpy as np
from common import (
    STANDARD_PROBLEM,
    BenchmarkProblem,
    compute_geometric_mean_ratio,
    format_ratio,
    get_seeds,
    print_table,
    select_cases,
)

import sparsemesh
from sparsemesh.config.graph import FAMILY_OPTIONS
from sparsemesh.experiments.compare.convergence import ConvergenceSample

SEED_COUNT, TVOPT_SEED_COUNT = 5, 3
# The other built-in rivals have diminishing steps, and do not reach the accuracy.
RIVALS = ("linearized-admm", "nids", "pg-extra", "exact-diffusion", "gradient-tracking", "push-sum")
CASES = {
    "Default setting": {"lam": 0.035},
    "200 rows, correlation 0.3": STANDARD_PROBLEM,
    "The same, edge probability 0.15": STANDARD_PROBLEM | {"edge_prob": 0.15},
    "The same, ring": STANDARD_PROBLEM | {"topology": "ring"},
    "The same, correlation 0.8": STANDARD_PROBLEM | {"correlation": 0.8},
    "100 nodes, edge probability 0.08": STANDARD_PROBLEM | {"nodes": 100, "edge_prob": 0.08},
    "6 × 6 grid": STANDARD_PROBLEM | {"nodes": 36, "topology": "grid"},
    "6 nodes, 600 features": {"nodes": 6, "features": 600, "lam": 0.07},
    "62 nodes, 1,500 rows, 200 features": STANDARD_PROBLEM
    | {"nodes": 62, "rows": 1500, "features": 200},
}
VARIANTS = {
    "default": {},
    "neighbors": {"graph_knowledge": "neighbors"},
    "sparse": {"compress": "sparse"},
    "int8": {"compress": "int8"},
}
# For each column, the variant of the paper's method and that of `admm`.
BYTE_RATIOS = {
    "Dense ÷ our default": ("default", "default"),
    "`sparse` ÷ our default": ("sparse", "default"),
    "Both `sparse`": ("sparse", "sparse"),
    "Both `int8`": ("int8", "int8"),
}

# By variant, a sample for each problem.
Samples = dict[str, list[ConvergenceSample]]


def measure_variants(problems: list[BenchmarkProblem], method: str) -> Samples:
    return {
        name: [problem.measure_cost(method=method, **options) for problem in problems]
        for name, options in VARIANTS.items()
    }


def compare_with_paper() -> None:
    round_rows, byte_rows = [], []
    all_paper, all_admm = ({name: [] for name in VARIANTS} for _ in range(2))
    for name, options in select_cases(CASES.items(), 2):
        problems = [BenchmarkProblem(**options, seed=seed) for seed in get_seeds(SEED_COUNT)]
        paper, admm = (measure_variants(problems, each) for each in ("linearized-admm", "admm"))
        for variant in VARIANTS:
            all_paper[variant] += paper[variant]
            all_admm[variant] += admm[variant]
        rounds = [np.mean([sample.rounds for sample in each["default"]]) for each in (paper, admm)]
        round_rows.append([name, *rounds, *format_round_ratios(paper, admm)])
        byte_rows.append([name, *format_byte_ratios(paper, admm)])
    round_rows.append(["**All cases**", "", "", *format_round_ratios(all_paper, all_admm)])
    byte_rows.append(["**All cases**", *format_byte_ratios(all_paper, all_admm)])
    ratio_columns = ["Fewer rounds", "On the worst seed", "Both with `neighbors`"]
    print_table(["Rounds", "`linearized-admm`", "`admm`", *ratio_columns], round_rows)
    print_table(["Bytes, `linearized-admm` ÷ `admm`", *BYTE_RATIOS], byte_rows)


def format_round_ratios(paper: Samples, admm: Samples) -> list[str]:
    default, neighbors = (
        [(a.rounds, b.rounds) for a, b in zip(paper[variant], admm[variant], strict=True)]
        for variant in ("default", "neighbors")
    )
    return [
        format_ratio(compute_geometric_mean_ratio(default)),
        format_ratio(min(a / b for a, b in default)),
        format_ratio(compute_geometric_mean_ratio(neighbors)),
    ]


def format_byte_ratios(paper: Samples, admm: Samples) -> list[str]:
    pairs_by_column = (
        [(a.bytes, b.bytes) for a, b in zip(paper[paper_variant], admm[variant], strict=True)]
        for paper_variant, variant in BYTE_RATIOS.values()
    )
    return [format_ratio(compute_geometric_mean_ratio(pairs)) for pairs in pairs_by_column]


def iter_tuned_rows() -> Iterator[list]:
    """tvopt is charged our set-up rounds. Tuning costs a rival nothing."""
    all_counts = []
    for family in select_cases(FAMILY_OPTIONS, 1):
        counts, winners = [], []
        for seed in get_seeds(TVOPT_SEED_COUNT):
            problem = BenchmarkProblem(**STANDARD_PROBLEM, topology=family, seed=seed)
            setup_rounds = sparsemesh.run(**problem.run_options).phases["setup"]["rounds"]
            best = problem.tune_tvopt(np.geomspace(0.7, 0.03, 19))
            tvopt_rounds = best.iterations - (best.method == "nids")  # its first step sends nothing
            rival_rounds, winner = min(
                (problem.tune_rounds(name), name) for name in select_cases(RIVALS, 4)
            )
            own_rounds = [problem.measure_cost(method=name).rounds for name in ("admm", "tree")]
            counts.append([setup_rounds, setup_rounds + tvopt_rounds, rival_rounds, *own_rounds])
            winners.append(f"`{winner}`")
        all_counts += counts
        winner = statistics.mode(winners)
        yield [family, *np.mean(counts, axis=0), winner, *format_rival_ratios(counts)]
    yield ["**All graphs**", *[""] * 6, *format_rival_ratios(all_counts)]


def compare_with_tuned_rivals() -> None:
    columns = ["Set-up, in each", "tvopt's best", "Our best rival", "`admm`", "`tree`"]
    ratios = ["tvopt ÷ `admm`", "The better ÷ `admm`"]
    print_table(["Graph", *columns, "That rival", *ratios], iter_tuned_rows())


def format_rival_ratios(counts: list[list[float]]) -> list[str]:
    pairs = [(x[1], x[3]) for x in counts], [(min(x[1:3]), x[3]) for x in counts]
    return [format_ratio(compute_geometric_mean_ratio(each)) for each in pairs]


def main() -> None:
    compare_with_paper()
    compare_with_tuned_rivals()
