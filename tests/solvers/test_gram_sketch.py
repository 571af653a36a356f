"""The sketch's error bounds, and the bounds that rest on them, against exact values."""

from functools import reduce

import numpy as np
import pytest
from support import fit_reference_lasso

from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.objectives.loss import SquaredLoss
from sparsemesh.objectives.penalties import L1
from sparsemesh.protocol.spanning_tree import merge_fields
from sparsemesh.solvers.gram_sketch import choose_sketch_step, compute_sketch, unpack_sketch
from sparsemesh.solvers.optimality import OptimalityChecker
from sparsemesh.solvers.working_set import Query, compute_sufficient_statistics

ROW_COUNT, FEATURE_COUNT = 600, 30


def generate_table(seed, factor_loading):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((ROW_COUNT, FEATURE_COUNT))
    X += factor_loading * rng.standard_normal((ROW_COUNT, 1))
    y = X[:, :3] @ [1, -1, 0.5] + rng.standard_normal(ROW_COUNT)
    return X * 10 ** rng.uniform(-0.5, 0.5, FEATURE_COUNT), y


def sum_sketches(X, y, node_count):
    step, squares = choose_sketch_step(node_count, FEATURE_COUNT), (X**2).sum(axis=0)
    designs = map(DesignMatrix, np.array_split(X, node_count), np.array_split(y, node_count))
    total = reduce(merge_fields, (compute_sketch(design, squares, step) for design in designs))
    return unpack_sketch(total, FEATURE_COUNT, step)


@pytest.mark.parametrize("node_count", [1, 7, 60])
@pytest.mark.parametrize("factor_loading", [0, 1, 10])
def test_the_bounds_hold_against_the_exact_correlations(factor_loading, node_count):
    X, y = generate_table(node_count, factor_loading)
    X *= np.geomspace(1e-6, 1e6, FEATURE_COUNT)
    bound, normalized = sum_sketches(X, y, node_count), X / np.linalg.norm(X, axis=0)
    exact = normalized.T @ normalized
    assert np.linalg.norm(bound.matrix - exact, 2) <= bound.spectral_error < 0.2
    assert np.linalg.norm(bound.matrix - exact, axis=1).max() <= bound.row_error * (1 + 1e-9)
    assert 0 <= np.linalg.eigvalsh(exact)[0] - bound.min_eigenvalue <= 2 * bound.spectral_error


@pytest.mark.parametrize("seed", range(6))
def test_the_checkers_claims_hold_against_scikit_learn(seed):
    X, y = generate_table(seed, factor_loading=0.5)
    checker = OptimalityChecker(L1(), FEATURE_COUNT, np.sqrt((X**2).mean(axis=0)), True)
    point = 0.9 * fit_reference_lasso(X, y, 0.08)[0]
    query = Query(np.array([0.08]), point[None], np.flatnonzero(point), 0, False)
    sums = compute_sufficient_statistics(DesignMatrix(X, y), SquaredLoss(), query)
    checker.add_statistics(query, sums)
    checker.state.correlations = sum_sketches(X, y, 5)
    min_mse = np.linalg.lstsq(X, y)[1][0] / ROW_COUNT
    assert 0.8 * min_mse < checker.compute_min_mse() <= min_mse
    results = list(checker.check_path(np.geomspace(0.5, 0.005, 12)))
    assert {result.is_proven for result in results} == {False, True}
    for result in results:
        difference = result.solution - fit_reference_lasso(X, y, result.lam)[0]
        score_error = np.sqrt(np.mean((X @ difference) ** 2))
        assert score_error <= (0 if result.is_proven else result.max_score_error) + 1e-8
