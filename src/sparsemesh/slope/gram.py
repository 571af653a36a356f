"""SLOPE on a Gram matrix, solved to rounding error."""

from itertools import islice

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.slope.clusters import Clusters
from sparsemesh.slope.descent import iterate_fista
from sparsemesh.slope.metric import build_metric
from sparsemesh.slope.newton import solve_proximal_point
from sparsemesh.slope.optimality import compute_kkt_violation
from sparsemesh.slope.sorted_l1 import compute_norm

_RELATIVE_TOLERANCE = 16 * float(np.finfo(np.float64).eps)
_FISTA_STEPS_PER_CYCLE = 20
_MAX_CYCLES = 200
# Multiples of the metric. The minimum is as small as rounding error allows.
_INITIAL_RIDGE = 0.1
_MIN_RIDGE = 1e-13


def solve_gram(gram: Floats, linear: Floats, weights: Floats, start: Floats) -> Floats:
    """Minimize ½βᵀ·gram·β − linearᵀβ + J(β) for a positive semi-definite `gram` (p, p).

    With gram = XᵀX/N and linear = Xᵀy/N this is ‖y − Xβ‖²/2N + J(β). Each cycle identifies the
    clusters by FISTA and semismooth Newton steps, then solves a linear system for their values.
    It ends when the KKT conditions hold to each feature's rounding error, or after `_MAX_CYCLES`,
    so callers check optimality themselves. Inputs are not validated.
    """
    if not (gram.diagonal() > 0).any():
        return np.zeros(linear.size)
    metric = build_metric(gram.diagonal())
    column_norms = np.sqrt(np.abs(gram.diagonal()))

    def compute_gradient(beta: Floats) -> Floats:
        return gram @ beta - linear

    def estimate_rounding(beta: Floats) -> Floats:
        """Return the rounding error of each entry of the gradient."""
        products = column_norms * np.linalg.norm(column_norms * beta)
        return _RELATIVE_TOLERANCE * (np.abs(linear) + products)

    def select_better(old: Floats, new: Floats) -> Floats:
        penalty_change = compute_norm(new, weights) - compute_norm(old, weights)
        change = (new - old) @ compute_gradient((new + old) / 2) + penalty_change
        return new if change <= estimate_rounding(old) @ np.abs(old) else old

    def solve_pattern(beta: Floats) -> Floats:
        clusters = Clusters(beta)
        gradient = compute_gradient(beta) + clusters.compute_penalty_gradient(weights)
        step = clusters.solve_system(gram, _MIN_RIDGE * metric, gradient)
        return select_better(beta, beta - step)

    beta, ridge = solve_pattern(np.array(start, dtype=np.float64)), _INITIAL_RIDGE
    for _ in range(_MAX_CYCLES):
        gradient = compute_gradient(beta)
        if not compute_kkt_violation(beta, gradient, weights, estimate_rounding(beta)).any():
            break
        iterates = iterate_fista(gram.dot, beta, gradient, weights, metric)
        beta, _ = next(islice(iterates, _FISTA_STEPS_PER_CYCLE - 1, None))
        candidate, ridge_factor = solve_proximal_point(
            gram, compute_gradient(beta), weights, beta, ridge * metric
        )
        beta = solve_pattern(select_better(beta, candidate))
        ridge = max(ridge * ridge_factor, _MIN_RIDGE)
    return beta
