"""The AMP iteration, written on sums over rows so that the rows may be on many nodes.

Penalties are for the loss ½‖y − Xβ‖². Several penalties run together, along the first axis.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.errors import RunError
from sparsemesh.slope.sorted_l1 import compute_prox, count_clusters

# Relative to ‖y‖². While AMP converges, ‖z‖² stays of that order or decreases.
_MAX_ENERGY_RATIO = 100.0


class AmpDivergedError(RunError):
    """AMP does not converge on this design."""

    def __init__(self, iterations: int) -> None:
        super().__init__(
            f"AMP diverged by iteration {iterations}. It needs a design with independent, centered "
            "entries of one scale; sparsemesh.slope.solve works on any design"
        )


class RowSums(NamedTuple):
    correlation: Floats  # Xᵀz (penalties, features)
    energy: Floats  # ‖z‖² (penalties,)


class AmpResidual:
    """The residuals (penalties, rows) of one set of rows, initially for β = 0."""

    def __init__(self, design: DesignMatrix, penalty_count: int) -> None:
        self._design = design
        self.uncorrected = np.tile(design.y, (penalty_count, 1))  # y − Xβ
        self.corrected = self.uncorrected  # z, which includes the Onsager term

    def update_estimate(self, beta: Floats, onsager: Floats) -> None:
        """Advance to the iterate `beta` (penalties, features) with `onsager` (penalties,)."""
        self.uncorrected = self._design.y - self._design.multiply(beta)
        self.corrected = self.uncorrected + onsager[:, None] * self.corrected

    def compute_sums(self) -> RowSums:
        z = self.corrected
        return RowSums(self._design.multiply_transpose(z), (z * z).sum(axis=1))


@dataclass(frozen=True)
class AmpState:
    """The iterate for one penalty."""

    beta: Floats
    thresholds: Floats  # those that produced β, in the units of Xᵀz
    onsager: float = 0.0  # β's cluster count divided by the row count
    energy: float = 0.0  # the ‖z‖² that produced β
    residual_gain: float = 1.0  # z / (y − Xβ) if β had been constant; only for a given penalty

    @property
    def lam(self) -> Floats:
        """The penalty whose solution is β, if β is a fixed point."""
        return (1 - self.onsager) * self.thresholds


@dataclass(frozen=True)
class Denoiser:
    """The update of β from Xᵀz (`correlation`) and ‖z‖² (`energy`), for one penalty."""

    weights: Floats
    row_count: int
    column_energy: float  # ‖X‖²/p, which is 1 for N(0, 1/n) entries

    def compute_step(self, state: AmpState, correlation: Floats, energy: float) -> AmpState:
        """Threshold at `weights` (α) times the noise level of Xᵀz."""
        noise_level = math.sqrt(self.column_energy * energy / self.row_count)
        return self._apply_thresholds(state, correlation, energy, self.weights * noise_level)

    def _apply_thresholds(
        self, state: AmpState, correlation: Floats, energy: float, thresholds: Floats
    ) -> AmpState:
        scale = self.column_energy
        beta = compute_prox(state.beta + correlation / scale, thresholds / scale)
        return AmpState(beta, thresholds, count_clusters(beta) / self.row_count, energy)


class FixedPenaltyDenoiser(Denoiser):
    """Adapts the thresholds so that any fixed point minimizes ½‖y − Xβ‖² + J(β; `weights`)."""

    def compute_step(self, state: AmpState, correlation: Floats, energy: float) -> AmpState:
        def apply_gain(gain: float, thresholds: Floats) -> AmpState:
            new_state = self._apply_thresholds(state, correlation, energy, thresholds)
            return replace(new_state, residual_gain=gain)

        def try_cluster_count(cluster_count: int) -> AmpState:
            gain = self.row_count / (self.row_count - cluster_count)
            return apply_gain(gain, gain * self.weights)

        def is_upper_bound(cluster_count: int) -> bool:
            return try_cluster_count(cluster_count).onsager <= cluster_count / self.row_count

        if state.energy == 0:
            # First step: bisect for the cluster count that its own thresholds reproduce.
            cluster_counts = range(min(self.row_count - 1, self.weights.size))
            return try_cluster_count(bisect_left(cluster_counts, True, key=is_upper_bound))
        # Thresholds of gain·weights have the right fixed point, but can oscillate. Thresholds
        # proportional to ‖z‖ are stable. Their geometric mean has both properties.
        gain = 1 + state.onsager * state.residual_gain
        proportional = state.thresholds * math.sqrt(energy / state.energy)
        return apply_gain(gain, np.sqrt(proportional * gain * self.weights))


class AmpIteration(NamedTuple):
    states: list[AmpState]
    sums: RowSums  # of the residuals of `states`
    next_states: list[AmpState]


def iterate_amp(
    denoisers: list[Denoiser], sums: RowSums, sum_rows: Callable[[Floats, Floats], RowSums]
) -> Iterator[AmpIteration]:
    """Yield each iteration from β = 0 indefinitely, or raise `AmpDivergedError`.

    `sums` is for z = y. Between yields, `sum_rows(beta, onsager)` is called once. It must pass its
    arguments to every `AmpResidual.update_estimate`, and return the total of their `compute_sums`.
    """
    zeros, max_energy = np.zeros(sums.correlation.shape[1]), _MAX_ENERGY_RATIO * sums.energy
    states = [AmpState(zeros, zeros) for _ in denoisers]
    for iteration in count(1):
        next_states = [
            denoiser.compute_step(state, correlation, energy)
            for denoiser, state, correlation, energy in zip(denoisers, states, *sums, strict=True)
        ]
        yield AmpIteration(states, sums, next_states)
        states = next_states
        sums = sum_rows(stack_estimates(states), np.array([state.onsager for state in states]))
        if not (sums.energy <= max_energy).all():  # also true for NaN
            raise AmpDivergedError(iteration)


def stack_estimates(states: list[AmpState]) -> Floats:
    return np.array([state.beta for state in states])
