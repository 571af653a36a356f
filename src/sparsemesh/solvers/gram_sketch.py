"""The features' correlation matrix at about one byte an entry, with certified error bounds.

It is too coarse to solve from. It bounds the least-squares residual from below, which ends the
search for λ, and bounds how a step moves the gradients outside the working set.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.data.design_matrix import DesignMatrix

# The expected bound on the error's spectral norm. At this value a leaf of the default problem
# needs 8 bits an entry, and the residual bound is about 20% loose.
_TARGET_ERROR = 0.15


class GramSketch(NamedTuple):
    """A sum over nodes. The errors add by the triangle inequality."""

    entries: Ints  # the strict lower triangle, in multiples of `choose_sketch_step`
    frobenius_error: float
    row_error: float  # the largest Euclidean norm of a row of the error


class CorrelationBound(NamedTuple):
    matrix: Floats  # (features, features)
    spectral_error: float
    row_error: float
    min_eigenvalue: float  # a lower bound on that of the exact matrix


def choose_sketch_step(node_count: int, feature_count: int) -> float:
    return _TARGET_ERROR * math.sqrt(12) / (node_count * feature_count)


def compute_sketch(design: DesignMatrix, pooled_squares: Floats, step: float) -> GramSketch:
    """`pooled_squares` (features,) are the columns' sums of squares over all nodes."""
    norms = np.sqrt(np.where(pooled_squares > 0, pooled_squares, np.inf))
    exact = design.compute_gram() / norms / (step * norms[:, None])
    np.fill_diagonal(exact, 0)
    rounded = np.rint(exact)
    errors = step * np.linalg.norm(exact - rounded, axis=1)
    entries = rounded[np.tri(len(norms), k=-1, dtype=bool)].astype(np.int64)
    return GramSketch(entries, float(np.linalg.norm(errors)), float(errors.max()))


def unpack_sketch(sketch: GramSketch, feature_count: int, step: float) -> CorrelationBound:
    matrix, is_lower = np.eye(feature_count), np.tri(feature_count, k=-1, dtype=bool)
    matrix[is_lower] = matrix.T[is_lower] = step * sketch.entries
    min_eigenvalue = float(np.linalg.eigvalsh(matrix)[0]) - sketch.frobenius_error
    return CorrelationBound(matrix, sketch.frobenius_error, sketch.row_error, min_eigenvalue)
