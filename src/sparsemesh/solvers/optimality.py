"""Proves what the pooled solution is, from sums near it.

A small gradient is no proof when columns are nearly collinear. So the nodes sum the gradient at a
point and the Hessian on a working set that holds its support. Those give the exact solution on the
working set, and a bound on every other feature's gradient shows whether it is the solution on all.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config.limits import MAX_WORKING_SET
from sparsemesh.errors import PolicyError, RunError
from sparsemesh.objectives.penalties import Penalty
from sparsemesh.solvers.collinear import compute_weak_step, is_well_conditioned
from sparsemesh.solvers.gram_sketch import CorrelationBound
from sparsemesh.solvers.working_set import (
    Query,
    SufficientStatistics,
    extend_to_all_columns,
    unpack_symmetric,
)

COLLINEARITY_ERROR = "the features are too nearly collinear to solve at this λ; raise --lam"
COLUMN_LIMIT_ERROR = (
    "the model needs cross-products of over {:,} columns, which would reveal some of so few rows; "
    "raise --lam, add sites, or give the small sites --allow totals"
)
_MIN_GROWTH = 128
# Up to this many features, all cross-products cost no more than a working set and a sketch.
ALWAYS_FULL_SIZE = 48
# Relative to the terms of a gradient: inside the working set, outside it, and in float32.
_SOLVER_TOLERANCE, _FLOAT64_TOLERANCE, _FLOAT32_TOLERANCE = 1e-8, 1e-10, 1e-5
# A Newton step this small, relative to the solution, leaves an error near its square.
_NEGLIGIBLE_STEP = 1e-6
_MIN_SCORE = 1e-8  # so that a step can be negligible beside a solution of zero


class KktResult(NamedTuple):
    lam: float
    solution: Floats  # (features,) the minimizer on the working set
    is_proven: bool  # whether it is the minimizer on all features
    max_score_error: float  # a bound on the root mean square of X·(solution − that minimizer)
    mse: float  # for a loss other than the squared one, twice the mean loss
    degrees_of_freedom: int
    score_power: float  # the mean square of Xβ
    r_squared: float  # the squared correlation of Xβ with y


@dataclass
class CheckerState:
    columns: Ints  # the working set
    gram: Floats  # the mean Hessian on it
    norms: Floats | None  # (features,) the roots of the Hessian's diagonal
    kkt_violation: Floats  # (features,) since the last query; it ranks the columns to add
    correlations: CorrelationBound | None = None


class OptimalityChecker:
    """Runs at the root: `create_query`, then `add_statistics`, then `check_solution`."""

    def __init__(
        self, penalty: Penalty, feature_count: int, norms: Floats | None, is_quadratic: bool
    ) -> None:
        self._penalty, self._feature_count = penalty, feature_count
        self._is_quadratic = self.reuses_hessian = is_quadratic
        self.max_columns: int | None = None
        self.newton_tolerance = _NEGLIGIBLE_STEP
        self.state = CheckerState(
            np.zeros(0, dtype=np.int64), np.zeros((0, 0)), norms, np.zeros(feature_count)
        )

    @property
    def has_all_columns(self) -> bool:
        return len(self.state.columns) == self._feature_count

    def create_query(self, lams: Floats, points: Floats, growth: int = _MIN_GROWTH) -> Query:
        """Ask about `points`. The working set gains `growth` columns, or as many as it uses."""
        state = self.state
        priority = np.abs(points).max(axis=0) * (1 if state.norms is None else state.norms)
        priority += state.kkt_violation
        priority[state.columns] = 0
        added = np.argsort(-priority, kind="stable")[: np.count_nonzero(priority)]
        added = added[: max(growth, int(points[:, state.columns].any(axis=0).sum()))]
        limit = min(self.max_columns or MAX_WORKING_SET, MAX_WORKING_SET)
        if len(state.columns) + len(added) > limit:
            self._drop_unused_columns(points, limit)
            added = added[: limit - len(state.columns)]
        columns = np.concatenate([state.columns, added])
        is_small = self._feature_count <= min(max(ALWAYS_FULL_SIZE, 1.5 * len(columns)), limit)
        if is_small or not self._penalty.allows_subsets:
            columns = extend_to_all_columns(state.columns, self._feature_count)
        restricted = np.zeros_like(points)
        restricted[:, columns] = points[:, columns]
        known_count = len(state.gram) if self.reuses_hessian else 0
        return Query(lams, restricted, columns, known_count, state.norms is None)

    def add_statistics(self, query: Query, sums: SufficientStatistics) -> None:
        state, columns, row_count = self.state, query.columns, sums.row_count
        known = state.gram[: query.known_count, : query.known_count]
        state.gram = unpack_symmetric(sums.hessian / np.float64(row_count), len(columns), known)
        state.columns, state.kkt_violation = columns, np.zeros(self._feature_count)
        if sums.hessian_diagonal is not None:
            state.norms = np.sqrt(sums.hessian_diagonal / row_count)
        self._norms = np.zeros(self._feature_count) if state.norms is None else state.norms.copy()
        self._norms[columns] = np.sqrt(np.abs(state.gram.diagonal()))
        self._others = np.delete(np.arange(self._feature_count), columns)
        self._gradients = np.zeros(query.points.shape)
        self._gradients[:, columns], self._gradients[:, self._others] = (
            sums.gradient / row_count,
            sums.other_gradient / np.float64(row_count),
        )
        self._query, self._row_count = query, row_count
        self._selected_penalty = self._penalty.select_features(columns)
        self._mses, self._null_mse = sums.deviance / row_count, sums.response_square / row_count

    def check_path(self, lams: Iterable[float]) -> Iterator[KktResult]:
        start = None
        for lam in lams:
            yield (result := self.check_solution(lam, start))
            start = result.solution

    def check_solution(self, lam: float, start: Floats | None = None) -> KktResult:
        """Solve at `lam` from the query's nearest point. `start` is a guess for the solver."""
        query, columns, gram = self._query, self.state.columns, self.state.gram
        index = int(np.abs(query.lams - lam).argmin())
        point, gradient = query.points[index, columns], self._gradients[index]
        linear = point @ gram - gradient[columns]
        beta = point if start is None or query.lams[index] == lam else start[columns]
        beta = self._selected_penalty.solve(gram, linear, lam, beta) if len(columns) else beta
        step = beta - point
        gradient_change = step @ gram
        step_energy = max(float(step @ gradient_change), 0)
        mse = max(self._mses[index] + 2 * gradient[columns] @ step + step_energy, 0)
        gradient = gradient.copy()
        gradient[columns] += gradient_change
        violation = self._bound_violation(beta, gradient, lam, step, step_energy, index, linear)
        is_proven, score_error = not violation.any(), math.inf
        bound = self.state.correlations
        if bound and bound.min_eigenvalue > 0 and self._penalty.is_separable:
            score_error = float(np.linalg.norm(violation)) / math.sqrt(bound.min_eigenvalue)
        if is_proven and not self._is_quadratic:
            is_proven = self._is_negligible(step, beta)
        elif is_proven and self._penalty.is_weighted_l1:
            is_proven = self._refine_solution(beta, step, gradient[columns], lam, mse)
        solution, power = np.zeros(self._feature_count), max(float(beta @ gram @ beta), 0)
        solution[columns] = beta
        r_squared = (beta @ linear) ** 2 / (power * self._null_mse) if power * self._null_mse else 0
        degrees_of_freedom = self._selected_penalty.count_degrees_of_freedom(beta)
        return KktResult(
            lam, solution, is_proven, score_error, mse, degrees_of_freedom, power, r_squared
        )

    def compute_min_mse(self) -> float:
        """Return a lower bound on the mean squared residual of any β."""
        state, norms = self.state, np.where(self._norms > 0, self._norms, np.inf)
        gradient = self._gradients[-1] / norms
        if self.has_all_columns:
            gradient, norms = gradient[state.columns], norms[state.columns]
            matrix = state.gram / norms / norms[:, None] + 1e-12 * np.eye(len(norms))
        elif (bound := state.correlations) is not None:
            matrix = bound.matrix - bound.spectral_error * np.eye(len(norms))
        else:
            return 0.0
        try:
            np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return 0.0
        return max(self._mses[-1] - gradient @ np.linalg.solve(matrix, gradient), 0.0)

    def _bound_violation(
        self,
        beta: Floats,
        gradient: Floats,
        lam: float,
        step: Floats,
        step_energy: float,
        index: int,
        linear: Floats,
    ) -> Floats:
        """Return the worst-case KKT violations per unit column norm; record the likely ones."""
        state, columns, others, norms = self.state, self.state.columns, self._others, self._norms
        if state.correlations is None:
            # By Cauchy–Schwarz. Between unrelated columns the change is smaller by √rows.
            bound, likely_share = math.sqrt(step_energy), 1 / math.sqrt(self._row_count)
        else:
            scaled_step = step * norms[columns]
            change = state.correlations.matrix[np.ix_(others, columns)] @ scaled_step
            gradient[others] += change * norms[others]
            bound, likely_share = state.correlations.row_error * math.hypot(*scaled_step), 1
        bound += (
            self._query.has_float32_gradient * _FLOAT32_TOLERANCE * math.sqrt(self._mses[index])
        )
        tolerance = np.full(self._feature_count, _FLOAT64_TOLERANCE * lam)
        tolerance[columns] = _SOLVER_TOLERANCE * (
            np.abs(linear) + norms[columns] * (norms[columns] @ np.abs(beta))
        )
        solution = np.zeros(self._feature_count)
        solution[columns] = beta

        def compute_violation(uncertainty: float) -> Floats:
            worst = gradient.copy()
            worst[others] = np.abs(worst[others]) + uncertainty * norms[others]
            violation = self._penalty.compute_kkt_violation(solution, worst, lam, tolerance)
            return violation / np.where(norms > 0, norms, 1)

        if (violation := compute_violation(bound)).any():
            likely = compute_violation(bound * likely_share if step_energy else bound)
            state.kkt_violation = np.maximum(state.kkt_violation, likely)
        return violation

    def _is_negligible(self, step: Floats, beta: Floats) -> bool:
        norms = self._norms[self.state.columns]
        size = np.linalg.norm(beta * norms) + (not self._is_quadratic) * _MIN_SCORE
        return bool(np.linalg.norm(step * norms) <= self.newton_tolerance * size)

    def _refine_solution(
        self, beta: Floats, step: Floats, gradient: Floats, lam: float, mse: float
    ) -> bool:
        """Correct `beta` in place if its support is nearly collinear. True if it was accurate."""
        support = beta != 0
        if is_well_conditioned(gram := self.state.gram[np.ix_(support, support)]):
            return True
        if not self._is_negligible(step, beta):
            return False  # `gradient` has full precision only near the query's point
        gradient = gradient + lam * self._selected_penalty.compute_subgradient(beta)
        correction = np.zeros_like(beta)
        correction[support], is_singular = compute_weak_step(gram, gradient[support], lam, mse)
        if is_singular:
            raise RunError(COLLINEARITY_ERROR)
        beta += correction
        return self._is_negligible(correction, beta)

    def _drop_unused_columns(self, points: Floats, limit: int) -> None:
        state = self.state
        is_used = points[:, state.columns].any(axis=0)
        if is_used.sum() >= limit == self.max_columns:
            raise PolicyError(COLUMN_LIMIT_ERROR.format(limit))
        if is_used.sum() >= limit:
            raise RunError(
                f"the solution has over {MAX_WORKING_SET:,} non-zeros, too many to check; "
                "raise --lam, or run unchecked with --tol 0"
            )
        state.columns, state.gram = state.columns[is_used], state.gram[np.ix_(is_used, is_used)]
