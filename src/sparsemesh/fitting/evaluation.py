"""Scores the fit on held-out rows, at each node and, by one sum, over the network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Ints
from sparsemesh.data.shard import Shard
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.objectives.probability import compute_probabilities
from sparsemesh.protocol.aggregation import Aggregator

# The network's AUC ranks rows by these bins of the score, which are narrowest near its mean.
_BIN_COUNT, _BIN_SCALE = 256, 0.3
_MIN_PROBABILITY = 1e-15


class ScoreSums(NamedTuple):
    row_count: int
    response_sum: float  # this and the next are about the training rows' mean
    response_squares: float
    squared_errors: float
    log_loss: float
    correct_count: int
    class_counts: Ints | None  # (2, ranks), for signs


def evaluate_fit(
    aggregator: Aggregator,
    fit: FitResult,
    shards: Sequence[Shard],
    center: float,
    is_binary: bool,
    min_rows: int,
) -> None:
    """Add the scores to `fit`. A node with fewer than `min_rows` reports none of its own."""
    sums, own_scores = [], []
    for (X, y), coef, intercept in zip(shards, fit.coef, fit.intercept, strict=True):
        scores, classes = X @ coef + intercept, (y > 0).astype(int)
        centered, errors = y - center, y - scores
        own = ScoreSums(
            len(y),
            centered.sum(),
            float(centered @ centered),
            float(errors @ errors),
            0.0,
            0,
            None,
        )
        exact = own
        if is_binary:
            likelihoods = compute_probabilities(y * scores, fit.details).clip(_MIN_PROBABILITY)
            bins = (0.5 + np.arctan((scores - center) / _BIN_SCALE) / np.pi) * (_BIN_COUNT - 1)
            own = own._replace(
                log_loss=-np.log(likelihoods).sum(),
                correct_count=int(((scores > 0) == classes).sum()),
                class_counts=_count_classes(classes, bins.astype(int), _BIN_COUNT),
            )
            ranks = np.unique(scores, return_inverse=True)[1]
            exact = own._replace(class_counts=_count_classes(classes, ranks, len(y)))
        sums.append(own)
        own_scores.append(_compute_scores(exact))
    fit.details["holdout"] = aggregator.all_reduce(
        "evaluate", sums.__getitem__, _compute_scores, dict[str, float]
    )
    fit.details["holdout"]["rows"] = int(fit.details["holdout"]["rows"])
    is_reported = np.array([own.row_count >= min_rows for own in sums])
    for name in own_scores[0]:
        values = np.array([own[name] for own in own_scores])
        values = values if name == "rows" else np.where(is_reported, values, np.nan)
        fit.node_details[f"holdout_{name}"] = values


def _count_classes(classes: Ints, ranks: Ints, size: int) -> Ints:
    return np.bincount(classes * size + ranks, minlength=2 * size).reshape(2, size)


def _compute_scores(sums: ScoreSums) -> dict[str, float]:
    """A score is NaN if the rows do not define it."""
    count = sums.row_count or math.nan
    if sums.class_counts is None:
        variation = sums.response_squares - sums.response_sum**2 / count
        r_squared = 1 - sums.squared_errors / variation if variation > 0 else math.nan
        return {
            "rows": sums.row_count,
            "r2": r_squared,
            "rmse": (sums.squared_errors / count) ** 0.5,
        }
    negatives, positives = sums.class_counts.astype(float)
    ordered_pairs = positives @ (np.cumsum(negatives) - negatives / 2)
    return {
        "rows": sums.row_count,
        "auc": ordered_pairs / (negatives.sum() * positives.sum() or math.nan),
        "log_loss": sums.log_loss / count,
        "accuracy": sums.correct_count / count,
    }
