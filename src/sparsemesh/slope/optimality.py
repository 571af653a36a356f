"""Optimality checks for SLOPE: the KKT conditions and the duality gap."""

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats
from sparsemesh.slope.isotonic import fit_decreasing
from sparsemesh.slope.sorted_l1 import checked_weights, compute_norm, dual_norm
from sparsemesh.slope.validation import validate_data, validate_number, validate_vector


def is_subgradient(v: ArrayLike, beta: ArrayLike, weights: ArrayLike, tol: float = 1e-9) -> bool:
    """Whether v lies in ∂J(β), to `tol` times the largest weight in each entry.

    β minimizes a smooth loss plus J exactly when minus the loss's gradient passes. Magnitudes in
    β count as tied only if they are exactly equal.
    """
    point = validate_vector(beta, "beta")
    penalty = checked_weights(weights, point.size)
    gradient = -validate_vector(v, "v", point.size)
    tolerance = np.full(point.size, validate_number(tol, "tol", allow_zero=True) * penalty[0])
    return not compute_kkt_violation(point, gradient, penalty, tolerance).any()


def compute_kkt_violation(
    beta: Floats, gradient: Floats, weights: Floats, tolerance: Floats
) -> Floats:
    """Return by how much each entry of `-gradient` misses ∂J(beta), beyond its `tolerance`.

    On each cluster, ∂J is the permutahedron of the cluster's weights (signed, at zero). It meets
    the box `-gradient ± tolerance` exactly when no top-k sum of the lower bounds exceeds that of
    the weights, and no bottom-k sum of the upper bounds is below that of the weights. An isotonic
    fit of the differences assigns each failed sum to its features. Inputs are not validated.
    """
    magnitudes = np.abs(beta)
    aligned = np.where(beta == 0, np.abs(gradient), -gradient * np.sign(beta))

    def fit_excess(bounds: Floats) -> Floats:
        order = np.lexsort((-bounds, -magnitudes))
        is_cluster_start = np.diff(magnitudes[order], prepend=np.inf) != 0
        excess = np.empty(beta.size)
        excess[order] = fit_decreasing(bounds[order] - weights, is_cluster_start)
        return excess

    deficit = np.where(beta == 0, 0.0, -fit_excess(aligned + tolerance))
    return np.maximum(np.maximum(fit_excess(aligned - tolerance), deficit), 0.0)


def duality_gap(X: ArrayLike, y: ArrayLike, beta: ArrayLike, weights: ArrayLike) -> float:
    """A bound on how far ‖y − Xβ‖²/2N + J(β) is above its minimum, relative to its value."""
    design, response, _ = validate_data(X, y)
    row_count, p = design.shape
    point = validate_vector(beta, "beta", p)
    residual = response - design @ point
    loss = residual @ residual / (2 * row_count)
    return compute_relative_gap(
        loss, -(residual @ design) / row_count, point, checked_weights(weights, p)
    )


def compute_relative_gap(loss: float, gradient: Floats, beta: Floats, weights: Floats) -> float:
    """`duality_gap` from the loss and its gradient, in any scaling. Inputs are not validated."""
    penalty = compute_norm(beta, weights)
    # The dual point is the residual, scaled down until it is feasible.
    dual_scale = 1 / max(1.0, float(dual_norm(gradient, weights)))
    gap = (1 - dual_scale) ** 2 * loss + penalty + dual_scale * (beta @ gradient)
    return 0.0 if gap <= 0 else float(gap / (loss + penalty))
