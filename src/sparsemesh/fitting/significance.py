"""Tests that decide a fit's warnings. They send no message."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.data.shard import Shard
from sparsemesh.fitting.path import CrossValidatedPath, PathPoint
from sparsemesh.objectives.link_function import SIGNIFICANT_NATS, compute_correlation_statistic

# The probability that any node of a sound network is reported as reversed, if there is no signal.
_FALSE_ALARM_RATE = 0.01


def compute_null_threshold(degrees_of_freedom: float, feature_count: int) -> float:
    """Return a log-likelihood ratio that the best features of pure noise rarely reach."""
    size = max(degrees_of_freedom, 1)
    return size * (0.5 + math.log(max(feature_count / size, 1))) + SIGNIFICANT_NATS


def is_significant(point: PathPoint, row_count: int, feature_count: int) -> bool:
    """Whether a least-squares fit is better than chance."""
    ratio = -row_count / 2 * math.log(max(1 - point.r_squared, 1e-300))
    return ratio > compute_null_threshold(point.degrees_of_freedom, feature_count)


def is_predictive(path: CrossValidatedPath) -> bool:
    """Whether the best model beats the empty one on held-out rows, whatever its size."""
    statistics = path.statistics
    r_squared = 1 - path.best.mse / statistics.null_mse if statistics.null_mse else 0
    return is_significant(
        path.best._replace(degrees_of_freedom=1, r_squared=r_squared), statistics.row_count, 1
    )


def find_reversed_nodes(shards: Sequence[Shard], coef: Floats, node_count: int) -> Bools:
    """Return which nodes' responses correlate negatively with their fitted values."""
    threshold = NormalDist().inv_cdf(_FALSE_ALARM_RATE / node_count)
    pairs = zip(shards, coef, strict=True)
    return (
        np.array([compute_correlation_statistic(y, X @ own) for (X, y), own in pairs]) < threshold
    )
