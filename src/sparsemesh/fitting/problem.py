"""One penalized minimization over the network, as a block of nodes holds it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.errors import PolicyError
from sparsemesh.fitting.statistics import (
    MIN_SCREENED_COUNT,
    SCREENED_FEATURE_COUNT,
    GlobalStatistics,
)
from sparsemesh.objectives.intercept import FreeIntercept
from sparsemesh.objectives.loss import Loss, SquaredLoss
from sparsemesh.objectives.node_offset import ProfiledLoss
from sparsemesh.objectives.penalties import Penalty
from sparsemesh.solvers.optimality import COLUMN_LIMIT_ERROR, OptimalityChecker
from sparsemesh.solvers.working_set import Query, SufficientStatistics, bound_statistics
from sparsemesh.solvers.working_set import compute_sufficient_statistics as compute_statistics

INTERCEPT_ID = -1
# With `HEADROOM`, this covers 4·10⁸ rows.
_NOMINAL_ROW_COUNT = 100_000


@dataclass(eq=False)
class Problem:
    """Minimize the mean of `loss` over all nodes' `designs`, plus λ·`penalty`.

    Arrays are over the problem's columns. Without a set-up sum, the optional fields are None.
    """

    designs: Sequence[DesignMatrix]
    loss: Loss
    penalty: Penalty
    feature_ids: Ints  # each column's feature, ascending; `INTERCEPT_ID` for a column of ones
    phase: str  # under which its iterates are counted
    metrics: Floats  # (norms, columns) scalings; `--tol` applies under each
    output_scales: Floats | float = 1.0  # from its coefficients to the job's working units
    row_count: int | None = None
    curvature: Floats | None = None  # the columns' pooled mean squares
    response_power: float = 1.0  # the response's mean square, or its order of magnitude
    max_columns: int | None = None  # of a working set, if the sites' policy limits it
    expects_restarts: bool = False  # if so, no check relies on what the root kept from the last
    prefers_gradients: bool = True  # to cross-products, for a large solution
    # Under `--node-intercepts`, what was subtracted from each node's response.
    node_centers: Floats | None = None
    # The columns that a self-tuning method iterates on, if not all.
    iterated_columns: Ints | None = None
    has_known_support: bool = False  # whether those came from solutions, and need no screening
    # Of a node and its iterate. The check of the iterates sums these too, which saves a sum.
    compute_extra_sums: Callable[[int, Floats], Floats] | None = None
    # The columns of the last query. Every node knows them.
    working_set: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    @property
    def width(self) -> int:
        return len(self.feature_ids)

    @property
    def is_underdetermined(self) -> bool:
        """Whether it has so few rows that iterates are slow to find a support among its columns."""
        row_count = self.row_count or math.inf
        return row_count < SCREENED_FEATURE_COUNT and self.width > 2 * max(
            row_count, MIN_SCREENED_COUNT
        )

    @property
    def is_quadratic(self) -> bool:
        return isinstance(self.loss, SquaredLoss)

    @property
    def allows_gradient_sums(self) -> bool:
        """Many gradients would reveal what a site's column limit protects."""
        return self.penalty.allows_subsets and self.max_columns is None

    @property
    def reuses_hessian(self) -> bool:
        return self.is_quadratic and not self.expects_restarts

    @cached_property
    def checker(self) -> OptimalityChecker:
        """Only the root's receives sums."""
        norms = None if self.curvature is None else np.sqrt(self.curvature)
        checker = OptimalityChecker(self.penalty, self.width, norms, self.is_quadratic)
        checker.max_columns, checker.reuses_hessian = self.max_columns, self.reuses_hessian
        checker.state.columns = self.working_set
        return checker

    def set_known_support(self, columns: Ints) -> None:
        """Iterate only on `columns`, which should hold the solution's support."""
        self.iterated_columns, self.has_known_support = columns, True

    def clear_working_set(self) -> None:
        self.working_set = self.working_set[:0]
        vars(self).pop("checker", None)

    @property
    def column_norms(self) -> Floats:
        """Over all rows. Only generated data, of variance 1, can lack a set-up sum."""
        curvature = np.ones(self.width) if self.curvature is None else self.curvature
        return np.sqrt((self.row_count or _NOMINAL_ROW_COUNT) * curvature)

    @property
    def response_norm(self) -> float:
        return math.sqrt((self.row_count or _NOMINAL_ROW_COUNT) * self.response_power)

    def allows_columns(self, count: int) -> bool:
        return self.max_columns is None or count <= self.max_columns

    def check_column_count(self, count: int) -> None:
        """Each site checks for itself, whatever the root asks."""
        if not self.allows_columns(count):
            raise PolicyError(COLUMN_LIMIT_ERROR.format(self.max_columns))

    def answer_query(self, node: int, query: Query) -> SufficientStatistics:
        self.check_column_count(len(query.columns))
        return compute_statistics(self.designs[node], self.loss, query)

    def bound_answer(self, query: Query) -> tuple[Any, ...]:
        return bound_statistics(query, self.column_norms, self.response_norm)

    def to_working_units(self, beta: Floats, feature_count: int) -> Floats:
        """Return (…, 1 + `feature_count`): the offset, and then every feature's coefficient."""
        expanded = np.zeros((*beta.shape[:-1], 1 + feature_count))
        expanded[..., self.feature_ids - INTERCEPT_ID] = beta * self.output_scales
        return expanded


def build_penalized_problem(
    designs: Sequence[DesignMatrix],
    loss: Loss,
    penalty: Penalty,
    statistics: GlobalStatistics | None,
) -> Problem:
    feature_ids = np.arange(designs[0].feature_count)
    ones = np.ones(len(feature_ids))
    if statistics is None:
        return Problem(designs, loss, penalty, feature_ids, "solve", ones[None])
    curvature, columns = statistics.curvature, statistics.screened_features
    metrics = np.array([ones, statistics.scaling.to_data_units(ones), np.sqrt(curvature)])
    working_set = np.zeros(0, dtype=np.int64)
    columns = columns if penalty.allows_subsets else None
    if statistics.scaling.center is not None and not isinstance(loss, SquaredLoss | ProfiledLoss):
        designs, penalty = [design.prepend_ones() for design in designs], FreeIntercept(penalty)
        feature_ids, curvature = np.append(INTERCEPT_ID, feature_ids), np.append(1, curvature)
        metrics, working_set = np.column_stack([[0, 0, 1], metrics]), np.zeros(1, dtype=np.int64)
        columns = None if columns is None else np.append(0, columns + 1)
    return Problem(
        designs,
        loss,
        penalty,
        feature_ids,
        "solve",
        metrics,
        row_count=statistics.row_count,
        curvature=curvature,
        response_power=1.0 if loss.requires_signs else statistics.null_mse,
        iterated_columns=columns,
        working_set=working_set,
    )
