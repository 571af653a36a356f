"""Every node ends at the solution that scikit-learn finds on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from support import (
    TOL,
    compute_distance,
    compute_pooled_distance,
    fit_reference_lasso,
    generate_pooled_rows,
    stack_shards,
)

import sparsemesh
from sparsemesh.config.graph import FAMILY_OPTIONS

for_each_polish = pytest.mark.parametrize("polish", [None, True, False])


def run_to_convergence(**options):
    result = sparsemesh.run(**{"runtime": "inline"} | options)
    assert result.status == "converged"
    return result


def generate_shards(row_counts, feature_count, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal(feature_count) * (rng.random(feature_count) < 0.3)
    blocks = [rng.standard_normal((row_count, feature_count)) for row_count in row_counts]
    return [(X, np.sign(X @ signal + rng.standard_normal(len(X)))) for X in blocks]


def assert_matches_lasso(result, X, y):
    settings = result.settings
    coef, intercept = fit_reference_lasso(
        X, y, result.lam, settings["intercept"], settings["standardize"]
    )
    assert np.count_nonzero(coef)
    assert compute_distance(result.coef, coef) <= 10 * TOL
    assert result.intercept == pytest.approx(intercept, rel=1e-3, abs=1e-4)


@for_each_polish
@pytest.mark.parametrize("family", FAMILY_OPTIONS)
def test_every_graph_family(family, polish):
    result = run_to_convergence(topology=family, nodes=14, lam=0.04, seed=11, polish=polish)
    assert compute_pooled_distance(result) <= 10 * TOL


@for_each_polish
@pytest.mark.parametrize(
    "name", ["ieee14.edgelist", "ieee118.edgelist", "topozoo_Abilene.json", "topozoo_TataNld.json"]
)
def test_real_networks(shared_data, name, polish):
    result = run_to_convergence(
        topology=shared_data / "topologies" / name, features=30, rows=20, lam=0.03, polish=polish
    )
    assert compute_pooled_distance(result) <= 10 * TOL


def test_sensor_positions(shared_data):
    result = run_to_convergence(
        topology=shared_data / "topologies/intel_mote_locs.txt", radius=6, lam=0.03
    )
    assert len(result.node) == 54
    assert compute_pooled_distance(result) <= 10 * TOL


@pytest.mark.parametrize("nodes", [1, 2, 7])
@pytest.mark.parametrize(
    "method", ["admm", "linearized-admm", "tree", "nids", "pg-extra", "amp", "pooled"]
)
def test_every_exact_method(method, nodes):
    assert (
        compute_pooled_distance(
            run_to_convergence(method=method, nodes=nodes, features=40, lam=0.05)
        )
        <= 10 * TOL
    )


@for_each_polish
@pytest.mark.parametrize("is_standardized", [True, False])
@pytest.mark.parametrize(
    ("row_counts", "feature_count"),
    [([300, 5, 40, 1, 120], 25), ([1, 1, 1, 200], 10), ([12] * 5, 150)],
    ids=["uneven", "single rows", "fewer rows than features"],
)
def test_uneven_and_tiny_shards(row_counts, feature_count, is_standardized, polish):
    shards = generate_shards(row_counts, feature_count)
    result = run_to_convergence(
        data=shards, lam=0.08, intercept=is_standardized, standardize=is_standardized, polish=polish
    )
    assert_matches_lasso(result, *stack_shards(shards))


@pytest.mark.parametrize("method", ["admm", "tree", "linearized-admm"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
def test_constant_and_zero_columns(method, intercept, standardize):
    shards = generate_shards([50, 70, 30], 12)
    for X, y in shards:
        X[:, 2], X[:, 5] = 0.1, 0
        y[:20] = 1
    result = run_to_convergence(
        data=shards, lam=0.01, intercept=intercept, standardize=standardize, method=method
    )
    assert_matches_lasso(result, *stack_shards(shards))


def test_column_means_far_larger_than_their_deviations():
    X, y = stack_shards(generate_shards([200], 8))
    result = run_to_convergence(X=X + 1e9, y=y, nodes=4, lam=0.02)
    assert compute_distance(result.coef, fit_reference_lasso(X, y, 0.02, True, True)[0]) <= 10 * TOL


@pytest.mark.parametrize("method", ["admm", "tree"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("lam", [0.03, 0.001])
def test_breast_cancer(lam, standardize, method):
    X, y = load_breast_cancer(return_X_y=True)
    result = run_to_convergence(X=X, y=y, nodes=8, lam=lam, standardize=standardize, method=method)
    assert_matches_lasso(result, X, 2.0 * y - 1)


def test_ill_conditioned_data_converges_under_no_polish():
    X, y = load_breast_cancer(return_X_y=True)
    assert_matches_lasso(
        run_to_convergence(X=X, y=y, nodes=5, lam=0.002, polish=False), X, 2.0 * y - 1
    )


@for_each_polish
def test_a_node_for_each_hospital(shared_data, polish):
    directory = shared_data / "heart"
    options = {"drop": "11,12,13", "missing": "drop", "positive_above": 0}
    result = run_to_convergence(
        data=directory, lam=0.02, polish=polish, runtime="processes", **options
    )
    frames = [pd.read_csv(path, header=None, na_values="?") for path in directory.glob("*.data")]
    rows = pd.concat(frames).drop(columns=[10, 11, 12]).dropna().to_numpy()
    assert len(rows) == 740
    assert_matches_lasso(result, rows[:, :-1], np.where(rows[:, -1] > 0, 1.0, -1.0))


@for_each_polish
def test_sparse_census_rows(shared_data, polish):
    X, y = load_svmlight_file(shared_data / "libsvm/a1a")
    X, y = X.toarray(), np.where(y > 0, 1.0, -1.0)
    result = run_to_convergence(data=shared_data / "libsvm/a1a", nodes=10, lam=0.01, polish=polish)
    # Some columns are complements of others, so only the fitted values are unique.
    coef, intercept = fit_reference_lasso(X, y, 0.01, True, True)
    assert (
        compute_distance(result.coef @ X.T + result.intercept[:, None], X @ coef + intercept)
        <= 10 * TOL
    )
    result = run_to_convergence(
        data=shared_data / "libsvm/a1a",
        nodes=10,
        lam=0.03,
        intercept=False,
        standardize=False,
        polish=polish,
    )
    assert_matches_lasso(result, X, y)


@for_each_polish
def test_wide_sparse_data_with_an_intercept(polish):
    X = sparse.random_array((300, 500), density=0.05, format="csr", rng=0)
    y = X[:, :5] @ np.ones(5) + 0.1 * np.random.default_rng(0).standard_normal(300)
    assert_matches_lasso(
        run_to_convergence(X=X, y=y, nodes=3, lam=0.02, polish=polish), X.toarray(), y
    )


@pytest.mark.parametrize("method", ["admm", "tree"])
@pytest.mark.slow
def test_fifty_thousand_features(method):
    result = run_to_convergence(nodes=4, features=50_000, sparsity=3, lam=0.16, method=method)
    assert np.count_nonzero(result.consensus)
    assert compute_pooled_distance(result) <= 10 * TOL


@for_each_polish
def test_a_penalty_too_large_for_any_feature(polish):
    assert not run_to_convergence(lam=5, polish=polish).coef.any()


@pytest.mark.parametrize("method", ["admm", "linearized-admm", "tree"])
def test_the_chosen_lam_minimizes_bic_on_its_path(method):
    result = run_to_convergence(method=method, refit="none", nodes=8, features=40, seed=3)
    X, y = generate_pooled_rows(result)
    fits = {lam: fit_reference_lasso(X, y, lam)[0] for lam in result.details["path"]["lam"][1:]}
    bic = {
        lam: np.mean((y - X @ coef) ** 2) + np.count_nonzero(coef) * np.log(len(y)) / len(y)
        for lam, coef in fits.items()
    }
    assert result.lam == min(bic, key=bic.get)
    assert compute_distance(result.coef, fits[result.lam]) <= 10 * TOL


@pytest.mark.parametrize("compress", ["float32", "int8"])
@pytest.mark.parametrize("method", ["admm", "linearized-admm", "nids", "pg-extra"])
def test_compression_keeps_the_exact_solution(method, compress):
    result = run_to_convergence(
        method=method, compress=compress, nodes=8, lam=0.05, tol=1e-10, polish=False
    )
    assert compute_pooled_distance(result) <= 1e-9


@pytest.mark.parametrize("seed", range(40))
def test_the_exact_step_satisfies_kkt_on_degenerate_problems(seed):
    rng = np.random.default_rng(seed)
    row_count, feature_count = rng.integers(3, 60), rng.integers(2, 400)
    X = rng.standard_normal((row_count, feature_count)) + rng.choice([0, 3]) * rng.standard_normal(
        (row_count, 1)
    )
    X *= 10 ** rng.uniform(-1, 1, feature_count)
    X[:, -1] = X[:, 0]
    y = rng.standard_normal(row_count)
    lam = np.abs(X.T @ y).max() / row_count * rng.choice([0.5, 0.05, 0.002])
    coef = run_to_convergence(
        X=X, y=y, nodes=3, lam=lam, intercept=False, standardize=False, polish=True
    ).coef[0]
    gradient = X.T @ (y - X @ coef) / row_count
    assert np.abs(gradient).max() <= lam * (1 + 1e-6)
    assert gradient[coef != 0] == pytest.approx(lam * np.sign(coef[coef != 0]), rel=1e-6)


@pytest.mark.parametrize("lam", ["bic", 1e-4])
def test_noiseless_compressed_sensing(lam):
    X = np.random.default_rng(0).standard_normal((300, 1000))
    result = run_to_convergence(X=X, y=X[:, :10].sum(axis=1), nodes=5, lam=lam, max_rounds=200)
    assert result.consensus == pytest.approx(np.repeat([1.0, 0.0], [10, 990]), abs=1e-3)


@for_each_polish
def test_a_large_dense_graph(polish):
    result = run_to_convergence(
        nodes=110, topology="complete", rows=10, features=15, lam=0.03, polish=polish
    )
    assert compute_pooled_distance(result) <= 10 * TOL


def generate_polynomial_table(degree):
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2020, 400)
    y = np.sin(year / 5) + 0.1 * rng.standard_normal(400)
    return year[:, None] ** np.arange(1, degree + 1), y


@pytest.mark.parametrize("method", ["admm", "tree"])
def test_least_squares_on_nearly_collinear_columns(method):
    X, y = generate_polynomial_table(3)
    expected = np.linalg.lstsq((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean())[0]
    result = run_to_convergence(X=X, y=y, nodes=4, lam=0, method=method)
    assert compute_distance(result.coef * X.std(axis=0), expected) <= 10 * TOL


def test_columns_too_collinear_to_solve_are_refused():
    X, y = generate_polynomial_table(4)
    with pytest.raises(sparsemesh.RunError, match="collinear"):
        run_to_convergence(X=X, y=y, nodes=4, lam=0)
    assert_matches_lasso(run_to_convergence(X=X, y=y, nodes=4, lam=0.01), X, y)


@for_each_polish
@pytest.mark.parametrize("lam", [0, 0.01])
def test_duplicate_columns_give_the_same_fitted_values(lam, polish):
    X, y = stack_shards(generate_shards([300], 6))
    duplicated = np.column_stack([X, 1.8 * X[:, 0] + 32])
    result = run_to_convergence(X=duplicated, y=y, nodes=4, lam=lam, polish=polish)
    coef, intercept = fit_reference_lasso(X, y, lam or 1e-8, True, True)
    assert (
        compute_distance(
            result.coef @ duplicated.T + result.intercept[:, None], X @ coef + intercept
        )
        <= 10 * TOL
    )
