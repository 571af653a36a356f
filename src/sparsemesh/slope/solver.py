"""SLOPE at a given penalty, on any dense design, by working sets."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats, Ints
from sparsemesh.slope.descent import iterate_fista
from sparsemesh.slope.gram import solve_gram
from sparsemesh.slope.metric import build_metric
from sparsemesh.slope.optimality import compute_relative_gap
from sparsemesh.slope.sorted_l1 import bh_weights, compute_prox, validate_penalty
from sparsemesh.slope.validation import to_floats, validate_count, validate_data, validate_number
from sparsemesh.slope.working_set import WorkingSet

_MIN_GROWTH = 100
# Screening uses this fraction of the weights, which usually saves a pass over X.
_SCREENING_MARGIN = 0.9
_GAP_REDUCTION = 0.01
_STEPS_PER_CHECK = 5
_MAX_STEPS = 1000


@dataclass(frozen=True)
class Solution:
    coef: Floats
    gap: float  # as `duality_gap` gives it
    converged: bool
    passes: int  # products with the full Xᵀ


def solve(
    X: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    *,
    q: float = 0.1,
    tol: float = 1e-8,
    max_passes: int = 100,
) -> Solution:
    """Minimize ‖y − Xβ‖²/2N + J(β), with no intercept, to a relative duality gap of `tol`.

    `lam` is the vector of weights, or a number that multiplies `bh_weights(p, q)`.
    """
    design, response, correlation = validate_data(X, y)
    row_count, p = design.shape
    weights = to_floats(lam, "lam")
    if weights.ndim == 0:
        weights = validate_number(float(weights), "lam") * bh_weights(p, q)
    weights = validate_penalty(weights, p, "lam")
    tol, max_passes = validate_number(tol, "tol"), validate_count(max_passes, "max_passes")

    working_set = WorkingSet(design)
    beta, gradient = np.zeros(p), -correlation / row_count
    loss, passes, is_exact = response @ response / (2 * row_count), 1, True
    while (
        gap := compute_relative_gap(loss, gradient, beta, weights)
    ) > tol and passes < max_passes:
        entering = _select_entering(beta, gradient, weights, working_set.features)
        if entering.size:
            working_set.add_features(entering)
        elif is_exact:  # the remaining gap is rounding error
            break
        active = working_set.features
        # While the working set grows quickly, a low-accuracy solution on it is enough.
        target_gap = (
            tol / 2 if 4 * entering.size < active.size else max(tol / 2, _GAP_REDUCTION * gap)
        )
        beta[active], is_exact = _solve_working_set(
            working_set, beta[active], loss, gradient[active], weights[: active.size], target_gap
        )
        residual = response - working_set.multiply_columns(beta[active])
        loss, gradient = residual @ residual / (2 * row_count), -(residual @ design) / row_count
        passes += 1
    return Solution(beta, gap, gap <= tol, passes)


def _select_entering(
    beta: Floats, gradient: Floats, weights: Floats, working_features: Ints
) -> Ints:
    """Return the features outside the working set that (nearly) violate the KKT conditions most."""
    zeros = np.flatnonzero(beta == 0)
    if zeros.size == 0:
        return zeros
    is_candidate = np.zeros(beta.size, dtype=bool)
    is_candidate[zeros] = (
        compute_prox(gradient[zeros], _SCREENING_MARGIN * weights[-zeros.size :]) != 0
    )
    is_candidate[working_features] = False
    candidates = np.flatnonzero(is_candidate)
    max_count = max(_MIN_GROWTH, beta.size - zeros.size, working_features.size // 2)
    return np.sort(candidates[np.argsort(-np.abs(gradient[candidates]))[:max_count]])


def _solve_working_set(
    working_set: WorkingSet,
    start: Floats,
    loss: float,
    gradient: Floats,
    weights: Floats,
    target_gap: float,
) -> tuple[Floats, bool]:
    """Solve by FISTA, or by `solve_gram` after `_MAX_STEPS`. Also return whether the latter ran."""
    iterates = iterate_fista(
        working_set.multiply_hessian, start, gradient, weights, build_metric(working_set.scales**2)
    )
    for beta, new_gradient in islice(iterates, _STEPS_PER_CHECK - 1, _MAX_STEPS, _STEPS_PER_CHECK):
        new_loss = loss + float((beta - start) @ (gradient + new_gradient)) / 2
        if compute_relative_gap(new_loss, new_gradient, beta, weights) <= target_gap:
            return beta, False
    if not working_set.uses_gram:
        return beta, False
    gram = working_set.compute_exact_gram()
    return solve_gram(gram, gram @ start - gradient, weights, beta), True
