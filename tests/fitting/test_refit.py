"""The refit by a sign-flip likelihood: its accuracy, its node weights, and when it runs."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from support import compute_distance, fit_reference_lasso, generate_pooled_rows

import sparsemesh
from sparsemesh.results.metrics import compute_direction_error


def run_job(**options):
    return sparsemesh.run(**{"runtime": "inline", "method": "tree"} | options)


def compute_mean_error(seed_count=4, **options):
    return np.mean([run_job(seed=seed, **options).score["error"] for seed in range(seed_count)])


def get_node_values(result, key):
    return np.array([node[key] for node in result.nodes])


def generate_table(row_count, feature_count=12, offset=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, feature_count))
    signal = np.r_[2.0, -1.5, 1.0, np.zeros(feature_count - 3)]
    return X, np.sign(X @ signal + offset + rng.standard_normal(row_count)), signal


def compute_accuracy(result, X, y):
    return np.mean(np.sign(X @ result.consensus + result.consensus_intercept) == y)


def test_a_clear_signal_gets_the_maximum_likelihood_fit_on_its_support():
    result = run_job(rows=300, seed=1)
    X, y = generate_pooled_rows(result)
    support = result.truth != 0

    def compute_negative_log_likelihood(point):
        probability = stats.norm.cdf(y * (X[:, support] @ point[1:]))
        return -np.log(point[0] + (1 - 2 * point[0]) * probability).sum()

    bounds = [(1e-3, 0.4)] + [(None, None)] * support.sum()
    optimum = optimize.minimize(
        compute_negative_log_likelihood, np.r_[0.1, result.truth[support] / 2], bounds=bounds
    ).x
    assert np.array_equal(result.consensus != 0, support)
    assert compute_direction_error(result.coef[:, support], optimum[1:]) < 0.005
    link = result.details["link"]
    assert link["flip_rate"] == pytest.approx(optimum[0], abs=0.015)
    assert link["gain"] * result.consensus[support] == pytest.approx(optimum[1:], rel=0.2)


def test_the_default_job_meets_its_error_and_traffic_limits():
    results = [run_job(method="admm", seed=seed) for seed in range(8)]
    assert np.mean([result.score["error"] for result in results]) <= 0.065
    assert np.mean([result.score["f1"] for result in results]) >= 0.97
    assert max(result.rounds for result in results) < 90
    assert max(result.bytes for result in results) < 1.5e6
    assert all(result.phases["refit"]["bytes"] and result.details["refit"] for result in results)


@pytest.mark.parametrize(
    "options",
    [{"reversed": 0.25}, {"rows": 200, "noise": "0.32,3.2,9.5", "flip": "0.02,0.2,0.45"}],
)
def test_unequal_nodes_cost_at_most_half_the_lassos_error(options):
    assert compute_mean_error(**options) <= compute_mean_error(refit="none", **options) / 2


@pytest.mark.parametrize(
    "options",
    [
        {"sparsity": 100},
        {"features": 600, "nodes": 2},
        {"features": 2500, "nodes": 6},
        {"covariates": "heavy-t-copula"},
        {"noise_law": "cauchy", "noise": 3},
        {"noise": 0, "flip": 0},
        {"nodes": 80, "rows": 3, "features": 20, "sparsity": 4, "edge_prob": 0.1},
        {"penalty": "slope"},
    ],
    ids=str,
)
@pytest.mark.slow_cases
def test_the_refit_does_not_increase_the_error(options):
    assert compute_mean_error(**options) <= 1.05 * compute_mean_error(refit="none", **options)


def test_pure_noise_gives_an_empty_model_and_no_refit():
    results = [run_job(flip=0.5, seed=seed) for seed in range(5)]
    assert not any(result.coef.any() or result.details["refit"] for result in results)


@pytest.mark.parametrize("intercept", [False, True])
def test_flip_rates_identify_a_reversed_and_a_random_sensor(intercept):
    X, y, _ = generate_table(2400)
    y[:300] *= -1
    y[300:600] = np.random.default_rng(1).choice([-1, 1], 300)
    result = run_job(X=X, y=y, groups=np.arange(2400) // 300, intercept=intercept)
    flip_rates, weights = get_node_values(result, "flip_rate"), get_node_values(result, "weight")
    assert flip_rates[0] > 0.9
    assert flip_rates[1] == pytest.approx(0.5, abs=0.2)
    assert flip_rates[2:].max() < 0.05
    assert weights[1] < 0.05
    assert np.delete(weights, 1).min() > 0.7
    assert weights.mean() == pytest.approx(1)


@pytest.mark.parametrize("offset", [0.0, -3.5])
def test_single_class_nodes_get_low_flip_rates(offset):
    X, y, signal = generate_table(1500, offset=offset)
    result = run_job(X=X, y=y, groups=np.arange(1500) % 3 + 3 * (y > 0))
    assert get_node_values(result, "flip_rate").max() < 0.05
    assert compute_accuracy(result, X, y) > np.mean(np.sign(X @ signal + offset) == y) - 0.01


def test_coefficients_are_on_the_least_squares_scale_with_their_intercept():
    X, y, signal = generate_table(4000, offset=1.5)
    scales = np.geomspace(1e-3, 1e3, 12)
    result = run_job(X=(X + 5) * scales, y=y, nodes=4)
    scores = (X + 5) * scales @ result.consensus + result.consensus_intercept
    assert scores @ y / (scores @ scores) == pytest.approx(1)
    assert np.corrcoef(scores, X @ signal)[0, 1] > 0.999
    assert result.details["link"]["gain"] * scores.mean() == pytest.approx(1.5, rel=0.25)


def test_sparse_and_dense_rows_give_the_same_fit():
    X, y, _ = generate_table(900, offset=-1)
    X[:, 3:] *= X[:, 3:] > 1
    X[:, -1], X[:, -2] = 7, X[:, 0]
    dense, compressed = (
        run_job(X=to_matrix, y=y, nodes=3) for to_matrix in (X, sparse.csr_array(X))
    )
    assert dense.details["refit"]
    assert compressed.coef == pytest.approx(dense.coef, abs=1e-3)
    assert dense.consensus[-1] == 0
    assert compute_accuracy(dense, X, y) > 0.86


def test_a_continuous_response_keeps_the_penalized_solution():
    X, y, signal = generate_table(300)
    result = run_job(X=X, y=X @ signal + y, nodes=3)
    expected, _ = fit_reference_lasso(
        X, X @ signal + y, result.lam, intercept=True, standardize=True
    )
    assert result.details["refit"] is None
    assert result.consensus == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0.04},
        {"fdr": 0.1},
        {"tol": 0},
        {"method": "admm", "tol": 0, "max_rounds": 80},
        {"method": "pooled"},
    ],
    ids=str,
)
def test_the_refit_runs_only_when_lam_is_chosen_on_a_converged_path(options):
    result = run_job(**options)
    assert result.details["refit"] is None
    assert np.array_equal(result.coef, run_job(refit="none", **options).coef)


def test_max_rounds_in_the_refit_returns_the_penalized_solution():
    completed, penalized = run_job(method="admm"), run_job(method="admm", refit="none")
    truncated = run_job(method="admm", max_rounds=completed.rounds - 9)
    assert (truncated.status, truncated.lam) == ("max_rounds", penalized.lam)
    assert not truncated.coef[penalized.coef == 0].any()
    assert compute_distance(truncated.coef, penalized.consensus) < 0.12
    exact = run_job(refit="none")
    assert np.array_equal(run_job(max_rounds=exact.rounds + 5).coef, exact.coef)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "admm", "reversed": 0.25},
        {"method": "nids", "basis": "dct", "intercept": True, "features": 30},
        {"method": "admm", "features": 400, "lam": "cv", "tau": "cv", "intercept": True},
    ],
    ids=str,
)
def test_processes_and_inline_are_bit_identical(options):
    inline, processes = (
        run_job(runtime=name, nodes=5, **options) for name in ("inline", "processes")
    )
    assert inline.details["refit"]
    assert np.array_equal(processes.coef, inline.coef)
    assert np.array_equal(processes.intercept, inline.intercept)
    assert (processes.phases, processes.details) == (inline.phases, inline.details)
    assert np.array_equal(get_node_values(processes, "weight"), get_node_values(inline, "weight"))


def test_a_real_table_is_classified_as_well_as_by_logistic_regression(shared_data):
    X, y = load_svmlight_file(shared_data / "libsvm" / "a1a")
    y, scaled = np.where(y > 0, 1, -1), StandardScaler().fit_transform(X.toarray())
    logistic = LogisticRegression(C=0.05, l1_ratio=1, solver="liblinear", random_state=0)
    accuracies, reference_accuracies = [], []
    for fold in range(4):
        is_held_out = np.arange(len(y)) % 4 == fold
        accuracies.append(
            compute_accuracy(
                run_job(X=X[~is_held_out], y=y[~is_held_out], nodes=8),
                X[is_held_out],
                y[is_held_out],
            )
        )
        reference_accuracies.append(
            logistic.fit(scaled[~is_held_out], y[~is_held_out]).score(
                scaled[is_held_out], y[is_held_out]
            )
        )
    assert np.mean(accuracies) > np.mean(reference_accuracies) - 0.01


def test_a_real_tables_rare_features_are_excluded(shared_data):
    X, _ = load_svmlight_file(shared_data / "libsvm" / "a1a")
    result = run_job(data=shared_data / "libsvm" / "a1a", nodes=10)
    assert result.details["refit"]
    assert X.getnnz(axis=0)[result.consensus != 0].min() >= 10


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_rare_feature_cannot_enter_on_a_few_outliers(to_matrix, intercept):
    X, y, signal = generate_table(1500)
    rare = np.zeros((1500, 3))
    flipped = np.argsort(X @ signal)[230:238]
    rare[flipped, [0, 1, 1, 2, 2, 2, 2, 2]], y[flipped] = 1, 1
    options = {"X": to_matrix(np.c_[X, rare]), "y": y, "nodes": 3, "intercept": intercept}
    refitted, penalized = (
        run_job(standardize=False, refit=refit, **options) for refit in ("auto", "none")
    )
    assert refitted.details["refit"]
    assert not penalized.consensus[-3:].any()
    assert not refitted.consensus[-3:].any()


def test_too_few_rows_in_one_class_keeps_the_penalized_solution():
    X, _, signal = generate_table(200)
    rank = np.argsort(np.argsort(X @ signal))
    assert not run_job(X=X, y=np.where(rank < 19, 1, -1), nodes=2).details["refit"]
    assert run_job(X=X, y=np.where(rank < 20, 1, -1), nodes=2).details["refit"]


@pytest.mark.parametrize("distribution", ["heavy", "binary", "shifted"])
@pytest.mark.slow_cases
def test_small_unbalanced_tables_without_an_intercept_lose_little_accuracy(distribution):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        row_count, shape = rng.choice([60, 120, 300]), (2300, rng.choice([8, 20]))
        X = {
            "heavy": rng.standard_t(2, shape),
            "binary": 1.0 * (rng.random(shape) < rng.uniform(0.02, 0.5, shape[1])),
            "shifted": rng.standard_normal(shape) + rng.normal(0, 2, shape[1]),
        }[distribution]
        scores = X[:, :3] @ rng.standard_normal(3) + 0.1 * rng.standard_normal(len(X))
        y = np.where(scores > np.quantile(scores, rng.choice([0.05, 0.1, 0.9, 0.95])), 1, -1)
        options = {"X": X[:row_count], "y": y[:row_count], "nodes": 2, "intercept": False}
        refitted, penalized = (
            np.mean((X[300:] @ run_job(refit=refit, **options).consensus > 0) == (y[300:] > 0))
            for refit in ("auto", "none")
        )
        assert refitted > penalized - 0.04, seed


@pytest.mark.parametrize("seed", range(4))
def test_duplicate_columns_do_not_reduce_accuracy(seed):
    X, y, _ = generate_table(1400, seed=seed)
    X = np.tile(X, 6)
    fits = [run_job(X=X[:400], y=y[:400], nodes=4, refit=refit) for refit in ("auto", "none")]
    assert fits[0].details["refit"]
    assert (
        compute_accuracy(fits[0], X[400:], y[400:])
        > compute_accuracy(fits[1], X[400:], y[400:]) - 0.01
    )


def test_more_rows_take_no_more_refit_rounds():
    many, few = (run_job(features=20, sparsity=5, rows=row_count) for row_count in (10_000, 100))
    assert many.phases["refit"]["rounds"] <= few.phases["refit"]["rounds"]
    assert many.score["error"] < few.score["error"] / 4
