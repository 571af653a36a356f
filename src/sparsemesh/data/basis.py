"""Orthonormal bases in which a signal may be sparse. Transforms act along the last axis."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.shard import Shard
from sparsemesh.errors import InputError

_MAX_DENSE_ENTRIES = 2**28  # 2 GiB of float64


class Basis:
    """The identity basis, and the base class of the others."""

    def transform_shard(self, shard: Shard) -> Shard:
        """Express each row of `shard.X` in the basis."""
        return shard

    def to_weights(self, signal: Floats) -> Floats:
        """Apply the analysis transform."""
        return signal

    def to_signal(self, weights: Floats) -> Floats:
        """Apply the synthesis transform, the inverse of `to_weights`."""
        return weights


class DenseBasis(Basis):
    def transform_shard(self, shard: Shard) -> Shard:
        X = shard.X
        if not isinstance(X, np.ndarray):
            if X.shape[0] * X.shape[1] > _MAX_DENSE_ENTRIES:
                raise InputError(
                    f"--basis would make a node's sparse {X.shape[0]:,} × {X.shape[1]:,} "
                    "table dense; use more nodes or --basis identity"
                )
            X = X.toarray()
        return Shard(self.to_weights(X), shard.y)


class ThresholdBasis(DenseBasis):
    """Applies `basis` to all features but the last, which is the threshold."""

    def __init__(self, basis: Basis) -> None:
        self._basis = basis

    def to_weights(self, signal: Floats) -> Floats:
        return np.concatenate([self._basis.to_weights(signal[..., :-1]), signal[..., -1:]], -1)

    def to_signal(self, weights: Floats) -> Floats:
        return np.concatenate([self._basis.to_signal(weights[..., :-1]), weights[..., -1:]], -1)


class DctBasis(DenseBasis):
    """The orthonormal DCT-II, computed as the FFT of the signal zero-padded to twice its length."""

    def to_weights(self, signal: Floats) -> Floats:
        length = signal.shape[-1]
        spectrum = np.fft.rfft(signal, 2 * length)[..., :length]
        cosine, sine = _compute_twiddle_factors(length)
        return spectrum.real * cosine + spectrum.imag * sine

    def to_signal(self, weights: Floats) -> Floats:
        length = weights.shape[-1]
        cosine, sine = _compute_twiddle_factors(length)
        even = np.fft.rfft(weights * cosine, 2 * length).real
        odd = np.fft.rfft(weights * sine, 2 * length).imag
        return (even + odd)[..., :length]


def _compute_twiddle_factors(length: int) -> tuple[Floats, Floats]:
    """Return the cosine and sine of each frequency's half-sample phase, with orthonormal scale."""
    frequencies = np.arange(length)
    scale = np.sqrt(np.where(frequencies, 2, 1) / length)
    angle = np.pi * frequencies / (2 * length)
    return scale * np.cos(angle), scale * np.sin(angle)
