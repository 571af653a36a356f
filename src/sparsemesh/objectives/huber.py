"""Huber's loss: squared up to a residual of `delta`, and linear beyond."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.objectives.loss import Loss

_OUTLIER_SHARE = 0.03


class HuberLoss(Loss):
    depends_on_residual = True

    def __init__(self, delta: float) -> None:
        self._delta = delta

    def compute_value(self, y: Floats, score: Floats) -> Floats:
        clipped = self.compute_gradient(y, score)
        return clipped * (score - y - clipped / 2)

    def compute_gradient(self, y: Floats, score: Floats) -> Floats:
        return np.clip(score - y, -self._delta, self._delta)

    def compute_hessian_weights(self, y: Floats, score: Floats) -> Floats:
        return (abs(score - y) <= self._delta).astype(float)

    def compute_newton_weights(self, y: Floats, score: Floats) -> Floats:
        """An outlier gets a share of its weight in reweighted least squares."""
        ratios = self._delta / np.maximum(abs(score - y), self._delta)
        return np.where(ratios < 1, _OUTLIER_SHARE * ratios, 1)
