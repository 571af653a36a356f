"""Hessian products are independent of chunking, and float32 does not affect the solution."""

import numpy as np
import pytest
from scipy import sparse
from support import compute_distance, fit_reference_lasso

import sparsemesh
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.objectives import hessian
from sparsemesh.objectives.local_loss import LocalLoss
from sparsemesh.objectives.loss import SquaredLoss

UNSCALED_OPTIONS = {"intercept": False, "standardize": False, "runtime": "inline", "polish": True}


@pytest.mark.parametrize(("use_float32", "tolerance"), [(False, 1e-13), (True, 1e-5)])
def test_a_nodes_product_is_the_same_in_any_block(monkeypatch, use_float32, tolerance):
    monkeypatch.setattr(hessian, "_CHUNK_ENTRY_COUNT", 2000)
    rng = np.random.default_rng(0)
    tables = [
        rng.standard_normal((row_count, 30)) for row_count in (50, 4, 4, 9, 50, 50, 4, 50, 50)
    ]
    tables[4] *= 1e30
    matrices = [*tables[:-1], sparse.csr_array(tables[-1])]
    designs = [DesignMatrix(X, rng.standard_normal(X.shape[0])) for X in matrices]
    beta = rng.standard_normal((len(designs), 2, 30))
    loss = LocalLoss(designs, SquaredLoss(), 7, use_float32)
    assert len(loss.gradient_chunks) > 2
    for X, design, point, product in zip(tables, designs, beta, loss.curve(beta), strict=True):
        assert np.array_equal(
            LocalLoss([design], SquaredLoss(), 7, use_float32).curve(point[None])[0], product
        )
        assert compute_distance(product[:1], point[0] @ X.T @ X / 7) < tolerance


@pytest.mark.parametrize("scale", [1e-40, 1e-7, 1e5, 1e40])
@pytest.mark.parametrize("response_scale", [1e-40, 1e-8, 1e8, 1e40])
def test_the_polished_solution_is_exact_at_any_scale(scale, response_scale):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((400, 12))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(400)
    lam = 0.1 * scale * response_scale
    result = sparsemesh.run(X * scale, y * response_scale, nodes=5, lam=lam, **UNSCALED_OPTIONS)
    assert result.status == "converged"
    assert (
        compute_distance(result.coef * scale / response_scale, fit_reference_lasso(X, y, 0.1)[0])
        < 1e-8
    )
