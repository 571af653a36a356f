"""A quadratic plus any penalty with a prox, solved by ADMM on the quadratic's eigenvectors.

Unlike gradient steps, it is not slowed by a dominant eigenvalue, as from a common factor.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.linalg import norm

from sparsemesh.arrays import Floats

_MAX_STEPS, _MAX_ADAPTIVE_STEPS, _CHECK_INTERVAL = 20_000, 2000, 10
_RELAXATION = 1.6
_TOLERANCE = 1e-13  # of the gradient, relative to its terms
_MIN_EIGENVALUE = 1e-15  # relative to the largest


def solve_by_splitting(
    gram: Floats, linear: Floats, prox: Callable[[Floats, float], Floats], start: Floats
) -> Floats:
    """Minimize ½βᵀ·gram·β − linearᵀβ + g(β), where `prox(point, step)` is that of g.

    It also returns after `_MAX_STEPS`, so callers check optimality themselves.
    """
    values, vectors = np.linalg.eigh(gram)
    largest = float(values[-1])
    is_kept = values > _MIN_EIGENVALUE * largest
    values, vectors = values[is_kept], vectors[:, is_kept]
    rho = max_rho = 0.3 * float(gram.diagonal().mean()) or 1.0
    beta, dual = start, linear - gram @ start
    for step in range(_MAX_STEPS):
        target = beta + (linear - dual) / rho
        smooth = target - vectors @ (values / (values + rho) * (target @ vectors))
        relaxed = beta + _RELAXATION * (smooth - beta)
        previous, beta = beta, prox(relaxed + dual / rho, 1 / rho)
        dual = dual + rho * (relaxed - beta)
        if step % _CHECK_INTERVAL:
            continue
        gap, change, size = (float(norm(x)) for x in (smooth - beta, beta - previous, beta))
        if rho * (gap + change) <= _TOLERANCE * (largest * size + norm(linear)):
            break
        if step < _MAX_ADAPTIVE_STEPS and gap and change and size:
            # Balance the two residuals, each relative to its own variable.
            factor = math.sqrt(gap / size * float(norm(dual)) / (rho * change))
            rho = min(rho * (1 if 0.5 < factor < 2 else min(max(factor, 0.2), 5)), max_rho)
    return beta
