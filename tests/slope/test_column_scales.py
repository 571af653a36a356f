"""The solvers on columns whose scales range from 1e-6 to 1e9."""

import numpy as np
import pytest
from sortedl1 import Slope

from sparsemesh import slope
from sparsemesh.slope.gram import solve_gram
from sparsemesh.slope.metric import compute_metric_prox

ROW_COUNT = 200


def solve_by_gram(X, y, weights):
    return solve_gram(X.T @ X / len(y), y @ X / len(y), weights, np.zeros(len(weights)))


def solve_by_working_set(X, y, weights):
    return slope.solve(X, y, weights, tol=1e-15).coef


def make_planted_problem(seed, scales, weights):
    """Return X, y and the unique solution, for a y constructed to satisfy the KKT conditions."""
    rng, p = np.random.default_rng(seed), len(scales)
    unscaled = rng.standard_normal((ROW_COUNT, p)) + rng.standard_normal((ROW_COUNT, 1))
    beta = rng.choice([-2.0, -1.0, 0.0, 1.0, 2.0], p) / scales
    ranks = np.argsort(np.argsort(-np.abs(beta)))
    subgradient = np.where(beta, np.sign(beta), 0.5) * weights[ranks]
    for magnitude in np.unique(np.abs(beta[beta != 0])):
        cluster = np.abs(beta) == magnitude
        subgradient[cluster] = np.sign(beta[cluster]) * weights[ranks[cluster]].mean()
    noise = rng.standard_normal(ROW_COUNT)
    correction = np.linalg.lstsq(unscaled.T, ROW_COUNT * subgradient / scales - noise @ unscaled)[0]
    X = unscaled * scales
    return X, X @ beta + noise + correction, beta


@pytest.mark.parametrize("solver", [solve_by_gram, solve_by_working_set])
@pytest.mark.parametrize("scales", [np.logspace(-6, 9, 16), np.repeat([1e9, 1e-6, 1.0], 6)])
@pytest.mark.parametrize("seed", range(3))
def test_solvers_recover_planted_solution(solver, scales, seed):
    weights = 1e-7 * slope.bh_weights(len(scales))
    X, y, expected = make_planted_problem(seed, scales, weights)
    assert scales * solver(X, y, weights) == pytest.approx(scales * expected, abs=1e-9)


@pytest.mark.parametrize("solver", [solve_by_gram, solve_by_working_set])
def test_irrelevant_large_column_does_not_hide_the_signal(solver):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROW_COUNT, 3))
    y, weights = X[:, :2] @ [1, -2] + rng.standard_normal(ROW_COUNT), 0.05 * slope.bh_weights(3)
    # At a scale of 1e9 the last column is in effect unpenalized, so it can be projected out.
    projection = np.eye(ROW_COUNT) - np.outer(X[:, 2], X[:, 2]) / (X[:, 2] @ X[:, 2])
    model = Slope(lam=weights[:2], fit_intercept=False, tol=1e-13)
    expected = model.fit(projection @ X[:, :2], projection @ y).coef_.ravel()
    assert solver(X * [1, 1, 1e9], y, weights)[:2] == pytest.approx(expected, abs=1e-8)


def test_metric_prox_matches_sortedl1_on_diagonal_design():
    rng = np.random.default_rng(0)
    for _ in range(20):
        v, start, scales = *rng.standard_normal((2, 30)), 10 ** rng.uniform(-0.5, 0.5, 30)
        weights = np.sort(rng.random(30))[::-1]
        model = Slope(lam=weights / 30, fit_intercept=False, tol=1e-13)
        expected = model.fit(np.diag(scales), scales * v).coef_.ravel()
        beta = compute_metric_prox(v, weights, scales**2, start)
        assert beta == pytest.approx(expected, abs=1e-6)
