"""`--method local`: each node fits its own rows."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import lasso_path
from support import fit_reference_lasso

import sparsemesh
from sparsemesh.experiments.studies.arms import STANDARD_ARMS, run_arms
from sparsemesh.fitting import knot_path
from sparsemesh.solvers.homotopy import iterate_knots


def run_local(**options):
    return sparsemesh.run(**{"runtime": "inline", "method": "local", "nodes": 1} | options)


def generate_correlated_table(row_count, feature_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, feature_count)) + 2 * rng.standard_normal((row_count, 1))
    return X, X[:, :4] @ [2, -2, 1, -1] + rng.standard_normal(row_count)


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("is_binary", [False, True])
def test_a_single_node_minimizes_bic_over_25_values_per_decade(to_matrix, is_binary):
    X, y = generate_correlated_table(150, 20)
    X, y = X * (np.abs(X) > 0.3), np.sign(y) if is_binary else y
    centered = X - X.mean(axis=0)
    lams = np.abs(y @ centered).max() / 150 * np.logspace(0, -5, 126)
    _, coefs, _ = lasso_path(centered, y - y.mean(), alphas=lams, tol=1e-13, max_iter=10**5)
    unexplained = (y - coefs.T @ centered.T).var(axis=1) / y.var()
    bic = (unexplained if is_binary else np.log(unexplained)) + (np.abs(coefs) > 1e-12).sum(
        0
    ) * np.log(150) / 150
    result = run_local(X=to_matrix(X), y=y, standardize=False)
    assert result.nodes[0]["lam"] == pytest.approx(lams[bic.argmin()])
    assert result.coef[0] == pytest.approx(coefs[:, bic.argmin()], abs=1e-7)


def test_a_long_path_is_solved_on_the_grid():
    X, _ = generate_correlated_table(600, 200)
    y = X @ np.resize([1, -1], 200) + np.random.default_rng(1).standard_normal(600)
    result = run_local(X=X, y=y)
    assert np.array_equal(result.coef, run_local(X=X, y=y, method="tree").coef)


def test_a_constant_response_has_no_path():
    assert not run_local(X=generate_correlated_table(30, 5)[0], y=np.full(30, 2.0)).coef.any()


def test_a_fixed_lam_is_solved_as_given():
    X, y = generate_correlated_table(60, 10)
    expected, _ = fit_reference_lasso(X, y, 0.05, intercept=True, standardize=True)
    assert run_local(X=X, y=y, lam=0.05).coef[0] == pytest.approx(expected, abs=1e-7)


def test_arms_share_local_fits_only_if_their_options_are_equal(monkeypatch):
    path_calls = []
    monkeypatch.setattr(
        knot_path, "iterate_knots", lambda *args: path_calls.append(0) or iterate_knots(*args)
    )
    arms = {name: STANDARD_ARMS[name] for name in ("average", "local")}
    arms["centered"] = arms["local"] | {"intercept": True}
    results = {name: result for name, result, _ in run_arms({"nodes": 3}, arms)}
    assert len(path_calls) == 6
    for name, arm in arms.items():
        separate = run_local(nodes=3, **arm)
        assert np.array_equal(results[name].coef, separate.coef)
        assert results[name].bytes == separate.bytes
