"""`--missing mean`: a missing feature is not finite until the network's means replace it."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Matrix


class ObservedSums(NamedTuple):
    values: Floats  # (features,)
    counts: Floats

    def compute_means(self) -> Floats:
        return self.values / np.maximum(self.counts, 1)


def sum_observed(X: Matrix) -> ObservedSums:
    row_count, feature_count = X.shape
    if isinstance(X, np.ndarray):
        missing_counts = (~np.isfinite(X)).sum(axis=0)
    else:
        missing_counts = np.bincount(X.indices[~np.isfinite(X.data)], minlength=feature_count)
    values = fill_missing(X, np.zeros(feature_count)).sum(axis=0)
    return ObservedSums(values, 1.0 * row_count - missing_counts)


def fill_missing(X: Matrix, values: Floats) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.where(~np.isfinite(X), values, X)
    data = np.where(~np.isfinite(X.data), values[X.indices], X.data)
    return type(X)((data, X.indices, X.indptr), X.shape)
