"""The lasso's exact knots, against LARS and the KKT conditions."""

import numpy as np
import pytest
from sklearn.linear_model import lars_path

from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.solvers.homotopy import iterate_knots


def test_knots_match_lars_when_features_leave_the_active_set():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 25)) + 2 * rng.standard_normal((40, 1))
    y = X[:, :4] @ [2, -2, 1, -1] + rng.standard_normal(40)
    lams, _, coefs = lars_path(X, y, method="lasso", alpha_min=1e-3)
    knots = list(iterate_knots(DesignMatrix(X, y), 1e-3))
    betas = np.array([knot.beta for knot in knots])
    assert ((betas[:-1] != 0) & (betas[1:] == 0)).any()
    assert [knot.lam for knot in knots] == pytest.approx(lams[1:])
    assert betas == pytest.approx(coefs.T[1:], abs=1e-8)
    assert [knot.mse for knot in knots] == pytest.approx(((betas @ X.T - y) ** 2).mean(axis=1))


@pytest.mark.parametrize("seed", range(20))
def test_every_knot_satisfies_kkt_with_ties_and_duplicate_columns(seed):
    rng = np.random.default_rng(seed)
    X = np.tile(rng.integers(0, 2, (14, 10)), 2).astype(float)
    y = rng.choice([-1.0, 1.0], 14)
    for lam, beta, _ in iterate_knots(DesignMatrix(X, y), 1e-4):
        correlations, is_active = X.T @ (y - X @ beta) / 14, np.abs(beta) > 1e-12
        assert np.abs(correlations).max() <= lam + 1e-9
        assert correlations[is_active] == pytest.approx(lam * np.sign(beta[is_active]), abs=1e-9)
