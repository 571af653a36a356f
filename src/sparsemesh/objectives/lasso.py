"""The lasso on a Gram matrix, solved exactly by an active-set method."""

import numpy as np

from sparsemesh.arrays import Bools, Floats

# Relative ridge that keeps the Newton system nonsingular for collinear columns. It damps only the
# step, so it does not bias the solution.
_DAMPING = 1e-10
# Rounding allowance in a gradient entry, relative to the magnitude of its terms.
_RELATIVE_TOLERANCE = 1e-13
_MAX_WARM_START_STEPS = 30
_CONTINUATION_RATIO, _MAX_CONTINUATION_STAGES = 0.5, 30


def solve_lasso(gram: Floats, linear: Floats, lam: float, start: Floats) -> Floats:
    """Minimize ½βᵀ·gram·β − linearᵀβ + lam·‖β‖₁, for `gram` (p, p) and `linear`, `start` (p,).

    If the minimizer is not unique, the one returned is near `start`.
    """
    # `start` may have near-zero entries; each costs one active-set iteration. Drop those that a
    # coordinate descent update would set to zero.
    partial_correlation = start * gram.diagonal() - (gram @ start - linear)
    start = np.where(partial_correlation * np.sign(start) > lam, start, 0)
    beta, converged = _run_active_set(gram, linear, lam, start, _MAX_WARM_START_STEPS)
    if converged:
        return beta
    # A dense `start` loses one feature per step. Continuation from λ_max keeps the support small.
    beta, stage_lam = np.zeros(len(linear)), float(np.abs(linear).max())
    for _ in range(_MAX_CONTINUATION_STAGES):
        if (stage_lam := stage_lam * _CONTINUATION_RATIO) <= lam:
            break
        beta, _ = _run_active_set(gram, linear, stage_lam, beta, _MAX_WARM_START_STEPS)
    return _run_active_set(gram, linear, lam, beta, 100 + 10 * len(beta))[0]


def _run_active_set(
    gram: Floats, linear: Floats, lam: float, start: Floats, max_steps: int
) -> tuple[Floats, bool]:
    """Return the last iterate, and whether it satisfies the KKT conditions."""
    diagonal = gram.diagonal()
    norms, beta = np.sqrt(diagonal), np.where(diagonal > 0, start, 0.0)
    is_orthant_minimum = False
    for _ in range(max_steps):
        gradient, signs = gram @ beta - linear, np.sign(beta)
        violation = np.where(signs, np.abs(gradient + lam * signs), np.abs(gradient) - lam)
        violation -= _RELATIVE_TOLERANCE * (np.abs(linear) + norms * (norms @ np.abs(beta)))
        if not (violation > 0).any():
            return beta, True
        entering = (signs == 0) & (violation > 0)
        if not is_orthant_minimum and (violation[signs != 0] > 0).any():
            entering[:] = False
        # At most doubling the support keeps the linear systems near the size of the solution.
        max_entering = max(16, int(np.count_nonzero(signs)))
        if entering.sum() > max_entering:
            entering[np.argsort(np.where(entering, -violation, 0))[max_entering:]] = False
        signs[entering] = -np.sign(gradient[entering])
        step = _compute_newton_step(gram, gradient + lam * signs, signs, entering)
        beta, is_orthant_minimum = _apply_step(gram, gradient, lam, beta, step)
    return beta, False


def _compute_newton_step(
    gram: Floats, objective_gradient: Floats, signs: Floats, entering: Bools
) -> Floats:
    """Newton step on the support of `signs`, omitting `entering` features of the wrong sign."""
    active = signs != 0
    while True:
        system = gram[np.ix_(active, active)]
        system.flat[:: len(system) + 1] *= 1 + _DAMPING
        step = np.zeros(len(signs))
        step[active] = np.linalg.solve(system, -objective_gradient[active])
        wrong_sign = entering & (step * signs < 0)
        if not wrong_sign.any():
            return step
        active &= ~wrong_sign


def _apply_step(
    gram: Floats, gradient: Floats, lam: float, beta: Floats, step: Floats
) -> tuple[Floats, bool]:
    """Return `beta + step` kept in `beta`'s orthant, and whether no entry had to be clamped."""
    target = beta + step
    crossing = target * beta < 0
    if not crossing.any():
        return target, True
    target[crossing] = 0
    change = target - beta
    if change @ (gradient + gram @ change / 2) + lam * (np.abs(target) - np.abs(beta)).sum() < 0:
        return target, False
    lengths = np.divide(beta, -step, out=np.full(len(beta), np.inf), where=crossing)
    return np.where(lengths == lengths.min(), 0, beta + lengths.min() * step), False
