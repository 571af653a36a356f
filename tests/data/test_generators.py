from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.data.generate import draw_sensor, generate_shard, generate_signal, is_reversed
from sparsemesh.errors import InputError


def test_default_rows_follow_the_documented_model_and_stream():
    options = Settings(seed=3)
    rng = np.random.default_rng([3, 1, 7])
    covariance = 0.1 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    expected = rng.standard_normal((100, 100)) @ np.linalg.cholesky(covariance).T
    signs = np.sign(expected @ generate_signal(options) + rng.standard_normal(100))
    X, y = generate_shard(options, 7)
    np.testing.assert_allclose(X, expected, atol=1e-12)
    np.testing.assert_array_equal(y, np.where(rng.random(100) < 0.05, -signs, signs))


@pytest.mark.parametrize("given", ["0.05,0.1", " 0.05, 0.1", [0.05, 0.1], np.array([0.05, 0.1])])
def test_a_list_has_one_stored_form(given):
    options = Settings(flip=given, noise="2")
    assert (options.flip, options.noise) == ("0.05,0.1", 2.0)
    assert Settings(**asdict(options)) == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flip": "0.1,2"}, "--flip must be a number ≥ 0 and ≤ 1, not '2'"),
        ({"flip": "0.1,"}, "--flip must be a number"),
        ({"noise": []}, "--noise needs at least one value"),
        ({"noise": None}, "--noise must be a number"),
        ({"correlation": 1}, "--correlation must be"),
        ({"variance": "0,1"}, "--variance must be"),
        ({"noise_law": "normal,laplace"}, "--noise-law must be one of normal, t2, cauchy"),
        ({"reversed": 1.5}, "--reversed must be"),
    ],
)
def test_bad_values_name_their_option(options, message):
    with pytest.raises(InputError, match=message):
        Settings(**options)


def test_nodes_draw_each_parameter_independently():
    options = Settings(variance=[1, 3], correlation=[0.1, 0.3])
    drawn = [draw_sensor(options, node) for node in range(400)]
    _, counts = np.unique([(s.variance, s.correlation) for s in drawn], axis=0, return_counts=True)
    assert len(counts) == 4
    assert stats.chisquare(counts).pvalue > 0.001


def test_rows_have_their_own_nodes_covariance_and_flip_rate():
    lists = {"variance": [1, 3], "correlation": [0.1, 0.6], "flip": [0.02, 0.3]}
    options = Settings(rows=20_000, features=3, sparsity=2, noise=0, **lists)
    for node in range(6):
        sensor, (X, y) = draw_sensor(options, node), generate_shard(options, node)
        expected = sensor.variance * sensor.correlation ** np.arange(3)
        np.testing.assert_allclose(np.cov(X.T)[0], expected, atol=0.04 * sensor.variance)
        flipped = y != np.sign(X @ generate_signal(options))
        assert flipped.mean() == pytest.approx(sensor.flip, abs=0.012)


@pytest.mark.parametrize(
    ("name", "distribution"), [("normal", stats.norm), ("t2", stats.t(2)), ("cauchy", stats.cauchy)]
)
def test_signs_disagree_as_often_as_the_noise_law_says(name, distribution):
    options = Settings(rows=50_000, features=1, sparsity=1, flip=0, noise=0.5, noise_law=name)
    X, y = generate_shard(options, 0, np.ones(1))
    expected = distribution.sf(np.abs(X) / 0.5).mean()
    assert np.mean(y != np.sign(X[:, 0])) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.25, 25), (0.29, 29), (1, 100)])
def test_the_share_of_reversed_nodes_is_exact(share, count):
    assert sum(is_reversed(Settings(reversed=share), node) for node in range(100)) == count


def test_a_reversed_node_negates_its_signs():
    normal, negated = (generate_shard(Settings(reversed=share), 3) for share in (0, 0.25))
    np.testing.assert_array_equal(negated.X, normal.X)
    np.testing.assert_array_equal(negated.y, -normal.y)


@pytest.mark.parametrize(
    ("name", "margin"),
    [("t-copula", stats.uniform(-(3**0.5), 12**0.5)), ("heavy-t-copula", stats.t(2))],
)
def test_copula_pairs_have_their_margins_and_dependent_tails(name, margin):
    options = Settings(rows=20_000, features=5, sparsity=1, covariates=name, correlation=0.5)
    X, _ = generate_shard(options, 0)
    assert X.shape == (20_000, 5)
    assert stats.kstest(X[:, 1], margin.cdf).pvalue > 0.001
    kendall = stats.kendalltau(X[:, 0], X[:, 1]).statistic
    assert kendall == pytest.approx(2 / np.pi * np.arcsin(0.5), abs=0.02)
    extreme = np.abs(margin.cdf(X) - 0.5) > 0.49
    assert extreme[extreme[:, 0], 1].mean() > 0.4
    assert extreme[extreme[:, 0], 2].mean() < 0.06


def test_node_processes_draw_the_same_varied_rows_as_inline():
    options = {"nodes": 4, "features": 10, "sparsity": 2, "lam": 0.05, "reversed": 0.25}
    options |= {"flip": [0.02, 0.2], "noise_law": "t2,cauchy"}
    inline, processes = (sparsemesh.run(runtime=r, **options) for r in ("inline", "processes"))
    assert inline.coef.any()
    np.testing.assert_allclose(processes.coef, inline.coef, atol=1e-12)
