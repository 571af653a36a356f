import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparsemesh import DecentralizedRegressor, InputError, OneBitClassifier, ResultWarning, RunError
from sparsemesh.errors import RunWarning

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 8)) * np.linspace(0.5, 3, 8) + 1
Y = 2 * X[:, 0] - X[:, 3] + RNG.normal(size=240)
LABELS = np.where(Y > 1, "up", "down")
SITES = np.tile(["a", "b", "c", "d"], 60)


def test_both_estimators_pass_check_estimator():
    # One check is skipped unless this variable is set before scipy is imported.
    script = """if True:
        from sklearn.utils.estimator_checks import check_estimator
        from sparsemesh import DecentralizedRegressor, OneBitClassifier
        for model in (DecentralizedRegressor(), OneBitClassifier()):
            print(*{check["status"] for check in check_estimator(model)})
    """
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert process.stdout.split() == ["passed", "passed"], process.stderr


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, csr_array, pd.DataFrame])
@pytest.mark.parametrize("y", [Y, np.where(Y > 1, 5, 0)], ids=["real", "two-valued"])
def test_the_regressor_is_the_lasso(y, container, fit_intercept):
    model = DecentralizedRegressor(0.2, standardize=False, fit_intercept=fit_intercept)
    model.fit(container(X), y, groups=SITES)
    reference = Lasso(0.2, fit_intercept=fit_intercept, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=1e-4)
    np.testing.assert_allclose(model.predict(container(X)), reference.predict(X), atol=1e-3)


def test_the_classifier_keeps_labels_names_and_nodes():
    frame = pd.DataFrame(X, columns=list("stuvwxyz"))
    model = OneBitClassifier().fit(frame, LABELS, groups=SITES)
    true_rule = np.where(2 * X[:, 0] - X[:, 3] > 1, "up", "down")
    assert (model.predict(frame) == true_rule).mean() > 0.95
    assert model.coef_[0, 0] > 0 > model.coef_[0, 3]
    assert model.result_.features == list("stuvwxyz")
    assert model.result_.node == ["a", "b", "c", "d"]


def test_names_that_differ_only_in_case_are_allowed():
    frame = pd.DataFrame(X[:, :2], columns=["a", "A"])
    assert DecentralizedRegressor(0.1).fit(frame, Y).coef_[0] > 1


@pytest.mark.parametrize(
    ("parameters", "rows", "nodes"),
    [({}, 7, 7), ({}, 50, 20), ({"nodes": 3}, 50, 3), ({"topology": nx.path_graph(5)}, 7, 5)],
)
def test_node_count(parameters, rows, nodes):
    model = DecentralizedRegressor(0.5, **parameters).fit(X[:rows], Y[:rows])
    assert len(model.result_.nodes) == nodes


@pytest.mark.parametrize(("model", "y"), [(DecentralizedRegressor, Y), (OneBitClassifier, LABELS)])
@pytest.mark.parametrize("routing", [True, False])
def test_groups_reach_a_pipeline_inside_a_search(model, y, routing):
    step = model.__name__.lower()
    groups = {"groups": SITES} | ({} if routing else {f"{step}__groups": SITES})
    pipeline = make_pipeline(StandardScaler(), model())
    search = GridSearchCV(pipeline, {f"{step}__lam": [50, 0.02]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, **groups)
    assert search.best_estimator_[-1].lam_ == 0.02
    assert search.best_estimator_[-1].result_.node == ["a", "b", "c", "d"]


def test_extra_options_reach_the_run_but_cannot_shadow_parameters():
    model = DecentralizedRegressor(0.1, options={"edge_prob": 1}).fit(X, Y, groups=SITES)
    assert len(model.result_.edges) == 6
    for name in ("lam", "drop"):
        with pytest.raises(InputError, match=f"options: '{name}'"):
            DecentralizedRegressor(options={name: 1}).fit(X, Y)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [({"max_rounds": 8}, "out of rounds"), ({"options": {"crash": "a@2"}}, "partial")],
)
def test_an_incomplete_run_issues_a_convergence_warning(parameters, reason):
    with pytest.warns(ConvergenceWarning, match=reason):
        DecentralizedRegressor(0.1, **parameters).fit(X, Y, groups=SITES)


@pytest.mark.parametrize(("model", "y"), [(DecentralizedRegressor, Y), (OneBitClassifier, LABELS)])
def test_result_warnings_are_issued_at_the_call_of_fit(model, y, monkeypatch):
    entries = [RunWarning("first_code", ["a"], "node 'a' is odd"), RunWarning("second", [], "text")]
    monkeypatch.setattr("sparsemesh.results.assemble.collect_warnings", lambda *_: entries)
    with pytest.warns(ResultWarning) as issued:
        model(0.1).fit(X, y, groups=SITES)
    assert [str(entry.message) for entry in issued] == [
        "first_code: node 'a' is odd",
        "second: text",
    ]
    assert {entry.filename for entry in issued} == {__file__}


def test_divergence_raises():
    with pytest.raises(RunError, match="diverged"):
        DecentralizedRegressor(0.1, method="nids", options={"step": 500}).fit(X, Y)
