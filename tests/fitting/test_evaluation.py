"""Probabilities, held-out scores, intervals and imputed means."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn import metrics
from sklearn.impute import SimpleImputer
from support import TOL, compute_distance, fit_reference_lasso, run_cli, stack_shards

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.data.holdout import split_holdout
from sparsemesh.data.shard import Shard
from sparsemesh.errors import PolicyError
from sparsemesh.fitting.site_policy import SitePolicy
from sparsemesh.report import write_report

RNG = np.random.default_rng(1)
X = RNG.standard_normal((3000, 8)) * [1, 10, 1, 1, 1, 1, 1, 1] + 2
LOGITS = (X - 2) @ [1.5, -0.1, 0.5, 0, 0, 0, 0, 0] - 0.7
SIGNS, NUMBERS = np.sign(LOGITS + RNG.logistic(size=3000)), LOGITS + RNG.standard_normal(3000)


def run_inline(y, features=X, **options):
    return sparsemesh.run(features, y, **{"nodes": 4, "runtime": "inline"} | options)


def list_held_out(y):
    shards = map(Shard, np.split(X, 4), np.split(y, 4))
    return [split_holdout(shard, 0.25, 0)[1] for shard in shards]


@pytest.mark.parametrize("options", [{}, {"lam": 0.01}, {"objective": "logistic"}])
def test_probabilities_are_near_the_true_ones(options):
    result = run_inline(SIGNS, **options)
    probabilities = result.predict_proba(X)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert abs(probabilities[:, 1] - special.expit(LOGITS)).mean() < 0.03
    assert np.array_equal(2 * probabilities.argmax(axis=1) - 1, result.predict(X))


def test_a_numeric_response_has_no_probabilities():
    with pytest.raises(sparsemesh.InputError, match="no class probabilities"):
        run_inline(NUMBERS).predict_proba(X)


@pytest.mark.parametrize("options", [{}, {"runtime": "processes", "secure_aggregation": True}])
def test_held_out_scores_match_scikit_learn(options):
    result, shards = run_inline(SIGNS, holdout=0.25, out="out", **options), list_held_out(SIGNS)
    own_scores = {key.removeprefix("holdout_"): value for key, value in result.nodes[2].items()}
    for scores, (rows, y) in (result.holdout, stack_shards(shards)), (own_scores, shards[2]):
        expected = {
            "rows": len(y),
            "auc": metrics.roc_auc_score(y, result.decision_function(rows)),
            "log_loss": metrics.log_loss(y, result.predict_proba(rows)),
            "accuracy": metrics.accuracy_score(y, result.predict(rows)),
        }
        assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=5e-4)
    assert "predicts held-out rows well" in write_report("out").read_text(encoding="utf-8")


def test_held_out_rows_do_not_inform_the_fit():
    result = run_inline(NUMBERS, holdout=0.25, lam=0.05)
    rows, y = stack_shards(list_held_out(NUMBERS))
    is_training = ~np.isin(NUMBERS, y)
    expected, _ = fit_reference_lasso(X[is_training], NUMBERS[is_training], 0.05, True, True)
    assert compute_distance(result.coef, expected) <= 10 * TOL
    assert result.holdout["r2"] == pytest.approx(
        metrics.r2_score(y, result.predict(rows)), abs=1e-4
    )


def test_a_holdout_cannot_shrink_a_site_below_its_policy():
    with pytest.raises(PolicyError, match="too few rows"):
        SitePolicy([], Shard(X, SIGNS), Settings(holdout=0.999)).check_job(True)


def test_intervals_equal_those_of_least_squares_with_robust_errors():
    result, design = run_inline(NUMBERS, confidence=0.9, out="out"), np.c_[X, np.ones(3000)]
    inverse = np.linalg.pinv(design)
    estimate = inverse @ NUMBERS
    errors = np.linalg.norm(inverse * (NUMBERS - design @ estimate), axis=1)
    assert result.intervals["debiased"] == pytest.approx(estimate[:-1])
    assert result.intervals["standard_error"] == pytest.approx(errors[:-1], rel=0.02)
    stored = pd.read_csv("out/coefficients.csv")[:-1]
    assert stored.high.tolist() == pytest.approx(estimate[:-1] + 1.645 * errors[:-1], abs=1e-3)


def test_collinear_columns_get_no_interval():
    errors = run_inline(NUMBERS, X[:, [0, 1, 2, 2]], confidence=0.95).intervals["standard_error"]
    assert np.isnan(errors).tolist() == [False, False, True, True]


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_missing_values_take_the_pooled_means(to_matrix):
    incomplete = np.where(np.random.default_rng(2).random(X.shape) < 0.1, np.nan, X)
    incomplete[:750, 0] = np.nan  # the first node has none
    result = run_inline(NUMBERS, to_matrix(incomplete), missing="mean", lam=0.05)
    filled = SimpleImputer().fit_transform(incomplete)
    coef, intercept = fit_reference_lasso(filled, NUMBERS, 0.05, True, True)
    assert result.predict(incomplete) == pytest.approx(filled @ coef + intercept, abs=1e-3)


def test_predict_imputes_text_columns_and_gives_probabilities():
    frame = pd.DataFrame({"dose": X[:300, 0], "ward": ["a", "b", "c"] * 100, "y": SIGNS[:300]})
    frame.loc[0, "dose"] = frame.loc[1, "ward"] = None
    frame.to_csv("all.csv", index=False)
    result = sparsemesh.run(data="all.csv", nodes=3, missing="mean", runtime="inline", out="out")
    assert run_cli("predict", "out", "all.csv", "--out", "scores.csv").returncode == 0
    expected = result.predict_proba(frame)[:, 1]
    assert pd.read_csv("scores.csv").probability.tolist() == pytest.approx(expected)
    assert result.details["imputed_means"][1:] == pytest.approx(np.array([100, 99, 100]) / 299)


def test_reversed_nodes_do_not_spoil_scores_or_intervals():
    options = {"bits": 2, "features": 30, "holdout": 0.2, "confidence": 0.95, "runtime": "inline"}
    expected, result = (sparsemesh.run(**options, reversed=share) for share in (0, 0.3))
    assert result.holdout["r2"] == pytest.approx(expected.holdout["r2"], abs=0.01)
    assert result.intervals["low"] == pytest.approx(expected.intervals["low"], abs=0.01)
