"""Columns in very different units, and a response with no variance."""

import numpy as np
import pytest
from sortedl1 import Slope
from support import TOL, compute_distance

import sparsemesh


def generate_table(row_count=400):
    """Only the first four of the ten features are relevant."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((row_count, 10))
    return X, X[:, :4] @ [1, -2, 1, 1] + rng.standard_normal(row_count)


def run_inline(X, y, **options):
    return sparsemesh.run(X, y, nodes=4, runtime="inline", **options)


@pytest.mark.parametrize("method", ["admm", "tree", "pooled"])
def test_slope_with_an_irrelevant_column_of_scale_1e9(method):
    (X, y), weights = generate_table(), np.linspace(3, 1, 10)
    options = {"slope_weights": weights, "lam": 0.03, "standardize": False, "method": method}
    result = run_inline(X * np.append(np.ones(9), 1e9), y, **options)
    # That column is in effect unpenalized, like the intercept, so both can be projected out.
    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), X[:, -1]]))[0]
    projected_X, projected_y = (values - basis @ (basis.T @ values) for values in (X[:, :-1], y))
    model = Slope(lam=weights[:-1], alpha=0.03, fit_intercept=False, tol=1e-13)
    expected = model.fit(projected_X, projected_y).coef_.ravel()
    assert result.status == "converged"
    assert expected[:4].all()
    assert compute_distance(result.coef[:, :-1], expected) <= 10 * TOL


@pytest.mark.parametrize("options", [{"lam": "bic"}, {"fdr": 0.1}], ids=str)
def test_slope_chooses_lam_despite_an_irrelevant_column_of_scale_1e9(options):
    (X, y), scales = generate_table(), np.append(np.ones(9), 1e9)
    result = run_inline(X * scales, y, penalty="slope", standardize=False, **options)
    assert result.status == "converged"
    assert result.consensus * scales == pytest.approx([1, -2, 1, 1, *np.zeros(6)], abs=0.25)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("compress", ["int8", "float32"])
def test_quantized_admm_converges_on_column_scales_from_1e_minus_3_to_1e6(compress, standardize):
    (X, y), scales = generate_table(), np.geomspace(1e-3, 1e6, 10)
    options = {"lam": 1e-3, "compress": compress, "polish": False, "standardize": standardize}
    result = run_inline(X * scales, y, max_rounds=200, **options)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    # The KKT conditions at every node, for the columns in their original unit scale.
    coef, thresholds = result.coef * scales, 1e-3 * (X.std(axis=0) if standardize else 1 / scales)
    correlations = (y - coef @ X.T - result.intercept[:, None]) @ X / len(y)
    violations = np.abs(correlations - thresholds * np.sign(coef)) - thresholds * (coef == 0)
    assert violations.max() <= 10 * TOL


@pytest.mark.parametrize("method", ["linearized-admm", "nids", "pg-extra"])
def test_quantized_gradient_methods_do_not_diverge_on_such_scales(method):
    (X, y), scales = generate_table(), np.geomspace(1e-3, 1e6, 10)
    options = {"lam": 1e-3, "compress": "int8", "standardize": False, "max_rounds": 200}
    result = run_inline(X * scales, y, method=method, **options)
    assert result.status == "max_rounds"
    assert np.mean((y - result.predict(X * scales)) ** 2) <= y.var()


@pytest.mark.parametrize("method", ["admm", "tree", "nids", "pooled", "local"])
@pytest.mark.parametrize("value", [2.5, 0.1])
def test_cross_validating_a_constant_response_gives_only_the_intercept(value, method):
    result = run_inline(generate_table(61)[0], np.full(61, value), lam="cv", method=method)
    assert result.status == "converged"
    assert not result.coef.any()
    assert result.intercept == pytest.approx(value, rel=1e-12)
