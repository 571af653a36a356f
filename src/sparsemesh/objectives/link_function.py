"""How a node's signs follow a score t: P(y = 1) = flip + (1 − 2·flip)·Φ(gain·t).

A node is typical, sharing one flip rate and gain with the others; or the reverse of typical; or has
a pair of its own. Everything is tabulated over the margin y·t, so the likelihood of every pair is
one small matrix product.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats

_TYPICAL_FLIPS = np.array([0.001, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4])
_FLIPS = np.concatenate([_TYPICAL_FLIPS, [0.5], 1 - _TYPICAL_FLIPS[::-1]])
_GAINS = 2 ** np.linspace(-4, 4, 17)
# A larger gain in one step leaves too few rows near the boundary to estimate the next step.
_TYPICAL_GAINS = _GAINS[_GAINS <= 4]
_ATYPICAL_SHARES = np.array([0.01, 0.5])
_MARGIN_KNOTS = 0.1 * np.sinh(np.linspace(-7, 7, 257))
# Weak signals cannot distinguish flips from noise. This prior, in nats per unit, breaks the tie.
_FLIP_RATE_PENALTY = 10
_MIN_CLASS_SIZE = 3
_OFFSET_STEP_COUNT = 4
SIGNIFICANT_NATS = 3


class NoiseHyperparameters(NamedTuple):
    """Indices into the tables of atypical shares, typical flip rates and typical gains."""

    share_index: int = 0
    flip_index: int = _TYPICAL_FLIPS.tolist().index(0.05)
    gain_index: int = _GAINS.tolist().index(1)

    @classmethod
    def from_evidence(cls, evidence: Floats) -> "NoiseHyperparameters":
        """Return the mode, given the sum over nodes of `NodeLikelihood.compute_evidence`."""
        log_posterior = evidence - _FLIP_RATE_PENALTY * _TYPICAL_FLIPS[:, None]
        return cls(*map(int, np.unravel_index(log_posterior.argmax(), evidence.shape)))

    @property
    def gain(self) -> float:
        return float(_GAINS[self.gain_index])

    @property
    def score_scale(self) -> float:
        """Scales the score to unit gain, but never down: the best nodes would leave the table."""
        return max(self.gain, 1.0)

    def get_typical_link(self) -> "LinkFunction":
        return _build_point_link(self.flip_index, self.gain_index)


class LinkFunction:
    """The probability of a sign, averaged over a `posterior` of shape (flip rates, gains)."""

    def __init__(self, posterior: Floats) -> None:
        _, cdf, density = _build_tables()
        self.flip_rate = float(_FLIPS @ posterior.sum(axis=1))
        contrast = (1 - 2 * _FLIPS) @ posterior
        probability, derivative = self.flip_rate + contrast @ cdf, contrast @ density
        self._score = derivative / probability
        self._information = derivative**2 / (probability * (1 - probability))

    def compute_score(self, margins: Floats) -> Floats:
        """Return the derivative of each row's log-likelihood with respect to its margin."""
        return np.interp(margins, _MARGIN_KNOTS, self._score, left=0, right=0)

    def compute_information(self, margins: Floats) -> Floats:
        return np.interp(margins, _MARGIN_KNOTS, self._information, left=0, right=0)


class NodeLikelihood:
    """The likelihood of one node's signs under every flip rate and gain, given their scores."""

    def __init__(self, signs: Floats, scores: Floats, has_intercept: bool) -> None:
        self.margins = signs * scores
        self._table = _build_tables()[0] @ _compute_histogram(self.margins)
        maximum = self._table.max()
        self._own_pair_evidence = maximum + math.log(np.exp(self._table - maximum).mean())
        self._may_be_atypical = not (has_intercept and _has_own_base_rate(signs, scores, maximum))

    def compute_evidence(self) -> Floats:
        """Return the log-likelihood under each value of `NoiseHyperparameters`."""
        shares = _ATYPICAL_SHARES[:, None, None] * self._may_be_atypical
        typical, reversed_typical = (
            table[: len(_TYPICAL_FLIPS), : len(_TYPICAL_GAINS)]
            for table in (self._table, self._table[::-1])
        )
        atypical = np.logaddexp(reversed_typical, self._own_pair_evidence) - math.log(2)
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-shares) + typical, np.log(shares) + atypical)

    def infer_link(self, hyperparameters: NoiseHyperparameters) -> LinkFunction:
        if not self._may_be_atypical:
            return hyperparameters.get_typical_link()
        share, index = _ATYPICAL_SHARES[hyperparameters.share_index], hyperparameters[1:]
        prior = np.full(self._table.shape, share / 2 / self._table.size)
        prior[index] += 1 - share
        prior[::-1][index] += share / 2
        posterior = prior * np.exp(self._table - self._table.max())
        return LinkFunction(posterior / posterior.sum())


