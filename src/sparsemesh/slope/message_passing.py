"""Approximate message passing (AMP) for SLOPE, on one machine."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.errors import InputError
from sparsemesh.slope.admissible import require_admissible
from sparsemesh.slope.amp_iteration import (
    AmpDivergedError,
    AmpResidual,
    Denoiser,
    FixedPenaltyDenoiser,
    RowSums,
    iterate_amp,
)
from sparsemesh.slope.optimality import compute_relative_gap
from sparsemesh.slope.sorted_l1 import compute_norm, validate_penalty
from sparsemesh.slope.validation import validate_count, validate_data, validate_number


@dataclass(frozen=True)
class AmpResult:
    coef: Floats
    lam: Floats  # the penalty whose solution `coef` approaches, for the loss ½‖y − Xβ‖²
    gap: float  # the relative duality gap at `lam`
    converged: bool
    iterations: int


def amp(
    X: ArrayLike,
    y: ArrayLike,
    alpha: ArrayLike | None = None,
    *,
    lam: ArrayLike | None = None,
    tol: float = 1e-8,
    max_iterations: int = 200,
    callback: Callable[[Floats], object] | None = None,
) -> AmpResult:
    """Run AMP with thresholds of `alpha` (p,) times the noise level, or for the penalty `lam` (p,).

    The loss is ½‖y − Xβ‖², not divided by N: `solve(X, y, result.lam / N)` is the same problem.
    It stops at a relative duality gap of `tol`. `callback` receives each iterate. Raises
    `AmpDivergedError` if the iteration diverges, or ends with a higher objective than β = 0.
    """
    design, response, correlation = validate_data(X, y)
    row_count, p = design.shape
    column_energy = float(np.linalg.norm(design) ** 2 / p) or 1.0
    if alpha is not None and lam is None:
        denoiser = Denoiser(validate_penalty(alpha, p, "alpha"), row_count, column_energy)
        require_admissible(denoiser.weights, row_count / p)
    elif lam is not None and alpha is None:
        denoiser = FixedPenaltyDenoiser(validate_penalty(lam, p, "lam"), row_count, column_energy)
    else:
        raise InputError("give either alpha or lam, but not both")
    tol = validate_number(tol, "tol", allow_zero=True)
    max_iterations = validate_count(max_iterations, "max_iterations")
    residual, null_energy = AmpResidual(DesignMatrix(design, response), 1), response @ response

    def sum_rows(beta: Floats, onsager: Floats) -> RowSums:
        residual.update_estimate(beta, onsager)
        return residual.compute_sums()

    initial_sums = RowSums(correlation[None], np.array([null_energy]))
    iterations = pairwise(iterate_amp([denoiser], initial_sums, sum_rows))
    iteration_count = 0
    for previous, current in islice(iterations, max_iterations):
        iteration_count += 1
        state = current.states[0]
        if callback is not None:
            callback(state.beta)
        gradient = state.onsager * previous.sums.correlation[0] - current.sums.correlation[0]
        weights = np.maximum(state.lam, 0.0) if lam is None else denoiser.weights
        loss = float(np.sum(residual.uncorrected**2) / 2)
        if (gap := compute_relative_gap(loss, gradient, state.beta, weights)) <= tol:
            break
    objective = loss + compute_norm(state.beta, weights)
    if gap > tol and (state.onsager >= 1 or objective > null_energy / 2):
        raise AmpDivergedError(iteration_count)
    return AmpResult(state.beta, weights, gap, gap <= tol, iteration_count)
