"""Pooled means and variances, and the centering and scaling derived from them."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Floats, Matrix
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.data.shard import Shard
from sparsemesh.errors import InputError

# Below this, products of squared values risk underflow.
_MIN_MAGNITUDE = 1e-120
_MAX_LEVEL_COUNT, _SAMPLED_ROW_COUNT = 16, 1000


class Moments(NamedTuple):
    """In `mean` and `squares`, the response follows the features."""

    row_count: int
    mean: Floats  # (features + 1,)
    squares: Floats  # (features + 1,) centered sums of squares
    products: Floats  # (features,) centered sums of products with the response
    is_binary: bool  # whether every response is ±1
    # Counts of nodes: whose responses take many values, and whose take 4 to 16.
    continuous_count: int = 0
    quantized_count: int = 0


def compute_moments(shard: Shard) -> Moments:
    X, y = shard
    mean = np.append(X.mean(axis=0), y.mean())
    centered = Scaling(mean[:-1], None, mean[-1]).transform_shard(shard)
    squares = np.append(centered.column_squares, centered.y @ centered.y)
    small_columns = np.flatnonzero(squares[:-1] < _MIN_MAGNITUDE**2)
    magnitudes = [abs(X[:, small_columns]).max() if small_columns.size else 0, np.abs(y).max()]
    if any(0 < magnitude < _MIN_MAGNITUDE for magnitude in magnitudes):
        raise InputError(
            f"--data has a column with all magnitudes below {_MIN_MAGNITUDE:g}, "
            "too small to square; rescale it"
        )
    products = centered.multiply_transpose(centered.y)
    level_count = len(set(y[:_SAMPLED_ROW_COUNT].tolist()))
    is_continuous = level_count > min(_MAX_LEVEL_COUNT, len(y) / 2)
    counts = int(is_continuous), int(level_count > 3 and not is_continuous)
    return Moments(len(y), mean, squares, products, bool((np.abs(y) == 1).all()), *counts)


def center_moments(moments: Moments) -> Moments:
    """Return those of the rows less their own means."""
    is_varying = ~find_constant_columns(moments)
    squares, products = moments.squares * is_varying, moments.products * is_varying[:-1]
    return moments._replace(mean=0 * moments.mean, squares=squares, products=products)


def merge_moments(left: Moments, right: Moments) -> Moments:
    """Combine by Chan's update, which stays accurate when |mean| ≫ standard deviation."""
    row_count, delta = left.row_count + right.row_count, right.mean - left.mean
    weight = left.row_count * right.row_count / row_count
    return Moments(
        row_count,
        left.mean + delta * (right.row_count / row_count),
        left.squares + right.squares + weight * delta**2,
        left.products + right.products + weight * delta[:-1] * delta[-1],
        left.is_binary and right.is_binary,
        left.continuous_count + right.continuous_count,
        left.quantized_count + right.quantized_count,
    )


def find_constant_columns(moments: Moments) -> Bools:
    """Return a mask (features + 1,) of the columns whose variance is only rounding error."""
    return np.sqrt(moments.squares / moments.row_count) <= 1e-13 * np.abs(moments.mean)


class Scaling(NamedTuple):
    """Working features are (x − `center`)·`factor`; None skips that operation."""

    center: Floats | None = None
    factor: Floats | None = None
    response_center: float = 0.0

    @classmethod
    def from_moments(cls, moments: Moments, intercept: bool, standardize: bool) -> "Scaling":
        std = np.sqrt(moments.squares[:-1] / moments.row_count)
        is_constant = find_constant_columns(moments)[:-1]
        factor = 1 / np.where(is_constant | (not standardize), 1, std)
        if not intercept:
            return cls(None, factor if standardize else None)
        # A centered constant column is only rounding error, which must not be fitted.
        return cls(moments.mean[:-1], np.where(is_constant, 0, factor), float(moments.mean[-1]))

    def center_on_shard(self, shard: Shard, centers_response: bool = True) -> "Scaling":
        """Return the scaling under which `shard` has an intercept of its own."""
        return Scaling(shard.X.mean(axis=0), self.factor, centers_response * shard.y.mean())

    def transform_shard(self, shard: Shard) -> DesignMatrix:
        X, shift = shard.X, self.center
        if shift is not None and isinstance(X, np.ndarray):
            X, shift = X - shift, None
        elif shift is not None:
            X, shift = _center_full_columns(X, shift)
        if self.factor is not None:
            if isinstance(X, np.ndarray):
                X = np.multiply(X, self.factor, out=None if X is shard.X else X)
            else:
                X = (X * self.factor).tocsr()
            shift = None if shift is None else shift * self.factor
        return DesignMatrix(X, shard.y - self.response_center, shift)

    def to_data_units(self, beta: Floats) -> Floats:
        return beta if self.factor is None else beta * self.factor

    def to_working_units(self, coef: Floats) -> Floats:
        return coef if self.factor is None else coef / np.where(self.factor, self.factor, np.inf)

    def compute_intercept(self, coef: Floats) -> Floats:
        """Return the intercepts (...,) for `coef` (..., features) in data units."""
        if self.center is None:
            return np.zeros(coef.shape[:-1])
        return self.response_center - (coef * self.center).sum(axis=-1)


def _center_full_columns(X: Matrix, center: Floats) -> tuple[Matrix, Floats]:
    """Center the columns of a CSR `X` that are stored in every row; return the remaining shift.

    Only such a column can have |mean| ≫ standard deviation, where an implicit shift would cause
    catastrophic cancellation. Centering it adds no stored entries.
    """
    is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    if not is_full.any():
        return X, center
    data = X.data - np.where(is_full, center, 0)[X.indices]
    return type(X)((data, X.indices, X.indptr), X.shape, copy=True), np.where(is_full, 0, center)
