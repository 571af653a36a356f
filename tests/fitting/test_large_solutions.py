"""Solutions too large for cross-products are checked by gradients."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet
from support import TOL, compute_distance

import sparsemesh
from sparsemesh.fitting import gradient_solver

RNG = np.random.default_rng(0)
X = sparse.random_array(
    (3000, 2100), density=0.01, rng=RNG, data_sampler=RNG.standard_normal
).tocsr()
Y = X[:, :600] @ RNG.choice([-1.0, 1], 600) + 0.1 * RNG.standard_normal(3000) + 1


@pytest.mark.parametrize(
    ("options", "solved_by"),
    [
        ({"polish": False}, "iterates"),
        ({"polish": True, "secure_aggregation": True}, "aggregation"),
        ({"method": "tree", "penalty": "elastic-net"}, "aggregation"),
        ({"crash": "1@20:24"}, "aggregation"),
    ],
)
def test_a_large_solution_matches_scikit_learn(options, solved_by):
    result = sparsemesh.run(X, Y, nodes=3, lam=1e-3, standardize=False, runtime="inline", **options)
    expected = (
        ElasticNet(1e-3, l1_ratio=0.5 if "penalty" in options else 1, tol=1e-12).fit(X, Y).coef_
    )
    assert (result.status, result.solved_by) == ("converged", solved_by)
    assert np.count_nonzero(expected) > 600
    assert compute_distance(result.coef, expected) <= TOL


def test_slow_gradients_give_way_to_cross_products(monkeypatch):
    monkeypatch.setattr(gradient_solver, "_MAX_PASSES", 2)
    result = sparsemesh.run(
        X, Y, nodes=3, lam=2e-3, standardize=False, runtime="inline", polish=True
    )
    expected = ElasticNet(2e-3, l1_ratio=1, tol=1e-12).fit(X, Y).coef_
    assert compute_distance(result.coef, expected) <= TOL


def test_the_default_budget_grows_with_the_depth_of_the_graph():
    options = {"topology": "ring", "nodes": 300, "features": 10, "rows": 5, "runtime": "inline"}
    assert sparsemesh.run(**options, method="tree", lam=0.1).settings["max_rounds"] == 15_000
    model = sparsemesh.DecentralizedRegressor(0.01, method="tree", nodes=300, topology="ring")
    assert model.fit(X[:300, :10], Y[:300]).result_.settings["max_rounds"] == 15_000
