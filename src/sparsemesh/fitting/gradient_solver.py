"""Solves from summed gradients alone, for solutions too large to sum cross-products of.

Every node gets each total, and takes the same spectral proximal gradient step (Wright, Nowak and
Figueiredo, 2009). A pass costs the data's non-zeros.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config.limits import MAX_WORKING_SET
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.errors import RunError
from sparsemesh.fitting.path import PathPoint
from sparsemesh.fitting.problem import Problem
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.solvers.optimality import COLLINEARITY_ERROR
from sparsemesh.solvers.working_set import HEADROOM

# From this size, cross-products cost more than the passes that well-conditioned data needs.
_MIN_SUPPORT_SIZE = 512
_MAX_SUPPORT_PER_ROW = 0.5  # nearer to interpolation, the problem is ill-conditioned
_MAX_PASSES = 300  # where cross-products remain as a fallback
_MAX_PASSES_WITHOUT_FALLBACK = 20_000
# Of the KKT residual, relative to the solution.
# Times the condition number, it bounds the error.
_TOLERANCE = 1e-9
_CANDIDATE_SHARE = 0.9  # of λ; a feature whose gradient is smaller stays out until the last pass
_LINE_SEARCH_MEMORY = 8


class GradientSums(NamedTuple):
    row_count: int
    deviance: float
    gradient: Floats


def is_too_large(problem: Problem, point: Floats) -> bool:
    """Whether to use `GradientSolver`."""
    size = int(np.count_nonzero(point))
    max_size = _MAX_SUPPORT_PER_ROW * (problem.row_count or math.inf)
    is_large = _MIN_SUPPORT_SIZE <= size <= max_size or size >= MAX_WORKING_SET
    return problem.allows_gradient_sums and is_large and problem.prefers_gradients


class GradientSolver:
    """`beta` is the current point, and `candidates` the features that may be non-zero near it."""

    def __init__(
        self, aggregator: Aggregator, problem: Problem, lam: float, start: Floats, phase: str
    ) -> None:
        self._aggregator, self._problem, self._lam, self._phase = aggregator, problem, lam, phase
        curvature = np.ones(problem.width) if problem.curvature is None else problem.curvature
        is_own = (curvature > 0) & problem.penalty.is_separable
        self._metric = problem.loss.max_curvature * np.where(is_own, curvature, curvature.mean())
        self.beta, self._pass_count = start.copy(), 0
        self._sum_all_features()

    @property
    def point(self) -> PathPoint:
        size = self._problem.penalty.count_degrees_of_freedom(self.beta)
        r_squared = max(1 - self._mse / self._problem.response_power, 0)
        return PathPoint(
            self._lam, self._mse, size, r_squared * self._problem.response_power, r_squared
        )

    def solve_problem(self) -> bool:
        """Return false if it is too slow; `problem` then goes back to cross-products."""
        problem, used = self._problem, np.zeros(0, dtype=np.int64)
        while not np.isin(self.entering, used).all():
            used = np.union1d(used, self.candidates)
            if not self._solve_on_columns(used):
                problem.prefers_gradients = False
                return False
            self._sum_all_features()
        return True

    def _sum_all_features(self) -> None:
        problem = self._problem
        self._mse, self._gradient = self._sum_gradient(problem.designs, self.beta, slice(None))
        self.entering, self.candidates = (
            np.flatnonzero(
                self._take_step(np.arange(problem.width), self.beta, self._gradient, 1, share)
            )
            for share in (1, _CANDIDATE_SHARE)
        )
        self.candidates = np.union1d(self.candidates, np.flatnonzero(self.beta))

    def _solve_on_columns(self, columns: Ints) -> bool:
        designs = [design.select_columns(columns) for design in self._problem.designs]
        penalty, metric = self._problem.penalty.select_features(columns), self._metric[columns]
        beta, gradient, step = self.beta[columns], self._gradient[columns], 0.5
        objectives = deque(
            [self._mse / 2 + self._lam * penalty.compute_value(beta)], _LINE_SEARCH_MEMORY
        )
        while True:
            residual = beta - self._take_step(columns, beta, gradient, 1)
            if residual**2 @ metric <= _TOLERANCE**2 * (beta**2 @ metric):
                self.beta[columns] = beta
                return True
            if self._pass_count > _MAX_PASSES and len(columns) < MAX_WORKING_SET:
                return False
            if self._pass_count > _MAX_PASSES_WITHOUT_FALLBACK:
                raise RunError(COLLINEARITY_ERROR)
            trial = self._take_step(columns, beta, gradient, step)
            mse, trial_gradient = self._sum_gradient(designs, trial, columns)
            objective, change = mse / 2 + self._lam * penalty.compute_value(trial), trial - beta
            if objective > max(objectives) + 1e-12 * abs(objective):
                step /= 4
                continue
            curvature = change @ (trial_gradient - gradient)
            step = float(change**2 @ metric / curvature) if curvature > 0 else step
            beta, gradient = trial, trial_gradient
            objectives.append(objective)

    def _take_step(
        self, columns: Ints, beta: Floats, gradient: Floats, step: float, lam_share: float = 1
    ) -> Floats:
        penalty = self._problem.penalty.select_features(columns)
        steps = step / (self._metric[columns] if penalty.is_separable else self._metric[0])
        return penalty.prox(beta - steps * gradient, steps * lam_share * self._lam)

    def _sum_gradient(
        self, designs: Sequence[DesignMatrix], beta: Floats, columns: Ints | slice
    ) -> tuple[float, Floats]:
        """Return twice the mean loss, and its gradient."""
        problem, loss = self._problem, self._problem.loss

        def compute_sums(node: int) -> GradientSums:
            design = designs[node]
            scores = design.multiply(beta)
            gradient = design.multiply_transpose(loss.compute_gradient(design.y, scores))
            return GradientSums(
                design.row_count, 2 * loss.compute_value(design.y, scores).sum(), gradient
            )

        def get_bounds() -> tuple[object, ...]:
            return None, None, HEADROOM * problem.column_norms[columns] * problem.response_norm

        self._pass_count += 1
        row_count, deviance, gradient = self._aggregator.all_reduce(
            self._phase, compute_sums, lambda total: total, GradientSums, get_bounds=get_bounds
        )
        return deviance / row_count, gradient / row_count
