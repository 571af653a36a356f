"""The interface of a loss, and the squared loss."""

from abc import ABC, abstractmethod

import numpy as np

from sparsemesh.arrays import Floats

_MIN_RELATIVE_WEIGHT = 1e-6


class Loss(ABC):
    """A convex, differentiable function of each row's score xᵀβ. The objective has its mean.

    `y` has shape (rows,), and `score` and each result have shape (…, rows).
    """

    max_curvature = 1.0  # an upper bound on `compute_hessian_weights`
    requires_signs = False  # whether every response must be ±1
    depends_on_residual = False  # whether only y − score matters, so that y may be centered

    @abstractmethod
    def compute_value(self, y: Floats, score: Floats) -> Floats: ...

    @abstractmethod
    def compute_gradient(self, y: Floats, score: Floats) -> Floats:
        """Return the first derivative with respect to `score`."""

    @abstractmethod
    def compute_hessian_weights(self, y: Floats, score: Floats) -> Floats:
        """Return the second derivative with respect to `score`."""

    def compute_newton_weights(self, y: Floats, score: Floats) -> Floats:
        """Return the same, raised to keep a Newton step finite where the loss is locally linear."""
        weights = self.compute_hessian_weights(y, score)
        return np.maximum(weights, _MIN_RELATIVE_WEIGHT * self.max_curvature)


class SquaredLoss(Loss):
    """Its Hessian is constant, so the solvers sum it once and center away the intercept."""

    depends_on_residual = True

    def compute_value(self, y: Floats, score: Floats) -> Floats:
        return (score - y) ** 2 / 2

    def compute_gradient(self, y: Floats, score: Floats) -> Floats:
        return score - y

    def compute_hessian_weights(self, y: Floats, score: Floats) -> Floats:
        return np.ones_like(score)
