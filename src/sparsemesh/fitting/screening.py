"""Fits the iterated columns to the solution's support, from one sum of gradients.

It only saves time and bytes: the check that ends the job covers every column.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.fitting.iteration import Iteration
from sparsemesh.fitting.problem import INTERCEPT_ID
from sparsemesh.fitting.statistics import MIN_SCREENED_COUNT
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.solvers.working_set import FLOAT32_HEADROOM, Query

_EARLY_STEP, _LATE_STEPS = 8, (24, 96)
# A restart costs a few rounds, so it must save much time: from this many columns, to this share.
_MAX_CHEAP_COLUMN_COUNT, _MAX_KEPT_SHARE = 2048, 0.7
_SATURATED_SHARE = 0.7  # if so many of the iterated columns are in use, others are missing
_SPARE_SHARE = 0.25  # of the support; for columns that enter later
_MAX_GROWTH = 3


class ScreeningPoint(NamedTuple):
    beta: Floats  # the root's iterate
    # Whether it still has more non-zeros than there are rows; it then needs many hundred steps.
    is_stalled: bool

    def to_query(self, lam: float) -> Query:
        return Query(np.array([lam]), self.beta[None], np.flatnonzero(self.beta), 0, False)


class ScreeningSums(NamedTuple):
    row_count: int
    gradient: Array


def create_screening_point(iteration: Iteration, root_beta: Floats) -> ScreeningPoint | None:
    """Return None unless screening is due."""
    is_late = iteration.step_count in _LATE_STEPS
    is_scheduled = is_late or iteration.step_count == _EARLY_STEP
    if not (is_scheduled and _is_worth_screening(iteration, root_beta, is_late)):
        return None
    is_dense = np.count_nonzero(root_beta) > (iteration.problem.row_count or math.inf)
    return ScreeningPoint(root_beta, bool(is_late and is_dense))


def _is_worth_screening(iteration: Iteration, root_beta: Floats, is_late: bool) -> bool:
    """Whether the iterated columns are far more than the support, or may lack some of it."""
    problem, column_count = iteration.problem, len(iteration.columns)
    if problem.phase == "refit" or problem.has_known_support:
        return False
    if not (problem.allows_gradient_sums and iteration.method.is_self_tuning):
        return False
    size = int(np.count_nonzero(root_beta))
    is_saturated = size > max(MIN_SCREENED_COUNT, _SATURATED_SHARE * column_count)
    if column_count < problem.width and (is_saturated or (is_late and problem.is_underdetermined)):
        return True
    return column_count > _MAX_CHEAP_COLUMN_COUNT and _is_worth_shrinking(size, column_count)


def screen_columns(aggregator: Aggregator, iteration: Iteration, beta: Floats) -> Ints | None:
    """Return the columns to iterate on, or None to keep the current ones."""
    problem, current = iteration.problem, iteration.columns
    units = problem.column_norms * problem.response_norm + 1e-300  # keeps float32 in range

    def compute_sums(node: int) -> ScreeningSums:
        design = problem.designs[node]
        residual = problem.loss.compute_gradient(design.y, design.multiply(beta))
        gradient = design.multiply_transpose(residual) / units
        return ScreeningSums(design.row_count, gradient.astype(np.float32))

    def choose_columns(sums: ScreeningSums) -> Ints | None:
        gradient, lam = sums.gradient * units / sums.row_count, float(iteration.lams[0])
        violation = problem.penalty.compute_kkt_violation(beta, gradient, lam, 0 * gradient)
        needed = np.flatnonzero((beta != 0) | (violation > 0))
        is_kept = (beta != 0) | (problem.feature_ids == INTERCEPT_ID)
        ranking = np.lexsort((-np.abs(gradient), violation <= 0, ~is_kept))
        kept = np.sort(ranking[: _count_kept_columns(len(needed))])
        if _is_worth_shrinking(len(needed), len(current)):
            return kept
        if np.isin(needed, current).all():
            return None
        return np.union1d(current, np.intersect1d(kept, ranking[: _MAX_GROWTH * len(current)]))

    return aggregator.all_reduce(
        "stop",
        compute_sums,
        choose_columns,
        Ints | None,
        get_bounds=lambda: (None, np.full(problem.width, FLOAT32_HEADROOM)),
    )


def _count_kept_columns(support_size: int) -> int:
    return max(int((1 + _SPARE_SHARE) * support_size), MIN_SCREENED_COUNT)


def _is_worth_shrinking(support_size: int, column_count: int) -> bool:
    return _count_kept_columns(support_size) < _MAX_KEPT_SHARE * column_count