def fit_link_offset(signs: Floats, scores: Floats, link: LinkFunction | None) -> float:
    """Start where the share of positive scores is that of the signs, and then follow `link`."""
    is_reversed = (
        link.flip_rate > 0.5 if link else compute_correlation_statistic(signs, scores) < -2
    )
    offset = -float(np.quantile(scores, np.mean((signs > 0) == is_reversed)))
    for _ in range(_OFFSET_STEP_COUNT) if link else ():
        assert link
        margins = signs * (scores + offset)
        # The added information damps a node whose rows are all far from the boundary.
        offset += (
            signs @ link.compute_score(margins) / (link.compute_information(margins).sum() + 1)
        )
    return offset


def get_uninformative_link() -> LinkFunction:
    """Return the link with flip rate 0.5, under which a node's rows have no weight."""
    return _build_point_link(len(_TYPICAL_FLIPS), 0)


def compute_null_log_likelihood(row_count: float, positive_count: float) -> float:
    """Return the log-likelihood of signs that follow only their base rate."""
    counts = positive_count, row_count - positive_count
    return sum(count * math.log(count / row_count) for count in counts if count)


def compute_correlation_statistic(y: Floats, scores: Floats) -> float:
    """Return √n times the correlation, which is standard normal if they are independent."""
    y, scores = y - y.mean(), scores - scores.mean()
    scale = math.sqrt(y @ y) * math.sqrt(scores @ scores / len(y))
    return float(y @ scores / scale) if scale else 0.0


def _has_own_base_rate(signs: Floats, scores: Floats, max_log_likelihood: float) -> bool:
    """Such a node fits no link, although its rows may be sound, unless they oppose the scores."""
    row_count, positive_count = len(signs), int((signs > 0).sum())
    if min(positive_count, row_count - positive_count) < _MIN_CLASS_SIZE:
        return True
    null = compute_null_log_likelihood(row_count, positive_count)
    if null <= max_log_likelihood + SIGNIFICANT_NATS:
        return False
    return compute_correlation_statistic(signs, scores) > -2


def _compute_histogram(margins: Floats) -> Floats:
    """Each row is shared linearly between the two nearest knots."""
    position = np.interp(margins, _MARGIN_KNOTS, np.arange(len(_MARGIN_KNOTS)))
    left = np.minimum(position.astype(int), len(_MARGIN_KNOTS) - 2)
    knots, weights = np.append(left, left + 1), np.append(left + 1 - position, position - left)
    return np.bincount(knots, weights, len(_MARGIN_KNOTS)).astype(float)


@cache
def _build_point_link(flip_index: int, gain_index: int) -> LinkFunction:
    posterior = np.zeros((len(_FLIPS), len(_GAINS)))
    posterior[flip_index, gain_index] = 1
    return LinkFunction(posterior)


@cache
def _build_tables() -> tuple[Floats, Floats, Floats]:
    """At the knots: the log-probability by flip rate and gain; Φ and its derivative by gain."""
    scaled = _GAINS[:, None] * _MARGIN_KNOTS
    cdf = np.vectorize(math.erfc)(-scaled / math.sqrt(2)) / 2
    density = _GAINS[:, None] * np.exp(-(scaled**2) / 2) / math.sqrt(2 * math.pi)
    flips = _FLIPS[:, None, None]
    return np.log(flips + (1 - 2 * flips) * cdf), cdf, density
