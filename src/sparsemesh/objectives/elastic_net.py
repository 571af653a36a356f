"""The elastic net with a weight for each feature: Σ w·(r·|β| + (1 − r)·β²/2)."""

from typing import Any

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.objectives.lasso import solve_lasso
from sparsemesh.objectives.penalties import L1, Penalty

_MIN_RELATIVE_WEIGHT = 1e-12  # stands in for zero, by which `solve` cannot divide


class ElasticNet(Penalty):
    is_separable = allows_subsets = True

    def __init__(self, l1_ratio: float, weights: Floats) -> None:
        self._l1_ratio, self._weights, self.is_weighted_l1 = l1_ratio, weights, l1_ratio == 1
        self._l1_weights, self._l2_weights = l1_ratio * weights, (1 - l1_ratio) * weights

    def compute_value(self, beta: Floats) -> Any:
        return abs(beta) @ self._l1_weights + beta**2 @ self._l2_weights / 2

    def prox(self, point: Floats, threshold: Floats | float) -> Floats:
        return L1().prox(point, threshold * self._l1_weights) / (1 + threshold * self._l2_weights)

    def select_features(self, columns: Ints) -> "ElasticNet":
        return ElasticNet(self._l1_ratio, self._weights[columns])

    def compute_subgradient(self, beta: Floats) -> Floats:
        return self._l1_weights * np.sign(beta) + self._l2_weights * beta

    def compute_kkt_violation(
        self, beta: Floats, gradient: Floats, lam: float, tolerance: Floats
    ) -> Floats:
        gradient = gradient + lam * self._l2_weights * beta
        return L1().compute_kkt_violation(beta, gradient, lam * self._l1_weights, tolerance)

    def solve(self, gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
        """It is the lasso in the variables w·β, with the ridge term in the Gram matrix."""
        scales = np.maximum(self._weights, _MIN_RELATIVE_WEIGHT * (self._weights.max() or 1))
        gram = (gram + np.diag(lam * self._l2_weights)) / scales / scales[:, None]
        return solve_lasso(gram, linear / scales, lam * self._l1_ratio, start * scales) / scales
