"""What all nodes know about the pooled data after set-up."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config.model import ModelOptions
from sparsemesh.data.scaling import (
    Moments,
    Scaling,
    center_moments,
    compute_moments,
    find_constant_columns,
    merge_moments,
)
from sparsemesh.data.shard import Shard
from sparsemesh.errors import InputError
from sparsemesh.fitting.exact_moments import to_centered_moments, to_exact_moments
from sparsemesh.objectives.penalties import Penalty
from sparsemesh.protocol.aggregation import Aggregator

# With over twice this many features, early iterates are dense, so `admm` starts on this many.
SCREENED_FEATURE_COUNT = 1024
MIN_SCREENED_COUNT = 256  # with few rows, it starts on as many features as rows, or this many
# The smallest share of the response's variance assumed to be noise. Least squares on the signs of
# a Gaussian score leaves 1 − 2/π.
_MIN_NOISE_SHARE = {True: 0.36, False: 0.1}


class GlobalStatistics(NamedTuple):
    """In working units."""

    scaling: Scaling
    row_count: int
    is_binary: bool  # whether every response is ±1
    response_mean: float  # before centering
    null_mse: float  # the mean squared residual of β = 0
    noise_mse: float  # a guess at that of the best β, from the marginal correlations
    significant_count: int  # of those correlations
    lam_max: float  # the smallest λ whose solution is zero
    curvature: Floats  # (features,) the columns' mean squares
    screened_features: Ints | None  # those most correlated with the response
    is_quantized: bool  # whether the response has 4 to 16 levels


def sum_global_statistics(
    aggregator: Aggregator, shards: Sequence[Shard], options: ModelOptions, penalty: Penalty
) -> GlobalStatistics:
    def get_moments(node: int) -> Moments:
        moments = compute_moments(shards[node])
        return center_moments(moments) if options.node_intercepts else moments

    if aggregator.masker:
        return aggregator.all_reduce(
            "setup",
            lambda node: to_exact_moments(get_moments(node)),
            lambda total: compute_global_statistics(to_centered_moments(total), options, penalty),
            GlobalStatistics,
        )
    return aggregator.all_reduce(
        "setup",
        get_moments,
        lambda total: compute_global_statistics(total, options, penalty),
        GlobalStatistics,
        merge_moments,
    )


def compute_global_statistics(
    moments: Moments, options: ModelOptions, penalty: Penalty
) -> GlobalStatistics:
    if not np.isfinite(moments.squares).all():
        raise InputError("--data has values too large to square; rescale them")
    scaling = Scaling.from_moments(moments, bool(options.intercept), bool(options.standardize))
    row_count, offset = moments.row_count, moments.mean * (not options.intercept)
    squares = moments.squares / row_count + offset**2
    linear = scaling.to_data_units(moments.products / row_count + offset[:-1] * offset[-1])
    curvature = scaling.to_data_units(scaling.to_data_units(squares[:-1]))
    screened, count = None, min(max(row_count, MIN_SCREENED_COUNT), SCREENED_FEATURE_COUNT)
    if len(linear) > 2 * count:
        screened = np.sort(np.argsort(-np.abs(linear), kind="stable")[:count])
    null_mse = float(squares[-1])
    gains = (linear / np.sqrt(np.where(curvature > 0, curvature, np.inf))) ** 2
    gains = gains[gains > 2 * math.log(len(gains) + 1) * null_mse / row_count]
    is_constant = options.intercept and find_constant_columns(moments)[-1]
    return GlobalStatistics(
        scaling,
        row_count,
        moments.is_binary,
        float(moments.mean[-1]),
        null_mse,
        max(null_mse - gains.sum(), _MIN_NOISE_SHARE[moments.is_binary] * null_mse),
        len(gains),
        0.0 if is_constant else penalty.dual_norm(linear),
        curvature,
        screened,
        moments.quantized_count > 0 and not moments.continuous_count,
    )
