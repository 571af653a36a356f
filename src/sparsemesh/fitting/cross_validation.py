"""Scores values of λ on held-out rows. Every fold's path is solved exactly, in the same sums."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.data.folds import FOLD_COUNT, assign_folds
from sparsemesh.data.scaling import Scaling
from sparsemesh.data.shard import Shard
from sparsemesh.errors import InputError, RunError
from sparsemesh.fitting.path import CrossValidatedPath, PathPoint
from sparsemesh.fitting.path_scoring import MAX_PASSES, is_within_float32
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.solver import JobContext
from sparsemesh.fitting.statistics import GlobalStatistics
from sparsemesh.fitting.tree_solver import create_shared_query
from sparsemesh.solvers.optimality import COLLINEARITY_ERROR, KktResult
from sparsemesh.solvers.working_set import (
    MAX_FULL_GRAM_SIZE,
    Query,
    SufficientStatistics,
    compute_sufficient_statistics,
)

# Once every fold is this near least squares, relative to its residual, smaller λ change nothing.
_LEAST_SQUARES_TOLERANCE = 1e-4
_MIN_UNEXPLAINED_SHARE = (
    1e-3  # below it, a model of over half as many features as rows interpolates
)
_MIN_WORSE_POINTS = 3  # after the best one, before so large a model ends the search


class FoldSums(NamedTuple):
    statistics: list[SufficientStatistics | None]  # None for a fold that is already solved


class FoldQueries(NamedTuple):
    queries: list[Query | None]


class FoldSolutions(NamedTuple):
    beta: Floats  # (λ values, folds, features); perhaps fewer than asked for
    degrees_of_freedom: Floats  # (λ values,) the mean over the folds
    is_last: bool


class ColumnSums(NamedTuple):
    values: Floats  # (folds, features + 2) over training rows: the columns, y and 1


class SquaredErrors(NamedTuple):
    values: Floats  # (λ values,)


def cross_validate(context: JobContext, problem: Problem, path: CrossValidatedPath) -> None:
    """Complete `path`. Up to `MAX_FULL_GRAM_SIZE` features that covers the whole grid."""
    if path.statistics.row_count < 2:
        raise InputError("--lam cv needs at least 2 rows")
    if path.is_complete:  # the response is constant, or orthogonal to every feature
        return
    # A fold's solution need not be zero where the pooled one is, so λmax is scored too.
    folds, path.points = _Folds(context, problem, path.statistics), []
    path.best_solution, path.is_solution_final = None, False
    is_used = np.zeros(problem.width, dtype=bool)
    while not path.is_complete:
        count = len(path.points)
        is_small = problem.width <= MAX_FULL_GRAM_SIZE and problem.allows_columns(problem.width)
        lams = path.grid if is_small else path.get_next_batch(count)
        solutions = folds.solve_batch(lams, _get_max_size(path))
        is_used |= solutions.beta.any(axis=(0, 1))
        errors = folds.compute_errors(solutions.beta)
        path.points += map(PathPoint, lams.tolist(), errors, solutions.degrees_of_freedom.tolist())
        path.is_complete = solutions.is_last or len(path.points) == len(path.grid)
        path.is_complete |= path.points[-1].degrees_of_freedom > _get_max_size(path)
    if not is_small and problem.penalty.allows_subsets:
        problem.set_known_support(np.flatnonzero(is_used))


def _get_max_size(path: CrossValidatedPath) -> float:
    """Return the degrees of freedom past which the search ends."""
    if not path.points:
        return math.inf
    max_size = max(MAX_FULL_GRAM_SIZE, 2 * path.best.degrees_of_freedom)
    is_rising = path.best not in path.points[-_MIN_WORSE_POINTS:]
    return min(max_size, path.statistics.row_count / 2) if is_rising else max_size


class _Folds:
    def __init__(self, context: JobContext, problem: Problem, statistics: GlobalStatistics) -> None:
        self._aggregator, self._problem = context.aggregator, problem
        self._row_count, self._use_float32 = statistics.row_count, is_within_float32(statistics)
        nodes = context.aggregator.network.links.nodes.tolist()
        self._assignments = [
            assign_folds(design.row_count, context.settings.seed, node)
            for design, node in zip(problem.designs, nodes, strict=True)
        ]
        # These keep each fold's checker and working set. Its rows are selected when needed.
        self._folds = [replace(problem, curvature=None) for _ in range(FOLD_COUNT)]
        self._starts = np.zeros((FOLD_COUNT, problem.width))
        self._scalings = [Scaling()] * FOLD_COUNT
        if context.settings.intercept:
            self._scalings = self._sum_means()

    def solve_batch(self, lams: Floats, max_size: float) -> FoldSolutions:
        """The solutions end with the first that has over `max_size` degrees of freedom."""
        self._max_size = max_size
        queries: list[Query | None] = [
            create_shared_query(fold, lams[-1], start)
            for fold, start in zip(self._folds, self._starts, strict=True)
        ]
        for _ in range(MAX_PASSES):
            decision = self._run_pass(queries, lams)
            if isinstance(decision, FoldSolutions):
                self._starts = decision.beta[-1]
                return decision
            queries = decision.queries
        raise RunError(COLLINEARITY_ERROR)

    def compute_errors(self, beta: Floats) -> list[float]:
        def sum_errors(node: int) -> SquaredErrors:
            errors = np.zeros(len(beta))
            for fold in range(FOLD_COUNT):
                test = self._select_rows(node, fold, self._assignments[node] == fold)
                errors += ((test.multiply(beta[:, fold]) - test.y) ** 2).sum(axis=1)
            return SquaredErrors(errors)

        total = self._aggregator.all_reduce("select", sum_errors, lambda x: x, SquaredErrors)
        return (total.values / self._row_count).tolist()

    def _run_pass(self, queries: list[Query | None], lams: Floats) -> FoldSolutions | FoldQueries:
        queries = [x and x._replace(has_float32_gradient=self._use_float32) for x in queries]

        def answer_query(node: int, fold: int, query: Query) -> SufficientStatistics:
            self._problem.check_column_count(len(query.columns))
            training = self._select_rows(node, fold, self._assignments[node] != fold)
            return compute_sufficient_statistics(training, self._problem.loss, query)

        def compute_sums(node: int) -> FoldSums:
            return FoldSums([x and answer_query(node, fold, x) for fold, x in enumerate(queries)])

        def decide_step(sums: FoldSums) -> FoldSolutions | FoldQueries:
            for fold, query, statistics in zip(self._folds, queries, sums.statistics, strict=True):
                if query and statistics:
                    row_count = max(statistics.row_count, 1)
                    fold.checker.add_statistics(query, statistics._replace(row_count=row_count))
            return self._check_folds(lams)

        for fold, query in zip(self._folds, queries, strict=True):
            fold.working_set = query.columns if query else fold.working_set
        return self._aggregator.all_reduce(
            "select",
            compute_sums,
            decide_step,
            FoldSolutions | FoldQueries,
            get_bounds=lambda: ([x and self._problem.bound_answer(x) for x in queries],),
        )

    def _check_folds(self, lams: Floats) -> FoldSolutions | FoldQueries:
        checkers = [fold.checker for fold in self._folds]
        min_mse = sum(checker.compute_min_mse() for checker in checkers)
        by_lam: list[tuple[KktResult, ...]] = []
        degrees, is_last = [], False
        for results in zip(
            *(checker.check_path(lams.tolist()) for checker in checkers), strict=True
        ):
            by_lam.append(results)
            degrees.append(sum(result.degrees_of_freedom for result in results) / FOLD_COUNT)
            mse = sum(result.mse for result in results)
            is_last = mse - min_mse <= _LEAST_SQUARES_TOLERANCE * mse
            is_exact_fit = mse < _MIN_UNEXPLAINED_SHARE * FOLD_COUNT * self._problem.response_power
            is_last = bool(is_last or (is_exact_fit and degrees[-1] > self._row_count / 2))
            if is_last or degrees[-1] > self._max_size:
                break
        beta = np.array([[result.solution for result in results] for results in by_lam])
        is_solved = [all(x.is_proven for x in fold) for fold in zip(*by_lam, strict=True)]
        if self._problem.expects_restarts:
            is_solved = [all(is_solved)] * FOLD_COUNT
        queries = [
            None if is_solved[fold] else checker.create_query(lams[: len(beta)], beta[:, fold])
            for fold, checker in enumerate(checkers)
        ]
        return (
            FoldQueries(queries)
            if any(queries)
            else FoldSolutions(beta, np.array(degrees), is_last)
        )

    def _sum_means(self) -> list[Scaling]:
        """Each fold has its own intercept, which the held-out rows must not inform."""

        def sum_columns(node: int) -> ColumnSums:
            design = self._problem.designs[node]
            is_training = 1.0 * (self._assignments[node] != np.arange(FOLD_COUNT)[:, None])
            sums = design.multiply_transpose(is_training), is_training @ design.y
            return ColumnSums(np.column_stack([*sums, is_training.sum(axis=1)]))

        def get_bounds() -> tuple[Floats]:
            root_count, problem = self._row_count**0.5, self._problem
            return (root_count * np.r_[problem.column_norms, problem.response_norm, root_count],)

        sums = self._aggregator.all_reduce(
            "select", sum_columns, lambda total: total.values, Floats, get_bounds=get_bounds
        )
        means = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
        return [Scaling(mean[:-1], None, float(mean[-1])) for mean in means]

    def _select_rows(self, node: int, fold: int, is_selected: Bools) -> DesignMatrix:
        scaling, design = self._scalings[fold], self._problem.designs[node].select_rows(is_selected)
        if scaling.center is None:
            return design
        if design.shift is not None:
            scaling = scaling._replace(center=design.shift + scaling.center)
        return scaling.transform_shard(Shard(design.X, design.y))
