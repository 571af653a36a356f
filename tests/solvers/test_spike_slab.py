"""The approximate spike-and-slab posterior, against the exact one."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from sparsemesh.solvers.spike_slab import compute_posterior


def test_the_posterior_matches_an_enumeration_of_all_supports():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((60, 8)) + 0.5 * rng.standard_normal((60, 1))
    y = X @ np.r_[1.0, -0.7, 0.35, np.zeros(5)] + rng.standard_normal(60)
    posterior = compute_posterior(X.T @ X, X.T @ y, 8)
    inclusion_rate = (posterior.inclusion.sum() + 0.5) / 9
    supports, probabilities, means = np.array(list(product([0, 1], repeat=8))), [], []
    for support in supports:
        covariance = np.eye(60) + posterior.slab_variance * (X * support) @ X.T
        prior = stats.bernoulli.pmf(support, inclusion_rate).prod()
        probabilities.append(prior * stats.multivariate_normal.pdf(y, cov=covariance))
        means.append(posterior.slab_variance * support * (X.T @ np.linalg.solve(covariance, y)))
    assert posterior.inclusion == pytest.approx(np.average(supports, 0, probabilities), abs=0.04)
    assert posterior.mean == pytest.approx(np.average(means, 0, probabilities), abs=0.02)
