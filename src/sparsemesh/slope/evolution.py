"""State evolution, which predicts AMP's error, and the calibration between α and λ.

The model is y = Xβ + noise, with independent N(0, 1/n) entries in X, δ = n/p, and the loss
½‖y − Xβ‖². Expectations are averages over one fixed sample, so that they vary smoothly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats
from sparsemesh.errors import InputError
from sparsemesh.slope.admissible import DEFAULT_SAMPLE_COUNT, draw_noise, require_admissible
from sparsemesh.slope.sorted_l1 import compute_prox, count_clusters, validate_penalty
from sparsemesh.slope.validation import validate_count, validate_number, validate_vector

# A root more than this factor below or above the initial estimate counts as 0 or infinity.
_SEARCH_RANGE = 1e12


@dataclass(frozen=True)
class Prediction:
    taus: Floats  # the noise level at each iteration, from τ₀
    errors: Floats  # ‖β̂ − β‖²/p after each iteration, from the first
    tau: float  # the fixed point
    error: float  # ‖β̂ − β‖²/p at the fixed point, which is the SLOPE estimate's


def state_evolution(
    alpha: ArrayLike,
    signal: ArrayLike,
    delta: float,
    sigma: float,
    *,
    iterations: int = 30,
    samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
) -> Prediction:
    """Predict the error of `amp(X, y, alpha)`.

    `signal` holds the p true coefficients, in any order, or a typical draw of them. `sigma` is the
    noise's standard deviation.
    """
    model = _StateEvolution(signal, delta, sigma, samples, seed)
    thresholds = validate_penalty(alpha, model.signal.size, "alpha")
    require_admissible(thresholds, model.delta, samples, seed)
    taus, errors = [model.initial_tau], []
    for _ in range(validate_count(iterations, "iterations")):
        errors.append(model.compute_error(thresholds, taus[-1]))
        taus.append(model.compute_tau(errors[-1]))
    tau = model.find_fixed_tau(thresholds)
    return Prediction(
        np.array(taus[:-1]), np.array(errors), tau, model.compute_error(thresholds, tau)
    )


def calibrate(
    signal: ArrayLike,
    delta: float,
    sigma: float,
    *,
    alpha: ArrayLike | None = None,
    lam: ArrayLike | None = None,
    samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
) -> Floats:
    """Given `alpha`, the λ whose SLOPE estimate AMP approaches; given `lam`, the α for it.

    λ is for the loss ½‖y − Xβ‖², so `solve` takes λ/n. The rest is as in `state_evolution`.
    """
    model = _StateEvolution(signal, delta, sigma, samples, seed)
    if alpha is not None and lam is None:
        thresholds = validate_penalty(alpha, model.signal.size, "alpha")
        require_admissible(thresholds, model.delta, samples, seed)
        if (ratio := model.compute_lam_ratio(thresholds)) == 0:
            raise InputError(
                "no positive lam matches this alpha: it leaves more clusters than rows, "
                "or sigma is 0 and recovery is exact"
            )
        return ratio * thresholds
    if lam is not None and alpha is None:
        penalty = validate_penalty(lam, model.signal.size, "lam")
        unit_weights = penalty / penalty[0]
        scale = _find_decreasing_root(
            lambda x: penalty[0] - x * model.compute_lam_ratio(x * unit_weights), 1.0
        )
        if not 0 < scale < math.inf:
            raise InputError("no alpha matches this lam: it is out of scale with signal and sigma")
        return scale * unit_weights
    raise InputError("give either alpha or lam, but not both")


class _StateEvolution:
    def __init__(
        self, signal: ArrayLike, delta: float, sigma: float, samples: int, seed: int
    ) -> None:
        self.signal = validate_vector(signal, "signal")
        self.delta = validate_number(delta, "delta")
        self.sigma = validate_number(sigma, "sigma", allow_zero=True)
        self.noise = draw_noise(self.signal.size, samples, seed)
        self.initial_tau = self.compute_tau(float(np.mean(self.signal**2)))
        if self.initial_tau == 0:
            raise InputError("signal and sigma must not both be zero")

    def sample_estimates(self, alpha: Floats, tau: float) -> Floats:
        return compute_prox(self.signal + tau * self.noise, tau * alpha)

    def compute_error(self, alpha: Floats, tau: float) -> float:
        return float(np.mean((self.sample_estimates(alpha, tau) - self.signal) ** 2))

    def compute_tau(self, error: float) -> float:
        return math.sqrt(self.sigma**2 + error / self.delta)

    def find_fixed_tau(self, alpha: Floats) -> float:
        return _find_decreasing_root(
            lambda tau: self.compute_tau(self.compute_error(alpha, tau)) / tau - 1, self.initial_tau
        )

    def compute_lam_ratio(self, alpha: Floats) -> float:
        """Return λ/α = τ*·(1 − clusters/n), or zero where α matches no positive λ."""
        tau = self.find_fixed_tau(alpha)
        if not 0 < tau < math.inf:
            return 0.0
        cluster_count = np.mean([count_clusters(row) for row in self.sample_estimates(alpha, tau)])
        return max(0.0, tau * (1 - float(cluster_count) / (self.delta * alpha.size)))


def _find_decreasing_root(function: Callable[[float], float], start: float) -> float:
    """Return x > 0 where `function` changes from positive to negative, or else 0 or infinity."""
    from scipy.optimize import brentq  # imported here to keep node processes small

    root_is_above = function(start) > 0
    factor = 4.0 if root_is_above else 0.25
    bound = start
    while (function(bound * factor) > 0) == root_is_above:
        bound *= factor
        if not 1 / _SEARCH_RANGE < bound / start < _SEARCH_RANGE:
            return math.inf if root_is_above else 0.0
    return float(brentq(function, bound, bound * factor, xtol=1e-7 * bound))
