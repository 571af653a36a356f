"""One node's design matrix and response in working units, dense or sparse."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats, Ints, Matrix


class DesignMatrix:
    """The matrix `X - shift`, for `X` (rows, features), with the response `y` (rows,).

    `shift` (features,) centers a CSR matrix without making it dense. It is None for a dense `X`.
    """

    def __init__(self, X: Matrix, y: Floats, shift: Floats | None = None) -> None:
        self.X, self.y, self.shift = X, y, shift
        self.row_count, self.feature_count = X.shape
        self.is_dense = isinstance(X, np.ndarray)

    def multiply(self, beta: Floats) -> Floats:
        """Return Xβ (..., rows) for `beta` (..., features)."""
        product = beta @ self.X.T if self.is_dense else (self.X @ beta.T).T
        return product if self.shift is None else product - (beta @ self.shift)[..., None]

    def multiply_transpose(self, residual: Floats) -> Floats:
        """Return Xᵀr (..., features) for `residual` (..., rows)."""
        product = residual @ self.X if self.is_dense else (self._transpose @ residual.T).T
        return product if self.shift is None else product - residual.sum(-1)[..., None] * self.shift

    def get_column(self, feature: int) -> Floats:
        values = self.X[:, feature] if self.is_dense else self.X[:, [feature]].toarray().ravel()
        return values if self.shift is None else values - self.shift[feature]

    def select_columns(self, columns: Ints) -> "DesignMatrix":
        X = self.X.take(columns, axis=1) if self.is_dense else self.X[:, columns]
        return DesignMatrix(X, self.y, None if self.shift is None else self.shift[columns])

    def compute_gram(
        self, other: "DesignMatrix | None" = None, out: Floats | None = None
    ) -> Floats:
        """Return selfᵀ·other, where `other` (default: self) has other columns of the same rows."""
        other = self if other is None else other
        if self.is_dense:
            gram = np.matmul(self.X.T, other.X, out=out)
        else:
            gram = (self.X.T @ other.X).toarray(out=out)
        if self.shift is not None and other.shift is not None:
            gram -= np.outer(self.shift, other.X.sum(axis=0))
            gram -= np.outer(self.multiply_transpose(np.ones(self.row_count)), other.shift)
        return gram

    def compute_weighted_gram(self, weights: Floats) -> Floats:
        """Return XᵀWX for non-negative row `weights`, keeping sparse rows sparse."""
        scaled = self.X * np.sqrt(weights)[:, None]
        gram = DesignMatrix(scaled if self.is_dense else scaled.tocsr(), self.y).compute_gram()
        if self.shift is not None:
            gram -= np.outer(self.shift, weights @ self.X)
            gram -= np.outer(self.multiply_transpose(weights), self.shift)
        return gram

    def select_rows(self, is_selected: Bools) -> "DesignMatrix":
        return DesignMatrix(self.X[is_selected], self.y[is_selected], self.shift)

    def prepend_ones(self) -> "DesignMatrix":
        """Return the matrix with an intercept column in front."""
        ones = np.ones((self.row_count, 1))
        if self.is_dense:
            return DesignMatrix(np.hstack([ones, self.X]), self.y)
        from scipy import sparse

        X = sparse.hstack([sparse.csr_array(ones), self.X], format="csr")
        return DesignMatrix(X, self.y, None if self.shift is None else np.append(0, self.shift))

    @cached_property
    def _transpose(self) -> Matrix:
        """scipy takes longer to make this view than to multiply by it."""
        return self.X.T

    @cached_property
    def column_squares(self) -> Floats:
        """Each column's sum of squares."""
        if self.is_dense:
            return np.einsum("ij,ij->j", self.X, self.X)
        return self._sum_sparse(lambda entries, _: entries**2)

    def count_above(self, limits: Floats) -> Floats:
        """Count each column's entries whose magnitude exceeds its entry of `limits` (features,)."""
        if self.is_dense:
            return (np.abs(self.X) > limits).sum(axis=0, dtype=float)
        return self._sum_sparse(lambda entries, columns: np.abs(entries) > limits[columns])

    def _sum_sparse(self, term: Callable[[Floats, Ints], Array]) -> Floats:
        """Sum `term(entries, column indices)` over each column, implicit zeros included."""
        size, columns = self.feature_count, self.X.indices
        shift = np.zeros(size) if self.shift is None else self.shift
        stored_sums = np.bincount(columns, term(self.X.data - shift[columns], columns), size)
        implicit_counts = self.row_count - np.bincount(columns, minlength=size)
        return stored_sums + implicit_counts * term(-shift, np.arange(size)).astype(float)
