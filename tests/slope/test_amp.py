from statistics import NormalDist

import numpy as np
import pytest
from sortedl1 import Slope

from sparsemesh import slope
from sparsemesh.errors import InputError

N, P, SIGMA = 500, 1000, 0.2
DELTA = N / P
ALPHA = 0.6 * slope.bh_weights(P)
SIGNAL = np.append(np.random.default_rng(99).standard_normal(P // 10), np.zeros(P - P // 10))


def generate_measurements(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N, P)) / np.sqrt(N)
    return X, X @ SIGNAL + SIGMA * rng.standard_normal(N)


def fit_reference_slope(X, y, lam):
    return Slope(lam=lam / N, alpha=1.0, fit_intercept=False, tol=1e-10).fit(X, y).coef_


def iterate_reference_fista(X, y, lam):
    step = 1 / np.linalg.eigvalsh(X @ X.T)[-1]
    beta, extrapolated, momentum = np.zeros(P), np.zeros(P), 1.0
    for _ in range(500):
        previous = beta
        beta = slope.prox(extrapolated + step * (y - X @ extrapolated) @ X, step * lam)
        extrapolation, momentum = momentum - 1, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        extrapolated = beta + extrapolation / momentum * (beta - previous)
        yield beta


def count_iterations_to_reach(expected, iterates):
    return next(t for t, beta in enumerate(iterates, 1) if np.mean((beta - expected) ** 2) <= 1e-6)


def test_amp_needs_a_quarter_of_fistas_iterations():
    amp_total = fista_total = 0
    for seed in range(5):
        X, y = generate_measurements(seed)
        iterates = []
        result = slope.amp(X, y, ALPHA, callback=iterates.append)
        expected = fit_reference_slope(X, y, result.lam)
        assert result.converged
        assert result.coef == pytest.approx(expected, abs=1e-5)
        amp_total += count_iterations_to_reach(expected, iterates)
        fista_total += count_iterations_to_reach(
            expected, iterate_reference_fista(X, y, result.lam)
        )
    assert amp_total <= fista_total / 4


@pytest.mark.parametrize("scale", [1.0, 30.0])
def test_amp_converges_for_a_given_penalty_at_any_scale(scale):
    X, y = generate_measurements(0)
    lam = 0.12 * slope.bh_weights(P)
    result = slope.amp(scale * X, y, lam=scale * lam)
    assert result.converged
    assert scale * result.coef == pytest.approx(fit_reference_slope(X, y, lam), abs=1e-5)


@pytest.mark.parametrize("scale", [0.04, 0.15, 0.4, 50])
def test_amp_converges_at_small_and_large_penalties(scale):
    for seed in range(4):
        X, y = generate_measurements(seed)
        lam = scale * slope.bh_weights(P)
        assert slope.duality_gap(X, y, slope.amp(X, y, lam=lam).coef, lam / N) < 1.01e-8


def test_amp_reports_reaching_max_iterations():
    X, y = generate_measurements(0)
    result = slope.amp(X, y, ALPHA, max_iterations=3)
    assert (result.converged, result.iterations) == (False, 3)
    assert result.gap == pytest.approx(slope.duality_gap(X, y, result.coef, result.lam / N))


@pytest.mark.parametrize("parameter", ["alpha", "lam"])
def test_divergence_is_an_error_and_solve_still_works(parameter):
    X, _ = generate_measurements(0)
    X += 0.05
    y, weights = X @ np.abs(SIGNAL), ALPHA
    with pytest.raises(slope.AmpDivergedError, match="solve works on any design"):
        slope.amp(X, y, **{parameter: weights})
    assert slope.solve(X, y, weights / N).coef == pytest.approx(
        fit_reference_slope(X, y, weights), abs=1e-5
    )


def test_state_evolution_and_calibration_predict_amp():
    errors, penalties = [], []
    for seed in range(40):
        iterates = []
        result = slope.amp(
            *generate_measurements(seed), ALPHA, tol=0, max_iterations=15, callback=iterates.append
        )
        errors.append(np.mean((np.array(iterates) - SIGNAL) ** 2, axis=1))
        penalties.append(result.lam)
    prediction = slope.state_evolution(ALPHA, SIGNAL, DELTA, SIGMA, iterations=15)
    assert np.mean(errors, axis=0) == pytest.approx(prediction.errors, rel=0.05)
    assert np.mean(errors, axis=0)[-1] == pytest.approx(prediction.error, rel=0.05)
    assert prediction.tau == pytest.approx(prediction.taus[-1], rel=1e-3)
    lam = slope.calibrate(SIGNAL, DELTA, SIGMA, alpha=ALPHA)
    assert np.mean(penalties, axis=0) == pytest.approx(lam, rel=0.05)


@pytest.mark.parametrize(("scale", "sigma"), [(0.7, SIGMA), (1, SIGMA), (3, SIGMA), (2, 0)])
def test_calibration_round_trips_with_a_different_seed(scale, sigma):
    lam = slope.calibrate(SIGNAL, DELTA, sigma, alpha=scale * ALPHA, samples=50_000)
    alpha = slope.calibrate(SIGNAL, DELTA, sigma, lam=lam, samples=50_000, seed=1)
    assert alpha == pytest.approx(scale * ALPHA, rel=0.01)


@pytest.mark.parametrize("scale", [0.0, 0.5, 1.0])
def test_noise_gain_of_equal_thresholds_has_the_lasso_formula(scale):
    normal = NormalDist()
    expected = 2 * ((1 + scale**2) * normal.cdf(-scale) - scale * normal.pdf(scale))
    alpha = np.full(100, scale)
    assert slope.noise_gain(alpha) == pytest.approx(expected, rel=0.03)
    assert slope.is_admissible(alpha, 1.05 * expected)
    assert not slope.is_admissible(alpha, 0.95 * expected)


def test_noise_gain_agrees_with_the_cluster_count_formula():
    alpha = 0.3 * ALPHA
    outputs = [slope.prox(z, alpha) for z in np.random.default_rng(1).standard_normal((100, P))]
    terms = [slope.count_clusters(b) - np.sort(np.abs(b))[::-1] @ alpha for b in outputs]
    assert slope.noise_gain(alpha) == pytest.approx(np.mean(terms) / P, rel=0.03)


def test_an_alpha_without_a_fixed_point_is_rejected():
    small_alpha = 0.1 * ALPHA
    for call in (
        lambda: slope.amp(*generate_measurements(0), small_alpha),
        lambda: slope.state_evolution(small_alpha, SIGNAL, DELTA, SIGMA),
        lambda: slope.calibrate(SIGNAL, DELTA, SIGMA, alpha=small_alpha),
    ):
        with pytest.raises(InputError, match=r"no fixed point: f\(alpha\) = 0\.\d+ must be below"):
            call()


def test_exact_recovery_has_no_error_and_no_penalty():
    assert slope.state_evolution(ALPHA, SIGNAL, DELTA, 0, samples=P).error == 0
    with pytest.raises(InputError, match="no positive lam"):
        slope.calibrate(SIGNAL, DELTA, 0, alpha=ALPHA, samples=P)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"alpha": None}, "either alpha or lam"),
        ({"lam": ALPHA}, "either alpha or lam"),
        ({"alpha": ALPHA[::-1]}, "alpha must be non-increasing"),
        ({"alpha": ALPHA[:5]}, "alpha must have length 1000, not 5"),
        ({"delta": 0}, "delta must be"),
        ({"sigma": -1}, "sigma must be"),
        ({"seed": -1}, "seed must be"),
        ({"sigma": 0, "signal": np.zeros(P)}, "must not both be zero"),
    ],
)
def test_calibrate_rejects_invalid_input(overrides, message):
    arguments = {"signal": SIGNAL, "delta": DELTA, "sigma": SIGMA, "alpha": ALPHA}
    with pytest.raises(InputError, match=message):
        slope.calibrate(**{**arguments, **overrides})
