"""The condition on the thresholds α under which state evolution has a fixed point."""

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats
from sparsemesh.errors import InputError
from sparsemesh.slope.sorted_l1 import checked_weights, compute_prox
from sparsemesh.slope.validation import validate_count, validate_number, validate_vector

DEFAULT_SAMPLE_COUNT = 100_000


def draw_noise(p: int, samples: int, seed: int) -> Floats:
    """Return standard normal numbers of shape (⌈samples/p⌉, p)."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}")
    draw_count = -(-validate_count(samples, "samples") // p)
    return np.random.default_rng(seed).standard_normal((draw_count, p))


def noise_gain(alpha: ArrayLike, *, samples: int = DEFAULT_SAMPLE_COUNT, seed: int = 0) -> float:
    """f(α) = E‖prox(Z; α)‖²/p: the fraction of the noise variance left after thresholding."""
    thresholds = validate_vector(alpha, "alpha")
    checked_weights(thresholds, thresholds.size, "alpha")
    return float(np.mean(compute_prox(draw_noise(thresholds.size, samples, seed), thresholds) ** 2))


def is_admissible(
    alpha: ArrayLike, delta: float, *, samples: int = DEFAULT_SAMPLE_COUNT, seed: int = 0
) -> bool:
    """Whether f(α) < δ, where δ = n/p."""
    return noise_gain(alpha, samples=samples, seed=seed) < validate_number(delta, "delta")


def require_admissible(
    alpha: Floats, delta: float, samples: int = DEFAULT_SAMPLE_COUNT, seed: int = 0
) -> None:
    if (gain := noise_gain(alpha, samples=samples, seed=seed)) >= delta:
        raise InputError(
            f"alpha is too small, so state evolution has no fixed point: f(alpha) = {gain:.3g} "
            f"must be below delta = n/p = {delta:.3g}"
        )
