"""The probability of the positive class. It is one half where the score is zero."""

import math
from typing import Any

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.objectives.normal import compute_normal_cdf

DEFAULT_LOGIT_SLOPE = 2.0  # near zero, this reads the score as the mean of ±1


def compute_probabilities(scores: Floats, details: dict[str, Any]) -> Floats:
    """`details` are a result's."""
    if link := details.get("link"):
        gain = link["gain"] * link.get("shrinkage", 1)
        return link["flip_rate"] + (1 - 2 * link["flip_rate"]) * compute_normal_cdf(gain * scores)
    return np.exp(-np.logaddexp(0, -details.get("logit_slope", DEFAULT_LOGIT_SLOPE) * scores))


def compute_logit_slope(mean: float, score_power: float, r_squared: float) -> float:
    """For least squares on signs: the multiple of the score nearest the log-odds of LDA."""
    variance = 1 - mean**2
    if variance <= 0 or not score_power + mean**2:
        return DEFAULT_LOGIT_SLOPE
    covariance = math.sqrt(r_squared * score_power * variance)
    slope = 2 * covariance / variance / (score_power * max(1 - r_squared, 0.01) or 1)
    center_logit = 2 * math.atanh(mean) + slope * mean * covariance / variance
    return (slope * score_power + mean * center_logit) / (score_power + mean**2)
