"""Tables with far more features than rows are solved on a screened subset of their columns."""

import numpy as np
import pytest
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.metrics import r2_score
from sortedl1 import Slope
from support import TOL, compute_distance, fit_reference_lasso

import sparsemesh
from sparsemesh.slope import bh_weights

RNG = np.random.default_rng(0)
X = RNG.standard_normal((120, 700))
X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
# Feature 1 is uncorrelated with the response, so the first screened columns lack it.
Y = 5 * X[:, 0] - 4 * X[:, 1] + X[:, 2:6].sum(axis=1) + 0.3 * RNG.standard_normal(120)
OPTIONS = {"nodes": 4, "topology": "ring", "runtime": "inline", "standardize": False}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"secure_aggregation": True},
        {"loss": 0.2},
        {"crash": "0@30:34"},
        {"nodes": 1, "polish": False},
        {"lam": "bic"},
        {"lam": "cv"},
    ],
    ids=str,
)
def test_iterates_match_scikit_learn(options):
    result = sparsemesh.run(X, Y, **OPTIONS | {"lam": 0.1, "polish": False} | options)
    expected, _ = fit_reference_lasso(X, Y, result.lam, intercept=True)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    assert expected[1] < -1
    assert compute_distance(result.coef, expected) <= TOL


@pytest.mark.parametrize(
    "options", [{"penalty": "slope"}, {"group_size": 5}, {"group_size": 5, "lam": 0.2}], ids=str
)
def test_other_penalties_agree_with_tree(options):
    default, tree = (
        sparsemesh.run(X, Y, **OPTIONS, **options, method=name) for name in ("admm", "tree")
    )
    assert (default.solved_by, default.lam) == ("iterates", tree.lam)
    assert compute_distance(default.coef, tree.consensus) <= TOL


def test_iterates_that_stay_dense_give_way_to_the_exact_step():
    result = sparsemesh.run(X[:40], Y[:40], **OPTIONS | {"nodes": 10}, lam=0.05)
    expected, _ = fit_reference_lasso(X[:40], Y[:40], 0.05, intercept=True)
    assert (result.solved_by, result.rounds < 150) == ("aggregation", True)
    assert compute_distance(result.coef, expected) <= TOL


def test_processes_screen_as_inline_does():
    inline, processes = (
        sparsemesh.run(X, Y, **OPTIONS | {"lam": 0.1, "runtime": runtime})
        for runtime in ("inline", "processes")
    )
    assert (inline.rounds, inline.bytes) == (processes.rounds, processes.bytes)
    assert np.array_equal(inline.coef, processes.coef)


@pytest.mark.slow
def test_a_logistic_intercept_stays_among_the_columns():
    labels = np.where(Y > 1, 1.0, -1.0)
    result = sparsemesh.run(X, labels, **OPTIONS, objective="logistic", lam=0.05)
    expected = LogisticRegression(
        C=1 / (0.05 * len(X)), l1_ratio=1, solver="saga", tol=1e-9, max_iter=10**5, random_state=0
    ).fit(X, labels)
    assert compute_distance(result.coef, expected.coef_[0]) <= 10 * TOL
    assert result.intercept == pytest.approx(expected.intercept_[0], abs=10 * TOL)


def test_slope_matches_sortedl1():
    result = sparsemesh.run(X, Y, **OPTIONS, penalty="slope", lam=0.05)
    expected = Slope(lam=bh_weights(700), alpha=0.05, tol=1e-12).fit(X, Y).coef_.ravel()
    assert result.status == "converged"
    assert compute_distance(result.coef, expected) <= TOL


def test_cross_validation_goes_on_while_its_error_falls():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((2100, 1000))
    y = 2 * features[:, :15].sum(axis=1) + 0.5 * rng.standard_normal(2100)
    result = sparsemesh.run(features[:100], y[:100], lam="cv", nodes=5, runtime="inline")
    expected = LassoCV().fit(features[:100], y[:100]).score(features[100:], y[100:])
    assert max(result.details["path"]["degrees_of_freedom"]) > 60
    assert r2_score(y[100:], result.predict(features[100:])) > expected - 0.02
    assert not result.warnings


def test_the_group_lasso_is_optimal_beside_a_common_factor():
    features = X[:60] + 3 * np.random.default_rng(1).standard_normal((60, 1))
    result = sparsemesh.run(features, Y[:60], **OPTIONS, group_size=5, lam=0.05, method="tree")
    groups = result.consensus.reshape(-1, 5)
    gradients = (features.T @ (Y[:60] - result.predict(features)) / 60).reshape(-1, 5)
    norms, threshold = np.linalg.norm(groups, axis=1, keepdims=True), 0.05 * np.sqrt(5)
    is_used = norms.ravel() > 0
    assert is_used.sum() > 5
    assert gradients[is_used] == pytest.approx(
        threshold * groups[is_used] / norms[is_used], abs=1e-7
    )
    assert np.linalg.norm(gradients[~is_used], axis=1).max() <= threshold
