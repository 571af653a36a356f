import numpy as np
import pytest
from scipy import sparse

import sparsemesh


def run_standardized(shards, matrix_type, **options):
    data = [(matrix_type(X), y) for X, y in shards]
    return sparsemesh.run(data=data, runtime="inline", intercept=True, standardize=True, **options)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("lam", [0.02, "bic", "cv"])
@pytest.mark.parametrize("method", ["admm", "tree"])
def test_sparse_fit_equals_dense_fit_when_mean_far_exceeds_std(method, lam, is_binary):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 8)) * (rng.random((300, 8)) < 0.4)
    X[:, 0] = rng.standard_normal(300)
    X[:100, 1] = 3 + rng.standard_normal(100)  # full at one node only
    y = X[:, :3].sum(axis=1) - 1 + 0.5 * rng.standard_normal(300)
    X[:, 0] = 1e3 + 1e-6 * X[:, 0]
    shards = list(zip(np.split(X, 3), np.split(np.sign(y) if is_binary else y, 3), strict=True))
    dense, compressed = (
        run_standardized(shards, matrix_type, method=method, lam=lam)
        for matrix_type in (np.asarray, sparse.csr_array)
    )
    assert compressed.status == "converged"
    assert compressed.consensus[0] > 1e5
    assert compressed.lam == pytest.approx(dense.lam)
    assert compressed.consensus == pytest.approx(dense.consensus, rel=1e-4)


def test_a_constant_response_is_only_an_intercept():
    X = np.random.default_rng(0).standard_normal((70, 3))
    result = sparsemesh.run(X, np.full(70, 0.1), nodes=3, method="nids", runtime="inline")
    assert (result.status, result.coef.any()) == ("converged", False)
    assert result.intercept == pytest.approx(0.1)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-170, 1), (1, 1e-170), (1e170, 1)])
def test_values_whose_squares_underflow_or_overflow_are_rejected(x_unit, y_unit):
    X = np.random.default_rng(0).standard_normal((70, 3))
    with pytest.raises(sparsemesh.InputError, match="rescale"):
        sparsemesh.run(X * [1, x_unit, 1], X[:, 1] * y_unit, nodes=3, runtime="inline")
