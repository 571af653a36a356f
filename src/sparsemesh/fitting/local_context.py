"""Builds the `Local` that a method is given, and sums the constants that it asks for."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config import Settings
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.fitting.problem import Problem
from sparsemesh.methods import Local
from sparsemesh.objectives.local_loss import LocalLoss
from sparsemesh.objectives.loss import Loss
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.transport import ArrayFormat


class Smoothness(NamedTuple):
    max_lipschitz: float
    mean_curvature: float


def build_node_loss_getter(
    designs: Sequence[DesignMatrix], loss: Loss, divisor: float, use_float32: bool = False
) -> Callable[[], list[LocalLoss]]:
    """Return a function that builds a `LocalLoss` for each of `designs` on its first call."""
    return cache(lambda: [LocalLoss([design], loss, divisor, use_float32) for design in designs])


class LocalFactory:
    """Serves one set of `columns` of a problem, so that each constant is paid for once."""

    def __init__(
        self, aggregator: Aggregator, problem: Problem, columns: Ints, use_float32: bool
    ) -> None:
        self._aggregator, self.problem, self.columns = aggregator, problem, columns
        self._links = aggregator.network.links
        designs: Sequence[DesignMatrix] = problem.designs
        if len(columns) < problem.width:
            designs = [design.select_columns(columns) for design in designs]
        divisor = problem.row_count / self._links.constants.node_count if problem.row_count else 1
        self.loss = LocalLoss(designs, problem.loss, divisor, use_float32)
        self._get_node_losses = build_node_loss_getter(designs, problem.loss, divisor, use_float32)
        self._get_smoothness = cache(self._sum_smoothness)
        self._get_link_curvature = cache(self._find_link_curvature)

    def create_local(self, lams: Floats, settings: Settings) -> Local:
        problem = self.problem
        # Without the total row count, each node weights the penalty by its own rows instead.
        weights = [1 if problem.row_count else design.row_count for design in problem.designs]
        return Local(
            self.loss,
            problem.penalty.select_features(self.columns),
            np.array(weights)[:, None, None] * lams[:, None],
            self._links,
            settings,
            settings.on_loss == "skip" and len(self._links) > 0,
            self._get_smoothness,
            self._get_link_curvature,
            self._get_node_losses,
            settings.seed,
            settings.schedule == "asynchronous",
        )

    def _sum_smoothness(self) -> tuple[float, float]:
        lipschitz = self.loss.lipschitz.ravel()
        shares = self.loss.mean_curvature.ravel() / self._links.constants.node_count
        total = self._aggregator.all_reduce(
            "setup", lambda node: Smoothness(lipschitz[node], shares[node]), lambda x: x, Smoothness
        )
        return total.max_lipschitz or 1.0, total.mean_curvature or 1.0

    def _find_link_curvature(self) -> Floats:
        problem = self.problem
        if problem.curvature is None:
            return self._aggregator.log.run_step(Floats, self._exchange_curvature)
        curvature = problem.loss.max_curvature * problem.curvature[self.columns]
        typical = curvature.mean() or 1.0
        if not problem.penalty.is_separable:
            return np.array(typical)
        return np.where(curvature > 0, curvature, typical)

    def _exchange_curvature(self) -> Floats:
        """One round between neighbors replaces a sum over all."""
        network = self._aggregator.network
        network.set_phase("setup")
        inbox = network.exchange_arrays(self.loss.mean_curvature, ArrayFormat(Encoding()))
        return (inbox.links.spread(inbox.own) + inbox.theirs) / 2
