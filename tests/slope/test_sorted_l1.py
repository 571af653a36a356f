import subprocess
import sys

import numpy as np
import pytest
from sklearn.isotonic import isotonic_regression

from sparsemesh import slope
from sparsemesh.errors import InputError
from sparsemesh.slope.sorted_l1 import compute_prox


def make_random_case(seed, batch_shape=()):
    """Rounded, so that the entries and the weights both have ties and zeros."""
    rng = np.random.default_rng(seed)
    p = rng.integers(1, 80)
    v = np.round(3 * rng.standard_normal((*batch_shape, p)), rng.integers(0, 4))
    weights = np.sort(np.round(4 * rng.random(p), rng.integers(0, 3)))[::-1]
    return v, weights + (weights[0] == 0)


def compute_reference_prox(v, weights):
    order = np.argsort(-np.abs(v))
    result = np.empty(len(v))
    result[order] = isotonic_regression(np.abs(v[order]) - weights, y_min=0, increasing=False)
    return np.sign(v) * result


@pytest.mark.parametrize(
    ("v", "weights", "expected"),
    [([5, 2], [4, 2], [1, 0]), ([2, 1], [3, 0], [0, 0]), ([-4, 5], [3, 1], [-2.5, 2.5])],
)
def test_prox_known_answers(v, weights, expected):
    assert slope.prox(v, weights).tolist() == expected


def test_bh_weights_known_answer():
    expected = [2.24140273, 1.95996398, 1.78046434, 1.64485363]
    assert slope.bh_weights(4, 0.1) == pytest.approx(expected, abs=1e-8)


def test_prox_matches_isotonic_regression_and_is_optimal():
    for seed in range(200):
        v, weights = make_random_case(seed)
        beta = slope.prox(v, weights)
        assert beta == pytest.approx(compute_reference_prox(v, weights), abs=1e-12)
        assert slope.is_subgradient(v - beta, beta, weights)
        assert slope.dual_norm(v - beta, weights) <= 1 + 1e-12
        assert (v - beta) @ beta == pytest.approx(np.sort(np.abs(beta))[::-1] @ weights)


def test_subgradient_test_rejects_any_other_point():
    for seed in range(200):
        v, weights = make_random_case(seed)
        beta = slope.prox(v, weights)
        beta[seed % len(v)] += 1e-3
        assert not slope.is_subgradient(v - beta, beta, weights)


@pytest.mark.parametrize(
    ("v", "beta", "expected"),
    [
        ([2, -2], [5, -5], True),
        ([2, 2], [5, -5], False),
        ([3.5, -0.5], [5, -5], False),
        ([1, -1], [5, -5], False),
        ([1, -1], [0, 0], True),
        ([2.5, -2.5], [0, 0], False),
        ([1, 3], [2, 1], False),
    ],
)
def test_tied_entries_share_their_weights(v, beta, expected):
    assert slope.is_subgradient(v, beta, [3, 1]) is expected


def test_equal_weights_soft_threshold():
    v = np.random.default_rng(0).standard_normal(300)
    assert np.array_equal(slope.prox(v, np.full(300, 0.7)), v - np.clip(v, -0.7, 0.7))


def test_prox_is_correct_beyond_the_sweep_limit():
    v = np.tile(np.linspace(2.0, 1.9, 200), (2, 1))
    weights = np.append(np.full(199, 1.8), 0.0)
    assert compute_prox(v, weights) == pytest.approx(
        np.tile(compute_reference_prox(v[0], weights), (2, 1))
    )


def test_rows_are_independent_bit_for_bit():
    for seed in range(50):
        v, weights = make_random_case(seed, batch_shape=(2, 3))
        path = np.outer([1.0, 0.5, 0.1], weights)
        batched = compute_prox(v, path)
        for node, lam_index in np.ndindex(2, 3):
            single = compute_prox(v[node, lam_index], path[lam_index])
            assert batched[node, lam_index].tobytes() == single.tobytes()


def test_dual_norm_is_the_scale_at_which_the_prox_vanishes():
    v, weights = make_random_case(3, batch_shape=(5,))
    for row, scale in zip(v, slope.dual_norm(v, weights), strict=True):
        assert not slope.prox(row, 1.000001 * scale * weights).any()
        assert slope.prox(row, 0.999999 * scale * weights).any()


def test_clusters_are_distinct_non_zero_magnitudes():
    assert slope.count_clusters(np.array([5.0, 2, 0, -3, -5])) == 3
    assert slope.count_clusters(np.zeros(3)) == 0


@pytest.mark.parametrize(
    ("v", "weights", "message"),
    [
        ([1, 2], [1, 2], "must be non-increasing, but entry 1 is 1.0 and entry 2 is 2.0"),
        ([1, 2], [1, -1], "must not be negative, but entry 2"),
        ([1, 2], [3, 2, 1], "must have length 2, not 3"),
        ([1, 2], [np.nan, 1], "weights must be finite"),
        ([1, 2], 1.0, "weights must be a non-empty vector"),
        ([1, np.inf], [2, 1], "v must be finite"),
        (["a", "b"], [2, 1], "real numbers"),
        ([1j, 2], [2, 1], "real numbers"),
    ],
)
def test_prox_rejects_invalid_input(v, weights, message):
    with pytest.raises(InputError, match=message):
        slope.prox(v, weights)


@pytest.mark.parametrize(("p", "q"), [(0, 0.1), (2.5, 0.1), (4, 0), (4, 1), (4, np.nan)])
def test_bh_weights_reject_invalid_input(p, q):
    with pytest.raises(InputError, match="must be"):
        slope.bh_weights(p, q)


def test_import_does_not_load_scipy():
    script = "import sys, sparsemesh.slope; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
