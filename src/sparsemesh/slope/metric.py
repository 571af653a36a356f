"""Diagonal preconditioning, which makes the solvers independent of the columns' scales."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.slope.isotonic import fit_decreasing
from sparsemesh.slope.sorted_l1 import compute_prox

# The positive diagonal of a matrix M. A float is a multiple of the identity.
Metric = Floats | float

# Up to this ratio of diagonal entries, a scalar metric is kept for its cheaper prox. At 250, on
# a 500 × 1,000 Gaussian design, the scalar metric was still the faster one.
_MAX_SCALAR_RATIO = 1e4
_MAX_REORDERINGS = 100


def build_metric(diagonal: Floats) -> Metric:
    """Return a metric for a Hessian with this `diagonal`, which must have a positive entry."""
    smallest, largest = diagonal[diagonal > 0].min(), diagonal.max()
    if largest <= _MAX_SCALAR_RATIO * smallest:
        return float(largest)
    return np.maximum(diagonal, smallest)


def compute_metric_prox(v: Floats, weights: Floats, metric: Metric, start: Floats) -> Floats:
    """Minimize ½(β − v)ᵀM(β − v) + J(β). `start` is an estimate of the result.

    For a fixed order of the magnitudes this is a weighted isotonic regression. Each cluster of its
    solution is then sorted by gradient, and the order is optimal once that changes nothing.
    """
    if not isinstance(metric, np.ndarray):
        return compute_prox(v, weights / metric)
    linear, indices = metric * np.abs(v), np.arange(v.size)
    order = np.argsort(-np.abs(start), kind="stable")
    magnitudes = np.abs(start[order])
    for iteration in range(_MAX_REORDERINGS):
        masses = metric[order]
        subgradient = linear[order] - masses * magnitudes
        # Cancellation in a large column's entry can exceed the small columns' entries. A non-zero
        # cluster's entries must sum to its weights, which restores the lost digits.
        starts = np.flatnonzero(np.diff(magnitudes, prepend=np.inf))
        errors = np.add.reduceat(subgradient - weights, starts) / np.add.reduceat(masses, starts)
        subgradient -= masses * errors.repeat(np.diff(starts, append=v.size)) * (magnitudes > 0)
        permutation = np.lexsort((-subgradient, -magnitudes))
        if iteration and np.array_equal(permutation, indices):
            break
        order = order[permutation]
        fit = fit_decreasing(linear[order] - weights, indices == 0, metric[order])
        magnitudes = np.maximum(fit, 0.0)
    beta = np.empty(v.size)
    beta[order] = np.sign(v[order]) * magnitudes + 0.0  # adding 0.0 turns -0.0 into 0.0
    return beta
