"""A job's rows: how they become a problem, and how its solutions return to the data's units.

`theta` is (nodes, …, 1 + features): the offset, and then the working coefficients.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.data.holdout import split_holdout
from sparsemesh.data.imputation import ObservedSums, fill_missing, sum_observed
from sparsemesh.data.scaling import Scaling
from sparsemesh.data.shard import Shard
from sparsemesh.data.transform import FeatureTransform, make_basis
from sparsemesh.errors import InputError
from sparsemesh.fitting.evaluation import evaluate_fit
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.fitting.intervals import compute_intervals
from sparsemesh.fitting.model import load_loss, make_penalty
from sparsemesh.fitting.problem import INTERCEPT_ID, Problem, build_penalized_problem
from sparsemesh.fitting.solver import JobContext
from sparsemesh.fitting.statistics import sum_global_statistics
from sparsemesh.objectives.loss import SquaredLoss
from sparsemesh.objectives.node_offset import ProfiledLoss, fit_offset
from sparsemesh.protocol.aggregation import Aggregator

_MIN_PRIVATE_SCORE_ROWS = 10  # a site with a policy reports its own scores only on this many


class JobData:
    """`shards` are the training rows."""

    def __init__(self, shards: Sequence[Shard], settings: Settings) -> None:
        splits = [split_holdout(shard, settings.holdout, settings.seed) for shard in shards]
        self.shards = [training for training, _ in splits]
        self._held_out = [held_out for _, held_out in splits if held_out]
        self._settings, self.feature_count = settings, shards[0].X.shape[1]
        self.loss = load_loss(settings)
        self.transform = FeatureTransform(make_basis(settings, self.feature_count))
        self._node_means: Floats | None = None  # (nodes, features) under `--node-intercepts`
        self._imputed_means: Floats | None = None

    def impute_means(self, aggregator: Aggregator) -> list[float]:
        def compute_sums(node: int) -> ObservedSums:
            return sum_observed(self.shards[node].X)

        if self._imputed_means is None:
            means = aggregator.all_reduce("setup", compute_sums, ObservedSums.compute_means, Floats)
            for shards in (self.shards, self._held_out):
                shards[:] = [Shard(fill_missing(X, means), y) for X, y in shards]
            self._imputed_means = means
        return self._imputed_means.tolist()

    def build_problem(self, context: JobContext, needs_statistics: bool) -> Problem:
        """Sets `context.statistics`, if they are needed."""
        settings, loss, centers = self._settings, self.loss, None
        shards = list(map(self.transform.basis.transform_shard, self.shards))
        penalty = make_penalty(settings, self.feature_count)
        if needs_statistics:
            statistics = sum_global_statistics(context.aggregator, shards, settings, penalty)
            context.statistics, scaling = statistics, statistics.scaling
            if loss.requires_signs and not statistics.is_binary:
                raise InputError(f"--objective {settings.objective} needs a two-valued response")
            if not loss.depends_on_residual:
                scaling = scaling._replace(response_center=0.0)
            self.transform = self.transform._replace(scaling=scaling)
        scalings = [self.transform.scaling] * len(shards)
        if settings.node_intercepts:
            scalings = [scalings[0].center_on_shard(x, loss.depends_on_residual) for x in shards]
            self._node_means = np.array([scaling.center for scaling in scalings])
            centers = np.array([scaling.response_center for scaling in scalings])
            loss = loss if isinstance(loss, SquaredLoss) else ProfiledLoss(loss)
        designs = list(map(Scaling.transform_shard, scalings, shards))
        problem = build_penalized_problem(designs, loss, penalty, context.statistics)
        problem.node_centers = centers
        return problem

    def to_theta(self, problem: Problem, beta: Floats) -> Floats:
        theta = problem.to_working_units(beta, self.feature_count)
        theta[..., 0] += self.transform.scaling.response_center
        theta = np.broadcast_to(theta, (len(self.shards), *theta.shape[1:]))
        if (centers := problem.node_centers) is not None:
            theta = theta.copy()
            for own, design, center in zip(theta, problem.designs, centers, strict=True):
                scores = design.multiply(own[..., 1:])
                own[..., :1] = center + fit_offset(self.loss, design.y, scores)
        return theta

    def to_data_units(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and the intercepts."""
        transform, offsets = self.transform, theta[:, 0]
        coef = transform.to_data(theta[:, 1:])
        if self._node_means is not None:
            return coef, offsets - (transform.basis.to_weights(coef) * self._node_means).sum(axis=1)
        return coef, transform.compute_intercept(coef) + (
            offsets - transform.scaling.response_center
        )

    def assess_fit(
        self, context: JobContext, problem: Problem, fit: FitResult, is_private: bool
    ) -> None:
        """Add to `fit` the held-out scores and the intervals that the settings ask for."""
        settings, aggregator, statistics = self._settings, context.aggregator, context.statistics
        assert statistics
        aggregator.rider = None
        # A node that the refit found reversed is assessed as the refit read it.
        is_reversed = fit.node_details.get("flip_rate", np.zeros(len(self.shards))) > 0.5
        if settings.holdout:
            held_out = [
                Shard(X, _mirror_response(y, training.y) if is_mirrored else y)
                for (X, y), training, is_mirrored in zip(
                    self._held_out, self.shards, is_reversed, strict=True
                )
            ]
            min_rows = _MIN_PRIVATE_SCORE_ROWS if is_private else 1
            center, is_binary = statistics.response_mean, statistics.is_binary
            evaluate_fit(aggregator, fit, held_out, center, is_binary, min_rows)
        if settings.confidence:
            if not statistics.is_binary:  # for signs, `fit` is on the scale of the rows as they are
                designs = [
                    DesignMatrix(x.X, _mirror_response(x.y, x.y), x.shift) if is_mirrored else x
                    for x, is_mirrored in zip(problem.designs, is_reversed, strict=True)
                ]
                problem = replace(problem, designs=designs)
            beta = self.transform.to_working(fit.coef)
            if problem.feature_ids[0] == INTERCEPT_ID:
                offsets = fit.intercept - self.transform.compute_intercept(fit.coef)
                beta = np.column_stack([offsets, beta])
            fit.details["intervals"] = compute_intervals(
                aggregator, problem, beta, self.transform, settings.confidence
            )


def _mirror_response(y: Floats, training: Floats) -> Floats:
    return training.min() + training.max() - y
