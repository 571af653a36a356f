"""A proximal-point step by semismooth Newton, which is robust to ill-conditioning."""

from sparsemesh.arrays import Floats
from sparsemesh.slope.clusters import Clusters
from sparsemesh.slope.metric import Metric, compute_metric_prox

_MAX_NEWTON_STEPS = 40
_MAX_LINE_SEARCH_STEPS = 30
# A smaller ridge gives a longer step but needs more Newton steps, so it adapts to their count.
_FAST_STEP_COUNT = 6
_FAST_RIDGE_RATIO = 4.0
_RIDGE_RATIO = 1.5


def solve_proximal_point(
    gram: Floats, gradient: Floats, weights: Floats, center: Floats, ridge: Metric
) -> tuple[Floats, float]:
    """Approximately minimize the quadratic + J(β) + ½(β − center)ᵀ·ridge·(β − center).

    Returns the minimizer, and a factor for the next call's `ridge`. `gradient` is the quadratic's
    at `center`. Let β(s) be the prox step from `center` in the metric `ridge`, using the gradient
    at center + s. The solution has β(s) = center + s. Newton's method finds s by minimizing the
    dual, which is smooth and convex, with gradient G(center + s − β(s)).
    """

    def compute_prox_step(gradient: Floats, start: Floats) -> Floats:
        return compute_metric_prox(center - gradient / ridge, weights, ridge, start)

    point, beta = center, compute_prox_step(gradient, center)
    for step_count in range(_MAX_NEWTON_STEPS):
        residual, change = beta - point, beta - center
        gram_residual = gram @ residual
        if residual @ gram_residual <= change @ (ridge * change):
            return beta, 1 / (_FAST_RIDGE_RATIO if step_count <= _FAST_STEP_COUNT else _RIDGE_RATIO)
        direction = residual - Clusters(beta).solve_system(gram, ridge, gram_residual)
        gram_direction = gram @ direction
        initial_derivative = -(gram_direction @ residual)
        if initial_derivative >= 0:  # the residual is rounding error
            break
        # Bisect on the dual's derivative: differences of its value are below rounding error.
        low, high, length = 0.0, 1.0, 1.0
        for _ in range(_MAX_LINE_SEARCH_STEPS):
            beta = compute_prox_step(gradient + length * gram_direction, beta)
            derivative = gram_direction @ (point + length * direction - beta)
            if derivative > -0.1 * initial_derivative:
                high = length
            elif derivative < 0.5 * initial_derivative and length < 1:
                low = length
            else:
                break
            length = (low + high) / 2
        else:
            break
        point, gradient = point + length * direction, gradient + length * gram_direction
    return beta, _RIDGE_RATIO
