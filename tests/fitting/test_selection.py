"""The choice of λ by BIC and cross-validation, and of τ by trial runs."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit
from sortedl1 import Slope
from support import compute_distance, fit_reference_lasso, generate_pooled_rows, stack_shards

import sparsemesh
from sparsemesh.data.folds import FOLD_COUNT, assign_folds
from sparsemesh.errors import InputError
from sparsemesh.slope.sorted_l1 import bh_weights


def run_without_refit(**options):
    return sparsemesh.run(**{"runtime": "inline", "refit": "none"} | options)


def generate_uneven_shards(feature_count):
    rng = np.random.default_rng(feature_count)
    X = rng.standard_normal((153, feature_count)) * (rng.random((153, feature_count)) < 0.6)
    y = X[:, :4].sum(axis=1) + 2 + rng.standard_normal(153)
    return list(zip(np.split(X, [1, 4, 50]), np.split(y, [1, 4, 50]), strict=True))


def assign_pooled_folds(shards, seed=0):
    return np.concatenate([assign_folds(len(y), seed, node) for node, (_, y) in enumerate(shards)])


@pytest.mark.parametrize(
    ("feature_count", "intercept", "to_matrix"),
    [
        (20, False, np.asarray),
        (20, True, np.asarray),
        (20, True, sparse.csr_array),
        (400, True, np.asarray),
    ],
)
def test_cross_validation_matches_scikit_learn_on_the_same_folds(
    feature_count, intercept, to_matrix
):
    shards = generate_uneven_shards(feature_count)
    data = [(to_matrix(X), y) for X, y in shards]
    result = run_without_refit(data=data, lam="cv", intercept=intercept, standardize=False, seed=3)
    path, folds = result.details["path"], assign_pooled_folds(shards, seed=3)
    search = LassoCV(
        alphas=path["lam"], cv=PredefinedSplit(folds), fit_intercept=intercept, tol=1e-12
    )
    search.set_params(max_iter=10**6).fit(*stack_shards(shards))
    expected = np.average(search.mse_path_, axis=1, weights=np.bincount(folds))
    assert path["cv"] == pytest.approx(expected, rel=1e-7)
    assert result.lam == path["lam"][expected.argmin()] > path["lam"][-1]
    solution, _ = fit_reference_lasso(*stack_shards(shards), result.lam, intercept)
    assert compute_distance(result.coef, solution) < 1e-5


def test_cross_validation_of_slope_matches_sortedl1():
    shards = generate_uneven_shards(20)
    result = run_without_refit(
        data=shards, lam="cv", penalty="slope", intercept=False, standardize=False
    )
    (X, y), folds, squared_error = stack_shards(shards), assign_pooled_folds(shards), 0.0
    model = Slope(lam=bh_weights(20, 0.1), alpha=result.lam, fit_intercept=False, tol=1e-12)
    for is_held_out in (folds == fold for fold in range(FOLD_COUNT)):
        squared_error += (
            (
                X[is_held_out] @ model.fit(X[~is_held_out], y[~is_held_out]).coef_.ravel()
                - y[is_held_out]
            )
            ** 2
        ).sum()
    assert min(result.details["path"]["cv"]) == pytest.approx(squared_error / len(y), rel=1e-5)


@pytest.mark.parametrize("method", ["linearized-admm", "nids", "pg-extra", "amp", "admm"])
def test_every_method_cross_validates_to_the_same_lam_in_few_rounds(method):
    options = {"lam": "cv", "nodes": 5, "features": 30, "topology": "star"}
    result = run_without_refit(method=method, **options)
    exact = run_without_refit(method="tree", **options)
    assert (result.status, result.lam) == ("converged", exact.lam)
    assert compute_distance(result.coef, exact.consensus) < 1e-5
    assert result.phases["select"]["rounds"] <= 8


@pytest.mark.parametrize("method", ["local", "average", "pooled"])
def test_baselines_cross_validate_their_own_rows(method):
    options = {"method": method, "nodes": 3, "features": 30}
    # Cross-validation keeps more features than BIC does.
    assert np.count_nonzero(run_without_refit(lam="cv", **options).coef) > np.count_nonzero(
        run_without_refit(**options).coef
    )


def test_folds_are_seeded_and_even_when_nodes_are_tiny():
    assert np.array_equal(assign_folds(50, 1, 2), assign_folds(50, 1, 2))
    assert not np.array_equal(assign_folds(50, 1, 2), assign_folds(50, 2, 2))
    assert set(np.bincount([assign_folds(1, 0, node)[0] for node in range(20)])) == {4}


def test_one_row_cannot_be_cross_validated():
    with pytest.raises(InputError, match="--lam cv"):
        run_without_refit(nodes=1, rows=1, lam="cv")


def test_max_rounds_during_cross_validation_is_not_converged():
    result = run_without_refit(lam="cv", max_rounds=7)
    assert (result.status, result.rounds) == ("max_rounds", 7)


def test_a_wide_path_stops_early_and_still_minimizes_bic():
    result = run_without_refit(method="tree", features=3000, nodes=6)
    X, y = generate_pooled_rows(result)
    lams = result.details["path"]["lam"][0] * 10 ** (-np.arange(1, 10) / 12)
    fits = [fit_reference_lasso(X, y, lam)[0] for lam in lams]
    scores = [
        np.mean((y - X @ coef) ** 2) + np.count_nonzero(coef) * np.log(600) / 600 for coef in fits
    ]
    assert result.lam == pytest.approx(lams[np.argmin(scores)])
    assert max(result.details["path"]["degrees_of_freedom"]) < 100


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_a_chosen_tau_adapts_to_the_scale_of_the_data(criterion):
    options = {"method": "linearized-admm", "variance": 0.01, "noise": 0.1, "lam": 0.004}
    tuned = run_without_refit(tau=criterion, **options)
    fixed = run_without_refit(max_rounds=1000, **options)
    assert (tuned.status, fixed.status) == ("converged", "max_rounds")
    assert tuned.rounds < 400
    assert tuned.details["tau"]["chosen"] < 0.02
    assert tuned.phases["tune"]["bytes"] > 0
    assert (
        compute_distance(tuned.coef, fit_reference_lasso(*generate_pooled_rows(tuned), 0.004)[0])
        < 1e-5
    )


@pytest.mark.parametrize(
    "options",
    [
        {"loss": 0.1, "on_loss": "skip"},
        {"compress": "int8"},
        {"nodes": 1},
        {"rows": 1, "nodes": 30},
        {"penalty": "slope"},
        {"method": "nids"},
    ],
    ids=str,
)
def test_choosing_tau_does_not_change_the_solution(options):
    options = {"nodes": 6, "features": 20, "sparsity": 3} | options
    tuned, untuned = run_without_refit(tau="cv", **options), run_without_refit(**options)
    assert tuned.lam == untuned.lam
    assert tuned.coef == pytest.approx(untuned.coef, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"lam": "cv"}, {"method": "local", "nodes": 2}])
@pytest.mark.parametrize("scale", [1e2, 1e4, 1e9])
@pytest.mark.parametrize("is_relevant", [False, True])
def test_a_feature_of_large_scale_does_not_exclude_the_others(options, scale, is_relevant):
    rng = np.random.default_rng(0)
    X, truth = rng.standard_normal((1000, 6)), np.array([1, 0, -1, 0, 0, is_relevant])
    y, scales = X @ truth + rng.standard_normal(1000), np.array([1, 1, 1, 1, 1, scale])
    result = run_without_refit(X=X * scales, y=y, standardize=False, **options)
    assert result.consensus * scales == pytest.approx(truth, abs=0.2)
