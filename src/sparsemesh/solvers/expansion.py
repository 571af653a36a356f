"""One step of Fisher scoring: each node's quadratic model, and the prior that the root adds.

Coefficients θ are per standard deviation of their feature. The intercept comes first.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.solvers.spike_slab import select_features

_MIN_INFORMATION = 1e-6
# Relative to the diagonal. It exceeds the rounding error of a Hessian summed in float32.
_JITTER = 1e-6


class Quadratic(NamedTuple):
    """The negative log-likelihood ½θᵀ·hessian·θ − linearᵀθ."""

    hessian: Floats
    linear: Floats

    def eliminate_intercept(self) -> "Quadratic":
        """Minimize over the first entry. Its diagonal entry is kept, as the total information."""
        means = self.hessian[0] / (self.hessian[0, 0] or 1)
        hessian = self.hessian - np.outer(means, self.hessian[0])
        hessian[0, 0] = self.hessian[0, 0]
        return Quadratic(hessian, self.linear - means * self.linear[0])

    def to_design(self, scale: float) -> DesignMatrix:
        """Return the square least-squares problem whose loss is `scale` times this one."""
        factor = np.linalg.cholesky(self.hessian)
        root = math.sqrt(scale)
        return DesignMatrix((root * factor.T).copy(), root * np.linalg.solve(factor, self.linear))


class Prior(NamedTuple):
    """The penalty ½Σ ridge·θ² + ½(directionᵀθ − length)² on the entries `support` of θ."""

    support: Ints
    ridge: Floats
    direction: Floats
    length: float
    degrees_of_freedom: float

    def add_to(self, quadratic: Quadratic, indices: Ints, share: float) -> Quadratic:
        """Restrict `quadratic` to the support, found at `indices`; add `share` of the penalty."""
        hessian = np.diag(self.ridge) + np.outer(self.direction, self.direction)
        return Quadratic(
            quadratic.hessian[np.ix_(indices, indices)] + share * hessian,
            quadratic.linear[indices] + share * self.length * self.direction,
        )


def expand_likelihood(
    design: DesignMatrix, scales: Floats, weighted_response: Floats, information: Floats
) -> Quadratic:
    """Return the weighted least-squares problem in an intercept and `design` / `scales`."""
    design, scales = design.prepend_ones(), np.append(1, scales)
    hessian = design.compute_weighted_gram(information) / scales / scales[:, None]
    return Quadratic(hessian, design.multiply_transpose(weighted_response) / scales)


def choose_prior(
    total: Quadratic, theta: Floats, feature_count: int, has_intercept: bool
) -> Prior | None:
    """`theta` is near the points of expansion. Returns None if no feature is worth keeping."""
    jitter = _JITTER * total.hessian.diagonal()
    # The intercept has no prior, so it is eliminated by its Schur complement.
    means = has_intercept * total.hessian[0, 1:] / (total.hessian[0, 0] or 1)
    hessian = total.hessian[1:, 1:] - np.outer(means, total.hessian[0, 1:]) + np.diag(jitter[1:])
    linear = total.linear[1:] - means * total.linear[0]
    if not hessian.trace() > _MIN_INFORMATION:
        return None
    direction = _find_length_constraint(theta[1:], hessian)
    length = float(direction @ theta[1:])
    selection = select_features(
        hessian + np.outer(direction, direction), linear + length * direction, feature_count
    )
    if not selection.support.size:
        return None
    support, ridge = np.append(0, selection.support + 1), np.append(0, selection.ridge)
    kept = slice(0 if has_intercept else 1, None)
    return Prior(
        support[kept],
        (ridge + jitter[support])[kept],
        np.append(0, direction)[support][kept],
        length,
        selection.degrees_of_freedom,
    )


def _find_length_constraint(theta: Floats, hessian: Floats) -> Floats:
    """Return a rank-one term that makes the curvature along `theta` that of a typical feature.

    The likelihood is nearly flat along θ, whose length trades against the link's gain. Without
    the term θ could collapse, and ADMM would need several times the rounds.
    """
    unit = theta / (np.linalg.norm(theta) or 1)
    return math.sqrt(max(unit**2 @ hessian.diagonal() - unit @ hessian @ unit, 0)) * unit
