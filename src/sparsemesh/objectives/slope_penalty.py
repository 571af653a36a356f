"""The sorted-ℓ1 norm as a `Penalty`."""

from typing import Any

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config.penalty import PenaltyOptions
from sparsemesh.objectives.penalties import Penalty
from sparsemesh.slope import sorted_l1
from sparsemesh.slope.gram import solve_gram
from sparsemesh.slope.optimality import compute_kkt_violation


class SortedL1(Penalty):
    """A subset of the features takes the largest `weights`, since the other features are zero."""

    allows_subsets = True

    def __init__(self, weights: Floats) -> None:
        self.weights = weights

    @classmethod
    def from_options(cls, options: PenaltyOptions, feature_count: int) -> "SortedL1":
        if not options.slope_weights:
            return cls(sorted_l1.bh_weights(feature_count, options.fdr or options.slope_q))
        weights = list(map(float, options.slope_weights))
        return cls(sorted_l1.validate_penalty(weights, feature_count, "--slope-weights"))

    def get_weights(self, feature_count: int) -> Floats:
        return self.weights[:feature_count]

    def compute_value(self, beta: Floats) -> Any:
        return np.sort(abs(beta))[..., ::-1] @ self.weights[: beta.shape[-1]]

    def prox(self, point: Floats, threshold: Floats | float) -> Floats:
        return sorted_l1.compute_prox(point, threshold * self.weights[: point.shape[-1]])

    def compute_subgradient(self, beta: Floats) -> Floats:
        ranks = np.argsort(np.argsort(-np.abs(beta), axis=-1, kind="stable"), axis=-1)
        return np.sign(beta) * self.weights[ranks]

    def compute_kkt_violation(
        self, beta: Floats, gradient: Floats, lam: float, tolerance: Floats
    ) -> Floats:
        return compute_kkt_violation(beta, gradient, lam * self.weights[: beta.size], tolerance)

    def dual_norm(self, gradient: Floats) -> float:
        return float(sorted_l1.dual_norm(gradient, self.weights[: len(gradient)]))

    def count_degrees_of_freedom(self, beta: Floats) -> int:
        return sorted_l1.count_clusters(beta)

    def solve(self, gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
        return solve_gram(gram, linear, lam * self.weights[: len(linear)], start)
