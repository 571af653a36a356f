"""The 2-D cosine basis and the wavelet basis. An image's pixels are features, row by row."""

from typing import Any

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.basis import DenseBasis
from sparsemesh.errors import InputError


class Dct2Basis(DenseBasis):
    def __init__(self, shape: tuple[int, ...]) -> None:
        from scipy import fft

        self._shape, self._fft = shape, fft

    def to_weights(self, signal: Floats) -> Floats:
        return self._apply(self._fft.dctn, signal)

    def to_signal(self, weights: Floats) -> Floats:
        return self._apply(self._fft.idctn, weights)

    def _apply(self, transform: Any, values: Floats) -> Floats:
        images = values.reshape(*values.shape[:-1], *self._shape)
        return transform(images, axes=(-2, -1), norm="ortho").reshape(values.shape)


class WaveletBasis(DenseBasis):
    """Periodized, for as many levels as every side can be halved, so that it is orthonormal."""

    def __init__(self, shape: tuple[int, ...], name: str) -> None:
        import pywt

        if name not in pywt.wavelist(kind="discrete") or not name.startswith(
            ("haar", "db", "sym", "coif")
        ):
            raise InputError(
                f"--wavelet must be orthogonal, such as haar, db4 or sym8, not {name!r}"
            )
        halvings = min((side & -side).bit_length() - 1 for side in shape)
        self._level = min(halvings, pywt.dwtn_max_level(shape, name))
        if not self._level:
            min_side = 2 * (pywt.Wavelet(name).dec_len - 1)
            size = "x".join(map(str, shape))
            raise InputError(
                f"--wavelet {name} needs even sides of at least {min_side}, not {size}"
            )
        self._pywt, self._shape, self._name = pywt, shape, name
        self._options = {"mode": "periodization", "axes": tuple(range(1, 1 + len(shape)))}

    def to_weights(self, signal: Floats) -> Floats:
        return self._decompose(signal)[0].reshape(signal.shape)

    def to_signal(self, weights: Floats) -> Floats:
        slices = self._decompose(np.zeros(weights.shape))[1]
        levels = self._pywt.array_to_coeffs(np.array(weights).reshape(-1, *self._shape), slices)
        return self._pywt.waverecn(levels, self._name, **self._options).reshape(weights.shape)

    def _decompose(self, signal: Floats) -> tuple[Floats, Any]:
        images = np.array(signal).reshape(-1, *self._shape)
        levels = self._pywt.wavedecn(images, self._name, level=self._level, **self._options)
        return self._pywt.coeffs_to_array(levels, axes=self._options["axes"])
