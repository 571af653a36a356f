"""Problems, timers and table formatting that several benchmarks use."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from selection_problems import run_inline
from support import compute_distance, fit_reference_lasso, stack_shards
from tvopt import distributed_solvers
from tvopt_adapter import build_tvopt_problem

import sparsemesh
from sparsemesh.experiments.compare.convergence import ConvergenceMeter, ConvergenceSample
from sparsemesh.experiments.compare.reference import ReferenceSolution
from sparsemesh.experiments.compare.tuning import tune_method
from sparsemesh.results.findings import format_cell
from sparsemesh.runtime.inline import load_shards
from sparsemesh.runtime.prepare import prepare_run

ACCURACY = 1e-4
# The problem on which the baselines are compared.
STANDARD_PROBLEM = {"rows": 200, "correlation": 0.3, "lam": 0.03}
TVOPT_METHODS = ("prox_ed", "nids", "pg_extra")
# The defaults were tuned on seeds below FIRST_SEED.
FIRST_SEED = 10_000
is_quick = False  # set by --quick


def get_seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)[: 2 if is_quick else None]


def select_cases(cases: Iterable[Any], quick_count: int) -> list[Any]:
    """All `cases`, or under --quick the first few."""
    return list(cases)[: quick_count if is_quick else None]


def reduce_count(count: int, quick_count: int = 1) -> int:
    return quick_count if is_quick else count


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for row in chain([columns, ["---"] * len(columns)], rows):
        print("| " + " | ".join(map(format_cell, row)) + " |", flush=True)
    print()


def format_ratio(value: float) -> str:
    return f"{value:.0f}×" if value >= 20 else f"{value:.1f}×" if value >= 2 else f"{value:.2f}×"


def format_mean(values: Sequence[float]) -> str:
    """The mean and its standard error."""
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / math.sqrt(len(values)):.3f}"


def format_iterates_share(results: Iterable[sparsemesh.Result]) -> str:
    return f"{statistics.fmean(result.solved_by == 'iterates' for result in results):.0%}"


def run_seeds(seed_count: int, **options: Any) -> list[sparsemesh.Result]:
    """An inline run for each seed. Raises if one does not converge, as its cost would mislead."""
    results = [run_inline(seed=seed, **options) for seed in get_seeds(seed_count)]
    for result in results:
        seed = result.settings["seed"]
        assert result.status == "converged", f"{options} ended as {result.status} on seed {seed}"
    return results


def compute_mean_cost(results: Iterable[sparsemesh.Result]) -> list[float]:
    """The mean rounds and megabytes."""
    return np.mean([(result.rounds, result.bytes / 1e6) for result in results], axis=0).tolist()


def format_costs(results: Sequence[sparsemesh.Result]) -> list[str]:
    """The mean rounds and megabytes, each with its maximum in parentheses."""
    rounds, megabytes = np.array([(result.rounds, result.bytes / 1e6) for result in results]).T
    return [
        f"{rounds.mean():,.0f} ({rounds.max():,.0f})",
        f"{megabytes.mean():.3g} ({megabytes.max():.3g})",
    ]


def measure_min_seconds(function: Callable[[], object], repeats: int = 5) -> float:
    """The minimum wall time over `repeats` calls; noise can only increase a timing."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return min(times)


def compute_geometric_mean_ratio(pairs: Iterable[tuple[float, float]]) -> float:
    """The geometric mean of baseline / measured, over (baseline, measured) pairs."""
    return statistics.geometric_mean(baseline / measured for baseline, measured in pairs)


class TvoptSetting(NamedTuple):
    iterations: float
    method: str
    step: float


class BenchmarkProblem:
    """A generated problem and graph, with scikit-learn's solution."""

    def __init__(self, **options: Any) -> None:
        self.options = options
        self.plan, sources, _ = prepare_run(options | {"runtime": "inline"})
        self.shards, self.lam = load_shards(self.plan, sources)[0], options["lam"]
        self.solution = fit_reference_lasso(*stack_shards(self.shards), self.lam)[0]
        null_basis = np.zeros((0, len(self.solution)))
        self.reference = ReferenceSolution(
            self.plan.graph.nodes, self.lam, self.solution, null_basis
        )

    @property
    def adjacency(self) -> np.ndarray:
        graph = self.plan.graph
        matrix = np.zeros((graph.node_count, graph.node_count))
        matrix[graph.source, graph.target] = 1
        return matrix

    @property
    def run_options(self) -> dict[str, Any]:
        """The problem as a user's own data, on which every method starts with the same sum."""
        return {
            "data": self.shards,
            "topology": nx.from_numpy_array(self.adjacency),
            "lam": self.lam,
            "intercept": False,
            "standardize": False,
            "runtime": "inline",
        }

    def verify_result(self, result: sparsemesh.Result) -> None:
        """A timed run must be within ACCURACY by its own iterates, not by the exact step."""
        assert result.solved_by == "iterates", f"{self.options} was solved by {result.solved_by}"
        assert compute_distance(result.coef, self.solution) <= ACCURACY

    def measure_cost(self, **overrides: Any) -> ConvergenceSample:
        """sparsemesh's cost until every node is within ACCURACY, set-up included."""
        plan = prepare_run(self.run_options | overrides).plan
        history = ConvergenceMeter(self.reference, ACCURACY).measure_inline(plan, self.shards)
        sample = history.find_settled_sample(ACCURACY)
        assert sample, f"{overrides} did not reach {ACCURACY} on {self.options}"
        return sample

    def tune_rounds(self, method: str) -> float:
        """The rounds at the setting that `compare --tune` chooses; infinite beyond 400."""
        options = self.run_options | {"method": method, "max_rounds": 400}
        options |= tune_method(prepare_run(options).plan, self.shards, self.reference, ACCURACY)
        meter = ConvergenceMeter(self.reference, ACCURACY)
        history = meter.measure_inline(prepare_run(options).plan, self.shards)
        return getattr(history.find_settled_sample(ACCURACY), "rounds", math.inf)

    def tune_tvopt(self, steps: Iterable[float], max_iterations: int = 1500) -> TvoptSetting:
        """The method and step size with which tvopt reaches ACCURACY soonest."""
        problem = build_tvopt_problem(self.shards, self.adjacency, self.lam)
        best = TvoptSetting(math.inf, "", 0)
        for step in steps:
            for method in TVOPT_METHODS:
                iterations = self._count_tvopt_iterations(
                    problem, method, step, min(best.iterations, max_iterations)
                )
                best = min(best, TvoptSetting(iterations, method, step))
        return best

    def _count_tvopt_iterations(
        self, problem: dict, method: str, step: float, max_iterations: float
    ) -> float:
        """tvopt has no callback, so a wrapper of its prox measures each iterate."""
        penalty, solution, distances = problem["g"], self.solution, []

        class ObservedPenalty:
            def proximal(self, *arguments: Any, **keywords: Any) -> np.ndarray:
                iterate = penalty.proximal(*arguments, **keywords)
                distances.append(compute_distance(iterate[:, 0].T, solution))
                if not ACCURACY < distances[-1] < 1e3:
                    raise StopIteration
                return iterate

        try:
            getattr(distributed_solvers, method)(
                problem | {"g": ObservedPenalty()}, step, num_iter=max_iterations
            )
        except StopIteration:
            return len(distances) if distances[-1] <= ACCURACY else math.inf
        return math.inf
