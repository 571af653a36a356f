"""The group lasso (Yuan and Lin, 2006): Σ √size·‖β of a group‖."""

from typing import Any

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.objectives.penalties import Penalty

_MIN_GROWTH = 32  # features


class GroupLasso(Penalty):
    allows_subsets = True

    def __init__(self, labels: Array, weights: Floats | None = None) -> None:
        """Both have an entry for each feature. A subset keeps the weights of its whole groups."""
        _, self._groups, self._sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._weights = np.sqrt(self._sizes)[self._groups] if weights is None else weights
        self._order = np.argsort(self._groups, stable=True)
        self._starts = np.cumsum(self._sizes) - self._sizes

    def compute_value(self, beta: Floats) -> Any:
        return self._compute_norms(beta) @ (self._weights / self._sizes[self._groups])

    def prox(self, point: Floats, threshold: Floats | float) -> Floats:
        norms = self._compute_norms(point)
        return point * (
            np.maximum(norms - threshold * self._weights, 0) / np.where(norms, norms, 1)
        )

    def select_features(self, columns: Ints) -> "GroupLasso":
        return GroupLasso(self._groups[columns], self._weights[columns])

    def solve(self, gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
        """Only the groups in use are factored, as that costs the cube of their size."""
        beta, is_used = start.copy(), self._compute_norms(start) > 0
        while True:
            if (columns := np.flatnonzero(is_used)).size:
                subproblem = gram[np.ix_(columns, columns)], linear[columns], lam, beta[columns]
                beta[columns] = Penalty.solve(self.select_features(columns), *subproblem)
            ratios = ~is_used * self._compute_norms(gram @ beta - linear) / self._weights
            if not (ratios > lam).any():
                return beta
            strongest = np.sort(ratios)[::-1][: max(_MIN_GROWTH, len(columns) // 2)]
            is_used |= (ratios > lam) & (ratios >= strongest[-1])

    def _compute_norms(self, beta: Floats) -> Floats:
        """Return the norm of each feature's group."""
        squares = np.add.reduceat(beta[..., self._order] ** 2, self._starts, axis=-1)
        return np.sqrt(squares)[..., self._groups]
