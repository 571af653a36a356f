"""Losses other than the squared one, against independent solvers."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from support import TOL, compute_distance

import sparsemesh
from sparsemesh.objectives.huber import HuberLoss
from sparsemesh.objectives.logistic import LogisticLoss
from sparsemesh.objectives.loss import SquaredLoss

LAM, ROW_COUNT = 0.01, 300
for_each_method = pytest.mark.parametrize("method", ["admm", "nids", "tree", "pooled"])
for_each_intercept = pytest.mark.parametrize("intercept", [False, True])


def generate_table(feature_count=60):
    """Return X, and a response with heavy-tailed noise."""
    rng, shape = np.random.default_rng(0), (ROW_COUNT, feature_count)
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.4)
    return X, X[:, :3] @ [2, -2, 1] + 0.7 + rng.standard_t(2, ROW_COUNT)


def run_inline(X, y, **options):
    defaults = {"nodes": 4, "lam": LAM, "standardize": False, "runtime": "inline"}
    return sparsemesh.run(X, y, **defaults | options)


@cache
def fit_reference_logistic(intercept):
    X, y = generate_table()
    options = {"l1_ratio": 1, "solver": "saga", "tol": 1e-12, "max_iter": 10**5, "random_state": 0}
    if LogisticRegression().penalty == "l2":  # before scikit-learn 1.8
        options["penalty"] = "elasticnet"
    model = LogisticRegression(C=1 / (ROW_COUNT * LAM), fit_intercept=intercept, **options)
    model.fit(X, np.sign(y))
    return model.coef_[0], model.intercept_[0]


@cache
def fit_reference_huber(intercept):
    """L-BFGS-B on the positive and negative parts of β, followed by the intercept."""
    X, y = generate_table()
    design = np.column_stack([X, -X, np.full(ROW_COUNT, intercept)])
    weights = np.append(np.full(2 * X.shape[1], LAM), 0)

    def compute_objective(point):
        residuals = design @ point - y
        value = special.huber(1, residuals).mean() + weights @ point
        return value, design.T @ np.clip(residuals, -1, 1) / ROW_COUNT + weights

    bounds = [(0, None)] * (len(weights) - 1) + [(None, None)]
    point = optimize.minimize(compute_objective, 0 * weights, jac=True, bounds=bounds, tol=1e-15).x
    return np.subtract(*np.split(point[:-1], 2)), point[-1]


def assert_matches_reference(result, coef, intercept):
    assert result.status == "converged"
    assert 3 <= np.count_nonzero(coef) < len(coef)
    assert compute_distance(result.coef, coef) <= 10 * TOL
    assert result.intercept == pytest.approx(intercept, abs=10 * TOL)


@pytest.mark.parametrize("loss", [SquaredLoss(), LogisticLoss(), HuberLoss(1)])
def test_derivatives_match_finite_differences(loss):
    y, score, step = np.resize([1.0, -1.0], 50), np.linspace(-6.1, 6.3, 50), 1e-6
    for function, derivative in (
        (loss.compute_value, loss.compute_gradient),
        (loss.compute_gradient, loss.compute_hessian_weights),
    ):
        expected = (function(y, score + step) - function(y, score - step)) / (2 * step)
        assert derivative(y, score) == pytest.approx(expected, abs=1e-7)
    assert loss.compute_hessian_weights(y, score).max() <= loss.max_curvature


@for_each_method
@for_each_intercept
@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_logistic_matches_scikit_learn(to_matrix, intercept, method):
    X, y = generate_table()
    options = {"objective": "logistic", "intercept": intercept, "method": method}
    result = run_inline(to_matrix(X), np.sign(y), **options)
    assert_matches_reference(result, *fit_reference_logistic(intercept))


@for_each_method
@for_each_intercept
def test_huber_matches_scipy(intercept, method):
    result = run_inline(
        *generate_table(), objective="huber", huber_delta=1, intercept=intercept, method=method
    )
    assert_matches_reference(result, *fit_reference_huber(intercept))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lam": "cv", "tol": 0}, "needs a number for --lam"),
        ({"lam": "bic", "fdr": 0.1}, "--fdr"),
        ({"method": "amp"}, "--method amp minimizes only"),
    ],
)
def test_an_unsupported_pair_is_refused_before_any_data_is_read(options, cause):
    with pytest.raises(sparsemesh.InputError, match=cause):
        sparsemesh.run(**{"lam": LAM} | options, objective="logistic", data="absent.csv", out="out")
    assert not Path("out").exists()


@for_each_method
@for_each_intercept
def test_logistic_refuses_a_continuous_response(intercept, method):
    with pytest.raises(sparsemesh.InputError, match="two-valued"):
        run_inline(*generate_table(), objective="logistic", intercept=intercept, method=method)


@pytest.mark.parametrize("lam", [0.02, "bic"])
def test_huber_converges_where_nearly_every_row_is_an_outlier(lam):
    X, y = load_diabetes(return_X_y=True)
    result = run_inline(X := X / X.std(axis=0), y, objective="huber", lam=lam)
    residuals, coef = np.clip(y - result.predict(X), -1.345, 1.345), result.consensus
    correlations = residuals @ X / len(y) / result.lam
    assert correlations[coef != 0] == pytest.approx(np.sign(coef[coef != 0]), abs=1e-2)
    assert abs(correlations).max() < 1.01
