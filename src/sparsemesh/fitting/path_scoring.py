"""Scores the path's values of λ from the sums of an optimality check.

BIC counts non-zeros, so it needs each value's exact support. One check proves those of all values
whose supports lie in its working set.
"""

import math
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.errors import RunError
from sparsemesh.fitting.path import PathPoint, RegularizationPath
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.statistics import GlobalStatistics
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.solvers.collinear import is_well_conditioned
from sparsemesh.solvers.gram_sketch import (
    GramSketch,
    choose_sketch_step,
    compute_sketch,
    unpack_sketch,
)
from sparsemesh.solvers.optimality import ALWAYS_FULL_SIZE, COLLINEARITY_ERROR, KktResult
from sparsemesh.solvers.working_set import Query, SufficientStatistics

MAX_PASSES = 60
# Mean squares within this many decades of 1 keep sums of gradients inside float32's range.
_MAX_FLOAT32_DECADES = 20
# Below this eigenvalue of the correlation matrix, the Hessian is summed again in float64.
_MIN_FLOAT32_EIGENVALUE = 1e-3
# Above this one, screening the refit by marginal gradients lost no accuracy on generated problems.
_MIN_UNCORRELATED_EIGENVALUE = 0.25


class PathSums(NamedTuple):
    statistics: SufficientStatistics
    sketch: GramSketch | None


class PathUpdate(NamedTuple):
    points: list[PathPoint]
    is_complete: bool
    is_truncated: bool
    has_correlated_features: bool
    best_solution: Floats | None  # if the best point is among `points`
    query: Query | None  # if the batch is unfinished


