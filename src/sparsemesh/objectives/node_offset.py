"""`--node-intercepts`: each node minimizes over its own intercept, which it never sends."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.objectives.loss import Loss

_MAX_STEPS = 60  # with one class, the logistic loss has no minimum


def fit_offset(loss: Loss, y: Floats, score: Floats) -> Floats:
    """Return the best constant (…, 1) to add to `score`, by Newton's method in a bracket."""
    offset = np.zeros((*score.shape[:-1], 1))
    low, high = offset - np.inf, offset + np.inf
    for _ in range(_MAX_STEPS):
        gradients = loss.compute_gradient(y, score + offset)
        gradient = gradients.mean(axis=-1, keepdims=True)
        if (abs(gradient) <= 1e-13 * abs(gradients).max() + 1e-14 * loss.requires_signs).all():
            break
        low, high = np.where(gradient < 0, offset, low), np.where(gradient > 0, offset, high)
        curvature = loss.compute_hessian_weights(y, score + offset).mean(axis=-1, keepdims=True)
        max_step = 2 * abs(offset) + 4 * abs(gradient) / loss.max_curvature
        offset = offset - np.clip(gradient / (curvature + 1e-200), -max_step, max_step)
        is_outside = ((offset <= low) | (offset >= high)) & np.isfinite(high - low)
        offset[is_outside] = (low[is_outside] + high[is_outside]) / 2
    return offset


class ProfiledLoss(Loss):
    """`loss` at the best offset for the rows that it is given, which must be all of a node's."""

    def __init__(self, loss: Loss) -> None:
        self._loss, self.max_curvature = loss, loss.max_curvature
        self.requires_signs = loss.requires_signs

    def compute_value(self, y: Floats, score: Floats) -> Floats:
        return self._loss.compute_value(y, self._add_offset(y, score))

    def compute_gradient(self, y: Floats, score: Floats) -> Floats:
        return self._loss.compute_gradient(y, self._add_offset(y, score))

    def compute_hessian_weights(self, y: Floats, score: Floats) -> Floats:
        return self._loss.compute_hessian_weights(y, self._add_offset(y, score))

    def compute_newton_weights(self, y: Floats, score: Floats) -> Floats:
        return self._loss.compute_newton_weights(y, self._add_offset(y, score))

    def _add_offset(self, y: Floats, score: Floats) -> Floats:
        return score + fit_offset(self._loss, y, score) if len(y) else score
