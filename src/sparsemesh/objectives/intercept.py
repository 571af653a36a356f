"""A penalty that leaves the intercept free, for losses where centering cannot remove it."""

from typing import Any

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.objectives.penalties import Penalty


class FreeIntercept(Penalty):
    """`penalty` on all entries but the first. Any subset of features must start with that one."""

    def __init__(self, penalty: Penalty) -> None:
        self._penalty, self.is_separable = penalty, penalty.is_separable
        self.allows_subsets = penalty.allows_subsets

    def compute_value(self, beta: Floats) -> Any:
        return self._penalty.compute_value(beta[..., 1:])

    def select_features(self, columns: Ints) -> "FreeIntercept":
        return FreeIntercept(self._penalty.select_features(columns[1:] - 1))

    def prox(self, point: Floats, threshold: Floats | float) -> Floats:
        if np.shape(threshold)[-1:] == point.shape[-1:]:
            threshold = np.asarray(threshold)[..., 1:]
        return np.concatenate([point[..., :1], self._penalty.prox(point[..., 1:], threshold)], -1)

    def compute_subgradient(self, beta: Floats) -> Floats:
        return np.insert(self._penalty.compute_subgradient(beta[..., 1:]), 0, 0, axis=-1)

    def compute_kkt_violation(
        self, beta: Floats, gradient: Floats, lam: float, tolerance: Floats
    ) -> Floats:
        others = self._penalty.compute_kkt_violation(beta[1:], gradient[1:], lam, tolerance[1:])
        return np.insert(others, 0, max(abs(gradient[0]) - tolerance[0], 0))

    def dual_norm(self, gradient: Floats) -> float:
        return self._penalty.dual_norm(gradient[1:])

    def count_degrees_of_freedom(self, beta: Floats) -> int:
        return self._penalty.count_degrees_of_freedom(beta[1:])

    def solve(self, gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
        """The intercept is eliminated by its Schur complement."""
        means, beta = gram[0, 1:] / gram[0, 0], start[1:]
        if beta.size:
            centered_gram = gram[1:, 1:] - np.outer(means, gram[0, 1:])
            beta = self._penalty.solve(centered_gram, linear[1:] - means * linear[0], lam, beta)
        return np.insert(beta, 0, linear[0] / gram[0, 0] - means @ beta)
