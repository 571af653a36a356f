"""The penalty interface, and the ℓ1 penalty."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy import maximum, minimum

from sparsemesh.arrays import Floats, Ints
from sparsemesh.objectives.lasso import solve_lasso
from sparsemesh.objectives.splitting import solve_by_splitting


class Penalty(ABC):
    """A convex function of the coefficients, least at zero. Two methods define the rest.

    Those two and `compute_subgradient` act along the last axis. The others take 1-D arrays.
    """

    is_separable = False  # whether `prox` accepts one threshold per feature
    # Whether it ignores signs and grows with each magnitude, and has `select_features`.
    allows_subsets = False
    is_weighted_l1 = False

    @abstractmethod
    def compute_value(self, beta: Floats) -> Any: ...

    @abstractmethod
    def prox(self, point: Floats, threshold: Floats | float) -> Floats:
        """Minimize ½‖β − point‖² + threshold·penalty(β)."""

    def select_features(self, columns: Ints) -> "Penalty":
        """Return the penalty on `columns`, in their order, when the other features are zero."""
        return self

    def compute_subgradient(self, beta: Floats) -> Floats:
        step = 1e-8 * (abs(beta).max(axis=-1, keepdims=True) + 1e-100)
        return (beta - self.prox(beta, step)) / step

    def compute_kkt_violation(
        self, beta: Floats, gradient: Floats, lam: float, tolerance: Floats
    ) -> Floats:
        """Return each feature's non-negative KKT violation, in the units of `gradient`.

        `tolerance` is the finite absolute allowance for each entry of the loss's `gradient`. The
        result is all zero when `-gradient` is within it of lam·∂penalty(beta). Otherwise it is
        positive on the features that must enter or move.
        """
        step = (abs(beta).max() or 1) / (abs(gradient).max() or 1)
        residual = abs(beta - self.prox(beta - step * gradient, step * lam)) / step
        return maximum(residual - tolerance, 0)

    def dual_norm(self, gradient: Floats) -> float:
        """Return the least λ at which zero is optimal, if `gradient` is minus the loss's there."""
        if not (scale := float(abs(gradient).max())):
            return 0.0
        low, high = 1e-12, 1e12
        if self.prox(gradient, high * scale).any():
            return math.inf
        for _ in range(60):
            middle = math.sqrt(low * high)
            is_zero = not self.prox(gradient, middle * scale).any()
            low, high = (low, middle) if is_zero else (middle, high)
        return high * scale

    def count_degrees_of_freedom(self, beta: Floats) -> int:
        """Return the number of free parameters in the solution `beta`."""
        return int(np.count_nonzero(beta))

    def solve(self, gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
        """Minimize ½βᵀ·gram·β − linearᵀβ + lam·penalty(β) from `start`."""
        return solve_by_splitting(gram, linear, lambda x, step: self.prox(x, step * lam), start)


class L1(Penalty):
    is_separable = allows_subsets = is_weighted_l1 = True

    def compute_value(self, beta: Floats) -> Any:
        return abs(beta).sum(axis=-1)

    def prox(self, point: Floats, threshold: Floats | float) -> Floats:
        return point - minimum(maximum(point, -threshold), threshold)

    def compute_subgradient(self, beta: Floats) -> Floats:
        return np.sign(beta)

    def compute_kkt_violation(
        self, beta: Floats, gradient: Floats, lam: Floats | float, tolerance: Floats
    ) -> Floats:
        residual = np.abs(gradient + lam * self.compute_subgradient(beta))
        return maximum(residual - lam * (beta == 0) - tolerance, 0)

    def get_weights(self, feature_count: int) -> Floats:
        """As the special case of SLOPE."""
        return np.ones(feature_count)

    def dual_norm(self, gradient: Floats) -> float:
        return float(np.abs(gradient).max())

    def solve(self, gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
        return solve_lasso(gram, linear, lam, start)
