"""Accelerated proximal gradient (FISTA) on a quadratic plus the sorted-ℓ1 norm."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.slope.metric import Metric, compute_metric_prox

_METRIC_DECAY = 0.93
_METRIC_GROWTH = 1.5
_POWER_ITERATIONS = 3
# An eigenvalue of M⁻¹H above this is worth a rank-one term in the metric.
_MIN_DOMINANT_EIGENVALUE = 20
_MAX_SECANT_STEPS = 20


def iterate_fista(
    multiply_hessian: Callable[[Floats], Floats],
    beta: Floats,
    gradient: Floats,
    weights: Floats,
    metric: Metric,
) -> Iterator[tuple[Floats, Floats]]:
    """Yield each iterate after `beta`, and the quadratic's gradient there, indefinitely.

    `metric` comes from `build_metric`. Backtracking scales it to the curvature along the steps,
    which for sparse iterates is far below the largest eigenvalue. Momentum restarts adaptively.
    """
    factor = _estimate_dominant_factor(multiply_hessian, gradient, metric)
    extrapolated, extrapolated_gradient, momentum = beta, gradient, 1.0
    while True:
        new_beta = _compute_prox_step(extrapolated, extrapolated_gradient, weights, metric, factor)
        step = new_beta - extrapolated
        gradient_change, scaled_step = multiply_hessian(step), metric * step
        curvature = step @ gradient_change - (factor @ step) ** 2
        if curvature > step @ scaled_step > 0:
            metric = metric * _METRIC_GROWTH
            continue
        if curvature > 0:
            metric = metric * _METRIC_DECAY
        new_gradient = extrapolated_gradient + gradient_change
        change = new_beta - beta
        if scaled_step @ change + (factor @ step) * (factor @ change) < 0:
            momentum = 1.0
        new_momentum = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        extrapolation = (momentum - 1) / new_momentum
        extrapolated = new_beta + extrapolation * change
        extrapolated_gradient = new_gradient + extrapolation * (new_gradient - gradient)
        beta, gradient, momentum = new_beta, new_gradient, new_momentum
        yield beta, gradient


def _estimate_dominant_factor(
    multiply_hessian: Callable[[Floats], Floats], start: Floats, metric: Metric
) -> Floats:
    """Return u with uuᵀ ⪯ H that captures a dominant eigenvalue of M⁻¹H, or zero if none exists.

    Columns with a common factor or a non-zero mean have one, and it would limit the step size.
    """
    product = start
    for _ in range(_POWER_ITERATIONS):
        direction = product / metric
        direction /= math.sqrt(direction @ product) or 1.0
        product = multiply_hessian(direction)
    eigenvalue = direction @ product
    if eigenvalue > _MIN_DOMINANT_EIGENVALUE:
        return product / math.sqrt(eigenvalue)
    return np.zeros_like(start)


def _compute_prox_step(
    point: Floats, gradient: Floats, weights: Floats, metric: Metric, factor: Floats
) -> Floats:
    """Return the prox-gradient step in the metric M + uuᵀ, where u is `factor`.

    A safeguarded secant method solves for the scalar uᵀ(β − point).
    """
    gradient_step = point - gradient / metric
    if not factor.any():
        return compute_metric_prox(gradient_step, weights, metric, point)
    beta, direction = point, factor / metric
    # `residual` increases with `root`, with a derivative of at least 1.
    low, high, root, previous = -math.inf, math.inf, 0.0, (math.nan, math.nan)
    for _ in range(_MAX_SECANT_STEPS):
        beta = compute_metric_prox(gradient_step - root * direction, weights, metric, beta)
        step = beta - point
        residual = root - float(factor @ step)
        if residual**2 <= 0.01 * (step @ (metric * step)) or root == previous[0]:
            break
        low, high = (low, root) if residual > 0 else (root, high)
        derivative = (residual - previous[1]) / (root - previous[0])
        if math.isnan(derivative):  # first step: use the derivative for a β without ties
            derivative = 1 + float((factor * direction) @ (beta != 0))
        previous = root, residual
        root -= residual / max(derivative, 1.0)
        if not low <= root <= high:
            root = (low + high) / 2
    return beta
