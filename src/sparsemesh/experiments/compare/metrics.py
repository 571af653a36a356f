"""What a comparison measures in each round, beside the distance."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.data.shard import Shard
from sparsemesh.experiments.compare.reference import (
    ReferenceSolution,
    build_scaled_design_matrices,
)
from sparsemesh.fitting.model import load_loss, make_penalty
from sparsemesh.objectives.loss import SquaredLoss
from sparsemesh.objectives.node_offset import ProfiledLoss
from sparsemesh.results.metrics import compute_direction_error

_MAX_SCORES_PER_BATCH = 10**7


class CurveMetrics:
    def __init__(
        self,
        settings: Settings,
        shards: Sequence[Shard],
        reference: ReferenceSolution,
        truth: Floats | None,
    ) -> None:
        shards = [shards[node] for node in reference.nodes]
        self._reference, self._loss = reference, load_loss(settings)
        self._truth = truth if truth is not None and truth.shape == reference.coef.shape else None
        self._penalty = make_penalty(settings, len(reference.coef))
        self._transform, self._designs = build_scaled_design_matrices(settings, shards)
        if is_profiled := settings.intercept and not isinstance(self._loss, SquaredLoss):
            self._loss = ProfiledLoss(self._loss)
        responses = [x.y for x in shards] if is_profiled else [x.y for x in self._designs]
        self._y, ends = np.concatenate(responses), np.cumsum(list(map(len, responses))).tolist()
        ends = ends if settings.node_intercepts else ends[-1:]
        self._intercept_rows = [slice(*pair) for pair in pairwise([0, *ends])]

    def score_nodes(self, coef: Floats) -> tuple[float, float | None]:
        """Return the largest relative distance from the mean, and the error to the truth."""
        spread = np.linalg.norm(coef - coef.mean(axis=0), axis=1).max()
        error = None if self._truth is None else compute_direction_error(coef, self._truth)
        return float(spread / (np.linalg.norm(self._reference.coef) or 1)), error

    def compute_objective_gaps(self, means: Floats) -> list[float]:
        """The pooled objective at each row of `means`, with its best intercept, less the least."""
        betas = self._transform.to_working(np.vstack([self._reference.coef, means]))
        batch_count = min(len(betas), 1 + len(betas) * len(self._y) // _MAX_SCORES_PER_BATCH)
        with np.errstate(all="ignore"):  # a diverged run overflows
            values = np.concatenate(
                [self._compute_objectives(x) for x in np.array_split(betas, batch_count)]
            )
        return (values[1:] - values[0]).tolist()

    def _compute_objectives(self, betas: Floats) -> Floats:
        scores = np.concatenate([design.multiply(betas) for design in self._designs], axis=1)
        losses = [self._loss.compute_value(self._y[x], scores[:, x]) for x in self._intercept_rows]
        penalties = (self._reference.lam or 0) * self._penalty.compute_value(betas)
        return np.concatenate(losses, axis=1).mean(axis=1) + penalties
