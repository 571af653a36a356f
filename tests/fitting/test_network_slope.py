"""SLOPE over the network, against sortedl1 on the pooled rows."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from sortedl1 import Slope
from support import TOL, compute_distance, compute_pooled_distance, generate_pooled_rows

import sparsemesh

BASE_OPTIONS = {"nodes": 8, "features": 40, "penalty": "slope", "seed": 5, "runtime": "inline"}


def fit_reference_slope(result, weights=None):
    X, y = generate_pooled_rows(result)
    if weights is None:
        weights = norm.isf(0.1 * np.arange(1, X.shape[1] + 1) / (2 * X.shape[1]))
    model = Slope(lam=weights, alpha=result.lam, fit_intercept=False, tol=1e-13, max_iter=10**6)
    return model.fit(X, y).coef_.ravel()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"polish": False},
        {"method": "linearized-admm"},
        {"method": "nids"},
        {"method": "pg-extra", "compress": "int8"},
        {"method": "tree"},
        {"method": "tree", "features": 700},
        {"method": "amp"},
        {"method": "amp", "features": 700},
        {"method": "pooled"},
        {"lam": "bic", "refit": "none"},
        {"lam": "bic", "refit": "none", "method": "amp"},
        {"loss": 0.3, "on_loss": "skip", "polish": False},
        {"crash": "0@6", "topology": "ring", "runtime": "processes"},
    ],
    ids=str,
)
def test_matches_sortedl1(options):
    result = sparsemesh.run(**BASE_OPTIONS | {"lam": 0.03} | options)
    assert result.status == ("partial" if "crash" in options else "converged")
    assert result.consensus.any()
    assert "notes" not in result.details
    assert compute_distance(result.coef, fit_reference_slope(result)) <= 10 * TOL


@pytest.mark.parametrize("polish", [True, False])
def test_custom_weights_with_ties_match_sortedl1(polish):
    weights = np.linspace(8, 0.5, 40)
    Path("weights.txt").write_text("\n".join(map(str, weights)))
    result = sparsemesh.run(**BASE_OPTIONS, slope_weights="weights.txt", lam=0.02, polish=polish)
    expected = fit_reference_slope(result, weights)
    assert len(set(np.abs(expected[expected != 0]).round(9))) < np.count_nonzero(expected)
    assert compute_distance(result.coef, expected) <= 10 * TOL


def test_equal_weights_give_the_lasso():
    assert (
        compute_pooled_distance(sparsemesh.run(**BASE_OPTIONS, slope_weights=np.ones(40), lam=0.04))
        <= 10 * TOL
    )


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ("1,2,0", "non-increasing"),
        ("1,0,-1", "negative"),
        ("2,1", "length"),
        ("2,5 1,5 0,5", "decimal"),
        ("none.txt", "none.txt"),
    ],
)
def test_invalid_weights_are_rejected(weights, cause):
    with pytest.raises(sparsemesh.InputError, match=f"--slope-weights.*{cause}"):
        sparsemesh.run(features=3, sparsity=1, slope_weights=weights, runtime="inline")


def test_amp_reports_divergence_and_falls_back_to_tree():
    result = sparsemesh.run(**BASE_OPTIONS, method="amp", correlation=0.95, lam=0.01)
    assert "AMP" in repr(result)
    assert compute_distance(result.coef, fit_reference_slope(result)) <= 10 * TOL


def test_fdr_scales_the_weights_by_the_residual():
    result = sparsemesh.run(**BASE_OPTIONS, fdr=0.1)
    X, y = generate_pooled_rows(result)
    residual_std = np.sqrt(np.mean((y - X @ result.consensus) ** 2))
    assert result.lam == pytest.approx(residual_std * np.sqrt(np.mean(X**2) / len(y)), rel=0.005)
    assert compute_distance(result.coef, fit_reference_slope(result)) <= 10 * TOL


@pytest.mark.parametrize("method", ["admm", "tree", "amp"])
def test_a_large_unstandardized_column_does_not_exclude_the_others(method):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3))
    y = X[:, :2] @ [1, -2] + rng.standard_normal(200)
    options = {"slope_weights": [3, 2, 1], "lam": 0.05, "intercept": False, "standardize": False}
    result = sparsemesh.run(X * [1, 1, 1e9], y, nodes=4, method=method, runtime="inline", **options)
    # The KKT conditions for β₂ < 0 < β₁ with |β₂| > β₁, and a penalty of order 1e-9 on β₃.
    expected = np.linalg.solve(X.T @ X / 200, y @ X / 200 - 0.05 * np.array([2, -3, 0]))
    assert result.status == "converged"
    assert compute_distance(result.coef * [1, 1, 1e9], expected) <= 10 * TOL
