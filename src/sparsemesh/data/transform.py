"""Conversion of coefficients between working units (`beta`) and data units (`coef`)."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.data.basis import Basis, DctBasis, ThresholdBasis
from sparsemesh.data.image_bases import Dct2Basis, WaveletBasis
from sparsemesh.data.scaling import Scaling


def make_signal_basis(settings: Settings, size: int) -> Basis:
    shape = settings.parsed_signal_shape or (size,)
    if settings.basis == "wavelet":
        return WaveletBasis(shape, settings.wavelet)
    if settings.basis == "dct2":
        return Dct2Basis(shape)
    return DctBasis() if settings.basis == "dct" else Basis()


def make_basis(settings: Settings, feature_count: int) -> Basis:
    """`feature_count` includes the threshold, if there is one."""
    if settings.threshold_column and settings.basis != "identity":
        return ThresholdBasis(make_signal_basis(settings, feature_count - 1))
    return make_signal_basis(settings, feature_count)


class FeatureTransform(NamedTuple):
    """Rows are first expressed in `basis`, then centered and scaled by `scaling`."""

    basis: Basis
    scaling: Scaling = Scaling()

    def to_data(self, beta: Floats) -> Floats:
        return self.basis.to_signal(self.scaling.to_data_units(beta))

    def to_working(self, coef: Floats) -> Floats:
        return self.scaling.to_working_units(self.basis.to_weights(coef))

    def compute_intercept(self, coef: Floats) -> Floats:
        # Row-major layout gives each row the same summation order in any block of nodes.
        return self.scaling.compute_intercept(np.ascontiguousarray(self.basis.to_weights(coef)))
