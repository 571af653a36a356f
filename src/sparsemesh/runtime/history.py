"""Samples of a block's progress, for the live view and the report. They grow as log(rounds)."""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.fitting.job import Job
from sparsemesh.protocol.traffic import count_bytes

_EVERY_ROUND_UNTIL = 16


class HistorySample(NamedTuple):
    round: int
    phase: str
    bytes: int  # sent so far
    residual: float | None  # the largest relative change per round of any node's iterate


class History:
    def __init__(self) -> None:
        self.samples: list[HistorySample] = []
        self.next_round = 0
        self.residual: float | None = None
        self._previous_round, self._previous_coef = 0, np.zeros((0, 0))

    def record_step(self, job: Job) -> None:
        """Sample four rounds of each doubling, and the first round of each phase."""
        round, phase = job.network.round, job.network.phase
        # Inline, the components of a split graph go through the same rounds one after another.
        if round >= self.next_round or (
            round > self.samples[-1].round and phase != self.samples[-1].phase
        ):
            self._take_sample(job)

    def discard_later_samples(self, round: int) -> None:
        """See `Network.discard_rounds`."""
        self.samples = [sample for sample in self.samples if sample.round <= round]

    def _take_sample(self, job: Job) -> None:
        network, (_, coef) = job.network, job.get_progress()
        coef, previous, residual = coef.reshape(len(coef), -1), self._previous_coef, None
        if previous.shape == coef.shape and self._previous_round < network.round:
            change, squares = coef - previous, np.vecdot(coef, coef) + np.vecdot(previous, previous)
            distance = math.sqrt(2 * (np.vecdot(change, change) / (squares + 1e-300)).max())
            residual = distance / (network.round - self._previous_round) if distance > 0 else None
        self._previous_round, self._previous_coef = network.round, coef
        self.residual = residual or self.residual
        byte_count = count_bytes(network.traffic)
        self.samples.append(HistorySample(network.round, network.phase, byte_count, residual))
        # Multiples of a power of two, so that all nodes sample the same rounds.
        spacing = 1 if network.round < _EVERY_ROUND_UNTIL else 1 << (network.round.bit_length() - 3)
        self.next_round = (network.round // spacing + 1) * spacing