class PathScorer:
    def __init__(
        self,
        aggregator: Aggregator,
        problem: Problem,
        path: RegularizationPath,
        phase: str,
        is_exact: bool,
    ) -> None:
        """If `is_exact`, the best solution may be the job's answer, so it needs full precision."""
        self._aggregator, self._problem, self._path, self._phase = aggregator, problem, path, phase
        statistics, node_count = path.statistics, aggregator.network.links.constants.node_count
        self._squares = statistics.row_count * statistics.curvature
        self._sketch_step = choose_sketch_step(node_count, problem.width)
        self._is_sketch_due = path.uses_sketch and problem.allows_columns(problem.width)
        self._use_float32 = is_within_float32(statistics)
        self._is_exact = is_exact
        self._is_hessian_coarse = (
            self._use_float32 and not is_exact and problem.width > ALWAYS_FULL_SIZE
        )

    def score_remaining(self, query: Query) -> None:
        """Complete the path from sums alone."""
        self._score_until(query, 0.0)

    def score_batch(self, query: Query) -> None:
        """Extend the path past the query's last λ, or, if `is_exact`, until it is complete."""
        self._score_until(query, 0.0 if self._is_exact else float(query.lams[-1]))

    def _score_until(self, query: Query, min_lam: float) -> None:
        path, pass_count = self._path, 0
        while pass_count < MAX_PASSES:
            update = self._run_pass(query, min_lam)
            path.points += update.points
            path.is_complete, path.is_truncated = update.is_complete, update.is_truncated
            path.has_correlated_features = update.has_correlated_features
            if update.best_solution is not None:
                path.best_solution, path.is_solution_final = update.best_solution, self._is_exact
            if update.query is None:
                return
            self._is_hessian_coarse &= update.query.known_count > 0
            query, pass_count = update.query, 0 if update.points else pass_count + 1
        raise RunError(COLLINEARITY_ERROR)

    def discard_coarse_sums(self) -> None:
        """Later checks must not reuse a Hessian that was summed in float32."""
        if self._is_hessian_coarse:
            self._problem.clear_working_set()

    def _run_pass(self, query: Query, min_lam: float) -> PathUpdate:
        query = query._replace(
            has_float32_gradient=self._use_float32, has_float32_hessian=self._is_hessian_coarse
        )
        problem = self._problem
        has_sketch = self._is_sketch_due and len(query.columns) < problem.width
        self._is_sketch_due, problem.working_set = False, query.columns

        def compute_sums(node: int) -> PathSums:
            arguments = problem.designs[node], self._squares, self._sketch_step
            sketch = compute_sketch(*arguments) if has_sketch else None
            return PathSums(problem.answer_query(node, query), sketch)

        def create_update(sums: PathSums) -> PathUpdate:
            problem.checker.add_statistics(query, sums.statistics)
            if sums.sketch:
                bound = unpack_sketch(sums.sketch, problem.width, self._sketch_step)
                problem.checker.state.correlations = bound
            gram = problem.checker.state.gram
            if query.has_float32_hessian and not is_well_conditioned(gram, _MIN_FLOAT32_EIGENVALUE):
                return PathUpdate([], False, False, True, None, query._replace(known_count=0))
            return self._walk_grid(min_lam)

        def get_bounds() -> tuple[object, ...]:
            return problem.bound_answer(query), (math.ceil(2 / self._sketch_step), None, None)

        return self._aggregator.all_reduce(
            self._phase, compute_sums, create_update, PathUpdate, get_bounds=get_bounds
        )

    def _walk_grid(self, min_lam: float) -> PathUpdate:
        """Score successive values until one is unproven, or the rest are shown to lose."""
        path, checker = self._path, self._problem.checker
        points, best, best_solution = list[PathPoint](), path.best, None
        min_mse, query = checker.compute_min_mse(), None
        is_complete, is_truncated = True, False
        results = checker.check_path(path.grid[len(path.points) :].tolist())
        for result in results:
            if path.is_bounded(path.compute_criterion(best), result.degrees_of_freedom, min_mse):
                break
            is_truncated = path.exceeds_size_limit(best, size := result.degrees_of_freedom)
            # Half of a limited working set is room for the features that may enter next.
            if is_truncated := is_truncated or not self._problem.allows_columns(2 * size):
                break
            if not result.is_proven:
                if not (is_complete := self._are_excluded(chain([result], results), best, min_mse)):
                    query = self._create_query(len(path.points) + len(points), min_lam)
                break
            points.append(point := to_path_point(result))
            if path.compute_criterion(point) < path.compute_criterion(best):
                best, best_solution = point, result.solution
        is_correlated = not is_well_conditioned(checker.state.gram, _MIN_UNCORRELATED_EIGENVALUE)
        return PathUpdate(
            points,
            is_complete,
            is_truncated,
            is_correlated,
            best_solution,
            query,
        )

    def _are_excluded(self, results: Iterable[KktResult], best: PathPoint, min_mse: float) -> bool:
        """Whether the remaining values lose even at the best case that their error bounds allow."""
        path, best_bic = self._path, self._path.compute_criterion(best)
        for result in results:
            if path.is_bounded(best_bic, result.degrees_of_freedom, min_mse):
                return True
            max_gain = 2 * result.max_score_error * math.sqrt(max(result.mse - min_mse, 1e-300))
            mse = max(result.mse - max_gain, min_mse)
            if not path.is_bounded(best_bic, result.degrees_of_freedom, mse):
                return False
        return True

    def _create_query(self, scored_count: int, min_lam: float) -> Query | None:
        """Ask about the working set's solutions at the rest of the batch, if there is any."""
        checker, grid = self._problem.checker, self._path.grid[scored_count:]
        lams = grid[grid >= min_lam] if min_lam else self._path.get_next_batch(scored_count)
        if not lams.size:
            return None
        if not checker.state.columns.size:
            lams = lams[-1:]  # every point would be zero
        points = np.array([result.solution for result in checker.check_path(lams.tolist())])
        return checker.create_query(lams, points)


def is_within_float32(statistics: GlobalStatistics) -> bool:
    scales = np.append(statistics.curvature[statistics.curvature > 0], statistics.null_mse or 1)
    return bool(np.abs(np.log10(scales)).max() < _MAX_FLOAT32_DECADES)


def to_path_point(result: KktResult) -> PathPoint:
    return PathPoint(
        result.lam, result.mse, result.degrees_of_freedom, result.score_power, result.r_squared
    )
