"""Simulated 1-bit measurements. Each node draws its own from the seed and its index."""

import math
from dataclasses import fields
from pathlib import Path

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.config.problem import ProblemOptions, SensorOptions
from sparsemesh.data.shard import Shard
from sparsemesh.data.transform import make_signal_basis

TRUTH_FILE = Path("truth", "signal.npy")
_SIGNAL_STREAM, _NODE_STREAM, _SENSOR_STREAM = 0, 1, 11
_DEGREES_OF_FREEDOM = {"t2": 2, "cauchy": 1}
# By bits: the best uniform step for a standard normal input (Max, 1960).
_QUANTIZER_STEPS = {2: 0.996, 3: 0.586, 4: 0.335}


def generate_signal(options: Settings) -> Floats:
    rng = np.random.default_rng([options.seed, _SIGNAL_STREAM])
    signal = np.zeros(options.features)
    support = rng.choice(options.features, options.sparsity, replace=False)
    signal[support] = rng.choice([-1.0, 1.0], options.sparsity)
    return make_signal_basis(options, options.features).to_signal(signal)


def draw_sensor(options: ProblemOptions, node: int) -> SensorOptions:
    rng = np.random.default_rng([options.seed, _SENSOR_STREAM, node])
    choices = {
        field.name: options.parse_sensor_values(field.name) for field in fields(SensorOptions)
    }
    draws = zip(choices.items(), rng.random(len(choices)), strict=True)
    return SensorOptions(
        **{name: values[int(uniform * len(values))] for (name, values), uniform in draws}
    )


def is_reversed(options: ProblemOptions, node: int) -> bool:
    """Reversed nodes are evenly spaced, so that their share holds for any node count."""
    before, after = (math.floor(round(count * options.reversed, 9)) for count in (node, node + 1))
    return after > before


def generate_shard(options: Settings, node: int, signal: Floats | None = None) -> Shard:
    """Measure `signal` (features,), which defaults to `generate_signal(options)`.

    Under `--dither`, the thresholds are the last column of X.
    """
    rng = np.random.default_rng([options.seed, _NODE_STREAM, node])
    sensor = draw_sensor(options, node)
    X = _draw_covariates(rng, options, sensor.correlation)
    X *= math.sqrt(sensor.variance)
    noise = sensor.noise * _draw_noise(rng, sensor.noise_law, options.rows)
    signal = generate_signal(options) if signal is None else signal
    latent = X @ signal + noise
    flipped = (rng.random(options.rows) < sensor.flip) != is_reversed(options, node)
    if options.offset:
        latent += options.offset * rng.standard_normal()
    if options.dither:
        X = np.column_stack([X, options.dither * rng.standard_normal(options.rows)])
        latent -= X[:, -1]
    y = np.where((latent > 0) != flipped, 1.0, -1.0)
    if options.bits > 1:  # odd integers, from a quantizer that suits the default variance and noise
        step = _QUANTIZER_STEPS[options.bits] * math.sqrt(signal @ signal + 1 + options.dither**2)
        y *= np.minimum(2 * (abs(latent) // step) + 1, 2**options.bits - 1)
    return Shard(X, y)


def _draw_noise(rng: "np.random.Generator", law: str, row_count: int) -> Floats:
    if law == "normal":
        return rng.standard_normal(row_count)
    return rng.standard_t(_DEGREES_OF_FREEDOM[law], row_count)


def _draw_covariates(
    rng: "np.random.Generator", options: ProblemOptions, correlation: float
) -> Floats:
    row_count, feature_count = options.rows, options.features
    if options.covariates == "normal":
        return _apply_autoregression(rng.standard_normal((row_count, feature_count)), correlation)
    pairs = _apply_autoregression(
        rng.standard_normal((row_count * ((feature_count + 1) // 2), 2)), correlation
    )
    # A pair that draws its divisor is a bivariate t with one degree of freedom.
    angles = np.arctan2(pairs, np.abs(rng.standard_normal((len(pairs), 1))))
    uniform = (2 / np.pi * angles).reshape(row_count, -1)[:, :feature_count]  # on (−1, 1)
    if options.covariates == "t-copula":
        return math.sqrt(3) * uniform
    return uniform * np.sqrt(2 / (1 - uniform**2))  # the quantile of t₂


def _apply_autoregression(samples: Floats, correlation: float) -> Floats:
    """Filter white noise in place so that columns k and l have covariance correlation^|k−l|."""
    samples[:, 1:] *= np.sqrt(1 - correlation**2)
    lag = 1
    while lag < samples.shape[1] and abs(correlation) ** lag > 1e-15:
        samples[:, lag:] += correlation**lag * samples[:, :-lag]
        lag *= 2
    return samples
