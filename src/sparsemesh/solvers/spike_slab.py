"""Sparse coefficients from a quadratic log-likelihood, under an empirical spike-and-slab prior.

Each coefficient is either zero or normal. A strong sparse signal then gets an unshrunk fit on its
support, and a dense one gets a ridge fit, where hard selection would add error.
"""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints

_MAX_SWEEPS, _DAMPING, _INCLUSION_TOLERANCE = 40, 0.7, 5e-3
# In squared standard errors. A narrower slab is indistinguishable from the spike; the ridge of a
# wider one is below rounding error.
_SLAB_VARIANCE_RANGE = (2.0, 1e8)
# Truncation may add this fraction of the expected squared error, or this many squared standard
# errors, whichever is larger.
_TRUNCATION_BUDGET_FRACTION, _MIN_TRUNCATION_BUDGET = 0.25, 3.0


class Posterior(NamedTuple):
    mean: Floats
    inclusion: Floats  # the probability that each coefficient is non-zero
    slab_variance: float  # the prior variance of a non-zero coefficient
    degrees_of_freedom: float
    ridge: Floats  # the mean solves (hessian + diag(ridge))·θ = linear


class Selection(NamedTuple):
    support: Ints
    ridge: Floats  # on the support
    degrees_of_freedom: float


def select_features(hessian: Floats, linear: Floats, feature_count: int) -> Selection:
    """Return a sparse ridge problem whose solution is near the posterior mean.

    The parameters are those of `compute_posterior`.
    """
    posterior = compute_posterior(hessian, linear, feature_count)
    order = np.argsort(-posterior.inclusion, kind="stable")
    metric = hessian[np.ix_(order, order)] + np.eye(len(order)) / posterior.slab_variance
    # In whitened coordinates, refitting on the first k features keeps the first k entries.
    upper = np.linalg.cholesky(metric).T
    whitened = upper @ posterior.mean[order]
    truncation_errors = np.cumsum(whitened[::-1] ** 2)
    budget = max(_TRUNCATION_BUDGET_FRACTION * posterior.degrees_of_freedom, _MIN_TRUNCATION_BUDGET)
    size = max((truncation_errors > budget).sum(), (posterior.inclusion > 0.5).sum())
    support = np.sort(order[:size])
    ridge = posterior.ridge[support]
    if size:
        theta = np.zeros(len(order))
        theta[order[:size]] = np.linalg.solve(upper[:size, :size], whitened[:size])
        # The ridge that the truncated mean implies: dropped features pass their effect to others.
        implied = (linear - hessian @ theta)[support] / np.where(theta, theta, np.inf)[support]
        ridge = np.clip(implied, np.minimum(1 / posterior.slab_variance, ridge), ridge)
    degrees_of_freedom = min(posterior.degrees_of_freedom, size)
    return Selection(support, ridge, degrees_of_freedom)


def compute_posterior(hessian: Floats, linear: Floats, feature_count: int) -> Posterior:
    """Approximate the posterior for the log-likelihood linearᵀθ − ½θᵀ·hessian·θ.

    `hessian` (k, k) and `linear` (k,) cover k candidates screened from `feature_count` features.
    This is expectation propagation with zero-mean sites, which is stable under collinearity: each
    site is the ridge that reproduces its coefficient's posterior mean, given the other sites.
    """
    size, noise_variance = len(linear), 1 / hessian.diagonal().mean()
    prior = min(0.5, size / 4 / feature_count)  # the prior inclusion probability
    signal_to_noise = np.mean(linear**2) * noise_variance
    slab_variance = np.clip(signal_to_noise, *_SLAB_VARIANCE_RANGE) * noise_variance
    ridge, inclusion = np.full(size, 1 / slab_variance), np.zeros(size)
    for _ in range(_MAX_SWEEPS):
        covariance = np.linalg.inv(hessian + np.diag(ridge))
        mean, variance = covariance @ linear, covariance.diagonal()
        degrees_of_freedom = size - variance @ ridge
        # Natural parameters of each cavity distribution: the marginal without its own site.
        cavity_precision, cavity_linear = np.maximum(1 / variance - ridge, 0), mean / variance
        included_variance = 1 / (cavity_precision + 1 / slab_variance)
        log_bayes_factor = (
            np.log(included_variance / slab_variance) + included_variance * cavity_linear**2
        ) / 2
        log_odds = np.log(prior / (1 - prior)) + log_bayes_factor
        previous_inclusion, inclusion = inclusion, np.exp(-np.logaddexp(0, -log_odds))
        if np.abs(inclusion - previous_inclusion).max() < _INCLUSION_TOLERANCE:
            break
        target_ridge = 1 / (inclusion * included_variance) - cavity_precision
        ridge = ridge ** (1 - _DAMPING) * target_ridge**_DAMPING
        # Features that were screened out are about as likely as the weakest candidate.
        expected_count = inclusion.sum() + (feature_count - size) * inclusion.min()
        prior = (expected_count + 0.5) / (feature_count + 1)
        second_moments = included_variance + (included_variance * cavity_linear) ** 2
        signal_to_noise = np.average(second_moments, weights=inclusion) / noise_variance
        slab_variance = np.clip(signal_to_noise, *_SLAB_VARIANCE_RANGE) * noise_variance
    return Posterior(mean, inclusion, slab_variance, degrees_of_freedom, ridge)
