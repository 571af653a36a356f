"""Tells stuck sensors from nodes that hold one class by design, such as a registry of cases.

Both report one sign. A stuck sensor's scores are distributed as everyone's; a registry's are
distributed as those of its class. The first is ignored. The second contributes its rows, and each
class is reweighted to its share at the other nodes, so that the intercept and link stay theirs.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.protocol.aggregation import Aggregator

MIN_CLASS_SIZE = 20  # fewer rows can be fitted whatever their signs
_MAX_MINORITY_SHARE = 0.02
# Log-likelihood ratios: that one class is no accident, and that a sensor is stuck.
_SINGLE_CLASS_NATS, _STUCK_NATS = 5, 2
_MIN_ORDINARY_SHARE = 0.2
_MIN_SCORE_MOMENT = 1e-9  # exceeds the rounding error of a variance of scores with unit RMS


class NodeRoles(NamedTuple):
    is_ordinary: Bools  # (nodes,) only these calibrate the link
    is_stuck: Bools  # (nodes,)
    class_weights: Floats  # (2,) for y = −1 and y = +1

    @classmethod
    def create_ordinary(cls, node_count: int) -> "NodeRoles":
        return cls(np.ones(node_count, dtype=bool), np.zeros(node_count, dtype=bool), np.ones(2))

    def get_row_weights(self, signs: Floats) -> Floats:
        return self.class_weights[(signs > 0).astype(int)]


class ClassSums(NamedTuple):
    counts: Floats  # (2,)
    score_sums: Floats  # (2,)
    score_squares: float


def find_single_class_nodes(signs: list[Floats], response_mean: float, node_count: int) -> Bools:
    """Return which nodes hold nearly one class, in more rows than the base rate explains."""
    counts = np.array(list(map(_count_classes, signs)))
    base_rates = (1 + response_mean * np.array([-1, 1])) / 2
    expected = counts.sum(axis=1, keepdims=True) * base_rates
    divergence = (counts * np.log(np.maximum(counts, 1) / expected)).sum(axis=1)
    is_skewed = counts.min(axis=1) <= _MAX_MINORITY_SHARE * counts.sum(axis=1)
    return is_skewed & (divergence > _SINGLE_CLASS_NATS + math.log(node_count))


def assign_roles(
    aggregator: Aggregator,
    signs: list[Floats],
    scores: list[Floats],
    is_single_class: Bools,
    row_count: int,
) -> tuple[NodeRoles, ClassSums | None]:
    """Also return the sums over the ordinary nodes, or None if they have too few rows."""

    def sum_classes(is_included: Bools) -> ClassSums:
        def compute_sums(node: int) -> ClassSums:
            classes, own = (signs[node] > 0).astype(int), is_included[node] * scores[node]
            counts = is_included[node] * _count_classes(signs[node])
            return ClassSums(counts, np.bincount(classes, own, 2).astype(float), float(own @ own))

        return aggregator.all_reduce("refit", compute_sums, lambda total: total, ClassSums)

    ordinary = sum_classes(~is_single_class)
    ordinary_count = ordinary.counts.sum()
    if ordinary.counts.min() < MIN_CLASS_SIZE or ordinary_count < _MIN_ORDINARY_SHARE * row_count:
        # Only the pooled rows hold both classes.
        return NodeRoles.create_ordinary(len(signs)), None
    mean = ordinary.score_sums.sum() / ordinary_count
    variance = ordinary.score_squares / ordinary_count - mean**2
    is_stuck = np.zeros_like(is_single_class)
    for node in np.flatnonzero(is_single_class):
        class_mean = (ordinary.score_sums / ordinary.counts)[int(signs[node].mean() > 0)]
        contrast = (scores[node] - class_mean) ** 2 - (scores[node] - mean) ** 2
        is_stuck[node] = contrast.sum() > 2 * _STUCK_NATS * variance
    counts = sum_classes(~is_stuck).counts
    weights = ordinary.counts / counts
    # At this scale the weights sum to the effective sample size.
    weights = weights * ordinary_count / (counts @ weights**2)
    return NodeRoles(~is_single_class, is_stuck, weights), ordinary


def normalize_model(theta: Floats, sums: ClassSums, has_intercept: bool) -> Floats:
    """Regress the signs in `sums` on the scores of `theta`; return that fit with unit RMS score.

    `theta` has shape (nodes, 1 + features), with the offset first. Single-class rows bias its
    offset and norm, and the refit's steps barely change the norm, so the bias would reach the link.
    """
    row_count = sums.counts.sum()
    sign_mean = has_intercept * (sums.counts[1] - sums.counts[0]) / row_count
    score_mean = has_intercept * sums.score_sums.sum() / row_count
    variance = sums.score_squares / row_count - score_mean**2
    covariance = (sums.score_sums[1] - sums.score_sums[0]) / row_count - sign_mean * score_mean
    if min(variance, covariance) <= _MIN_SCORE_MOMENT:
        return theta
    slope = covariance / variance
    fitted = slope * theta
    fitted[:, 0] += sign_mean - slope * score_mean
    return fitted / math.sqrt(slope * covariance + sign_mean**2)


def _count_classes(signs: Floats) -> Floats:
    return np.bincount(signs > 0, minlength=2).astype(float)
