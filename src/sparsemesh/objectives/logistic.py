"""The logistic loss, log(1 + exp(−y·score)), for y = ±1."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.objectives.loss import Loss


class LogisticLoss(Loss):
    max_curvature = 0.25
    requires_signs = True

    def compute_value(self, y: Floats, score: Floats) -> Floats:
        return np.logaddexp(0, -y * score)

    def compute_gradient(self, y: Floats, score: Floats) -> Floats:
        return (np.tanh(score / 2) - y) / 2

    def compute_hessian_weights(self, y: Floats, score: Floats) -> Floats:
        return (1 - np.tanh(score / 2) ** 2) / 4
