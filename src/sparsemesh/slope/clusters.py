"""The SLOPE pattern of a vector: its signs, its ties in magnitude and their order."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.slope.metric import Metric


class Clusters:
    """The non-zero clusters of `beta`, largest first. For a fixed pattern, J is linear."""

    def __init__(self, beta: Floats) -> None:
        self._members = np.argsort(-np.abs(beta), kind="stable")[: np.count_nonzero(beta)]
        self._signs = np.sign(beta[self._members])
        self._starts = np.flatnonzero(np.diff(np.abs(beta[self._members]), prepend=np.inf))
        self._sizes = np.diff(self._starts, append=self._members.size)

    def compute_penalty_gradient(self, weights: Floats) -> Floats:
        """Return g such that gᵀβ = J(β) for every β with this pattern."""
        gradient = np.zeros(weights.size)
        gradient[self._members] = self._signs * weights[: self._members.size]
        return gradient

    def solve_system(self, gram: Floats, ridge: Metric, linear: Floats) -> Floats:
        """Minimize ½dᵀ(gram + ridge)d − linearᵀd over the d that preserve ties and zeros."""
        step = np.zeros(linear.size)
        if self._members.size:
            system = self._sum_rows(self._sum_rows(gram).T)
            member_ridges = np.broadcast_to(ridge, step.shape)[self._members]
            system[np.diag_indices_from(system)] += np.add.reduceat(member_ridges, self._starts)
            # Equilibrate the rows, so that the choice of pivots is independent of column scales.
            scales = np.sqrt(np.abs(system.diagonal()))[:, None]
            shifts = np.linalg.solve(system / scales, self._sum_rows(linear[:, None]) / scales)
            step[self._members] = self._signs * shifts.repeat(self._sizes)
        return step

    def _sum_rows(self, matrix: Floats) -> Floats:
        """Return the signed sum of each cluster's rows of `matrix`."""
        sums = matrix[self._members[self._starts]]
        sums *= self._signs[self._starts, None]
        # Most clusters have one member, and reduceat is slow along the first axis.
        for cluster in np.flatnonzero(self._sizes > 1):
            span = slice(self._starts[cluster], self._starts[cluster] + self._sizes[cluster])
            sums[cluster] = self._signs[span] @ matrix[self._members[span]]
        return sums
