"""Losses, penalties and methods vary independently."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from model_references import GROUP_SIZE, fit_logistic, list_models, list_weights
from sklearn.linear_model import ElasticNet, Lasso
from support import TOL, compute_distance

import sparsemesh
from sparsemesh.experiments.compare.trials import define_comparison
from sparsemesh.experiments.runner import run_experiment

LAM, FEATURE_COUNT = 0.03, 60
RNG = np.random.default_rng(0)
X = RNG.standard_normal((400, FEATURE_COUNT))
Y = np.sign(X[:, :5] @ [2, -2, 1, 1, -1] + 1 + RNG.logistic(size=400))
MODELS = list_models(FEATURE_COUNT)
USER_CODE = """
import numpy as np
from sparsemesh import Loss, Penalty

class Squared(Loss):
    def compute_value(self, y, score):
        return (score - y) ** 2 / 2
    def compute_gradient(self, y, score):
        return score - y
    def compute_hessian_weights(self, y, score):
        return np.ones_like(score)

class Positive(Penalty):
    def compute_value(self, beta):
        return beta.sum(axis=-1)
    def prox(self, point, threshold):
        return np.maximum(point - threshold, 0)

class Incomplete(Penalty):
    pass
"""


def run_model(**options):
    defaults = {"nodes": 4, "lam": LAM, "standardize": False, "runtime": "inline"}
    return sparsemesh.run(X, Y, **defaults | options)


def assert_equal_models(result, model):
    assert result.status == "converged"
    assert compute_distance(result.coef, np.ravel(model.coef_)) <= 10 * TOL
    assert result.intercept == pytest.approx(np.ravel(model.intercept_)[0], abs=10 * TOL)


@cache
def fit_reference(name):
    """skglm takes a minute to compile, so only `scripts/benchmark models` compares with it."""
    if name not in ("Weighted lasso", "Group lasso"):
        return MODELS[name][1](X, Y, LAM)
    centered, beta = X - X.mean(axis=0), np.zeros(FEATURE_COUNT)
    size = GROUP_SIZE if name == "Group lasso" else 1
    weights = size**0.5 if size > 1 else list_weights(FEATURE_COUNT)[:, None]
    for _ in range(2000):  # plain proximal gradient descent
        blocks = (beta - 0.3 * centered.T @ (centered @ beta - Y) / len(Y)).reshape(-1, size)
        norms = np.linalg.norm(blocks, axis=1, keepdims=True)
        beta = (blocks * np.maximum(1 - 0.3 * LAM * weights / norms, 0)).ravel()
    return SimpleNamespace(coef_=beta, intercept_=np.mean(Y - X @ beta))


@pytest.mark.parametrize(
    "options",
    [
        {"polish": False},
        {"method": "tree"},
        {"method": "nids"},
        {"runtime": "processes", "secure_aggregation": True},
        {"loss": 0.1, "crash": "2@8:12"},
    ],
    ids=["admm", "tree", "nids", "masked", "faults"],
)
@pytest.mark.parametrize(
    "name", ["Elastic net", "Logistic elastic net", "Weighted lasso", "Group lasso"]
)
def test_each_model_matches_its_reference(name, options):
    assert_equal_models(run_model(**MODELS[name][0], **options), fit_reference(name))


@pytest.mark.parametrize("options", [{}, {"lam": "bic"}, {"lam": "cv"}, {"runtime": "processes"}])
@pytest.mark.parametrize("objective", ["squared", "my.py:Squared"])
def test_a_users_loss_and_penalty_match_scikit_learn(objective, options):
    Path("my.py").write_text(USER_CODE)
    result = run_model(objective=objective, penalty="my.py:Positive", **options)
    assert np.count_nonzero(result.consensus) >= 3
    assert_equal_models(result, Lasso(result.lam, positive=True, tol=1e-13).fit(X, Y))


def test_the_logistic_path_chooses_the_least_bic():
    result = run_model(objective="logistic", lam="bic")
    models = [fit_logistic(X, Y, lam) for lam in result.details["path"]["lam"]]
    criteria = [
        2 * np.logaddexp(0, -Y * model.decision_function(X)).mean()
        + np.count_nonzero(model.coef_) * np.log(400) / 400
        for model in models
    ]
    assert result.details["path"]["bic"][1:] == pytest.approx(criteria[1:], abs=1e-3)
    assert_equal_models(result, models[np.argmin(criteria)])


def test_the_elastic_net_path_returns_the_penalized_solution():
    result = run_model(penalty="elastic-net", lam="bic")
    assert_equal_models(result, ElasticNet(result.lam, tol=1e-13).fit(X, Y))


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "huber", "group_size": 4, "intercept": True},
        {"objective": "logistic", "node_intercepts": True},
    ],
)
def test_compare_converges_to_its_reference(options):
    experiment = define_comparison(options | {"nodes": 4, "features": 12}, ["admm"], 1e-4)
    ((trial,),) = run_experiment(experiment).values()
    sample = trial.histories["admm"].find_settled_sample(1e-4)
    assert -1e-12 < sample.objective_gap < 1e-6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"penalty": "group-lasso"}, "--feature-groups or --group-size"),
        ({"feature_groups": "1,1,2"}, "needs 60 non-negative numbers"),
        ({"penalty": "elastic-net", "method": "amp"}, "--method amp"),
        ({"penalty": "elastic-net", "l1_ratio": 0, "lam": "bic"}, "needs a number"),
        ({"penalty_weights": [0] * 60, "lam": "bic"}, "needs a number"),
        ({"penalty": "ridge"}, "--penalty must be one of"),
        ({"penalty": "my.py:Incomplete"}, "must define compute_value, prox"),
    ],
)
def test_a_pair_that_cannot_work_is_refused(options, cause):
    Path("my.py").write_text(USER_CODE)
    with pytest.raises(sparsemesh.InputError, match=cause):
        run_model(**options)
