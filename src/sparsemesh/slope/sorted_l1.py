"""The sorted-ℓ1 norm J(β) = Σ wᵢ·|β|₍ᵢ₎: its weights, its dual norm and its prox."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats
from sparsemesh.errors import InputError
from sparsemesh.slope.isotonic import fit_decreasing
from sparsemesh.slope.validation import validate_count, validate_number, validate_vector


def bh_weights(p: int, q: float = 0.1) -> Floats:
    """The Benjamini–Hochberg weights Φ⁻¹(1 − q·i/2p) for i = 1, …, p."""
    p = validate_count(p, "the number of features")
    if validate_number(q, "q") >= 1:
        raise InputError(f"q is a false discovery rate and must be below 1, not {q}")
    quantile = NormalDist().inv_cdf
    return -np.array([quantile(q * rank / (2 * p)) for rank in range(1, p + 1)])


def checked_weights(weights: ArrayLike, p: int, name: str = "weights") -> Floats:
    """`weights` as p finite, non-negative, non-increasing floats; otherwise an `InputError`."""
    vector = validate_vector(weights, name, p)
    if (negative := np.flatnonzero(vector < 0)).size:
        index = negative[0]
        raise InputError(f"{name} must not be negative, but entry {index + 1} is {vector[index]}")
    if (increasing := np.flatnonzero(np.diff(vector) > 0)).size:
        index = increasing[0]
        raise InputError(
            f"{name} must be non-increasing, but entry {index + 1} is {vector[index]} "
            f"and entry {index + 2} is {vector[index + 1]}"
        )
    return vector


def validate_penalty(weights: ArrayLike, p: int, name: str) -> Floats:
    """As `checked_weights`, but also reject all-zero weights."""
    vector = checked_weights(weights, p, name)
    if vector[0] == 0:
        raise InputError(f"{name} must not be all zero: with no penalty, use least squares")
    return vector


def compute_norm(beta: Floats, weights: Floats) -> Floats:
    """J(β) along the last axis. Inputs are not validated."""
    return (_sort_magnitudes(beta) * weights).sum(axis=-1)


def dual_norm(v: Floats, weights: Floats) -> Floats:
    """The least t with prox(v, t·weights) = 0, along the last axis. Inputs are not validated."""
    partial_sums = _sort_magnitudes(v).cumsum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = partial_sums / np.cumsum(weights, axis=-1)
    return np.where(partial_sums == 0, 0.0, ratios).max(axis=-1)


def count_clusters(beta: Floats) -> int:
    """The number of distinct non-zero magnitudes, which is the divergence of the prox."""
    return int(np.count_nonzero(np.diff(_sort_magnitudes(beta), append=0.0)))


def prox(v: ArrayLike, weights: ArrayLike) -> Floats:
    """The minimizer of ½‖v − β‖² + J(β). Tied magnitudes come out exactly equal."""
    vector = validate_vector(v, "v")
    return compute_prox(vector, checked_weights(weights, vector.size))


def compute_prox(v: Floats, weights: Floats) -> Floats:
    """The prox along the last axis, with `weights` broadcast against `v`. Inputs are not validated.

    Each row's result is the same, bit for bit, whatever the other rows contain.
    """
    p = v.shape[-1]
    magnitudes = np.abs(v).reshape(-1, p)
    order = (-magnitudes).argsort(axis=1)
    order += np.arange(0, v.size, p)[:, None]
    excess = (magnitudes.take(order).reshape(v.shape) - weights).reshape(-1, p)
    # The fit is positive only up to the argmax of the cumulative sum; the rest needs no pooling.
    row_indices, ranks = (np.arange(p) <= excess.cumsum(axis=1).argmax(axis=1)[:, None]).nonzero()
    fit = np.maximum(fit_decreasing(excess[row_indices, ranks], ranks == 0), 0.0)
    indices = order[row_indices, ranks]
    result = np.zeros(v.size)
    result[indices] = np.sign(v.take(indices)) * fit + 0.0  # adding 0.0 turns -0.0 into 0.0
    return result.reshape(v.shape)


def _sort_magnitudes(v: Floats) -> Floats:
    return np.sort(np.abs(v), axis=-1)[..., ::-1]
