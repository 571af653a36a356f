"""Each node's share of the loss, as a function of β of shape (nodes, λ values, features)."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.objectives.hessian import Product, build_chunks, join_products
from sparsemesh.objectives.loss import Loss, SquaredLoss

_MAX_EXACT_EIGENVALUE_SIZE = 1000
_MAX_FLOAT32_DECADES = 14


class LocalLoss:
    """The sum of `loss` over a node's rows, divided by `divisor`.

    `curve` multiplies by the Hessian; for a loss other than the squared one, by its upper bound.
    The gradient is the product of `gradient_chunks`, minus `linear`.
    """

    def __init__(
        self, designs: Sequence[DesignMatrix], loss: Loss, divisor: float, use_float32: bool = False
    ) -> None:
        """With `use_float32`, products have six digits and take half the time and memory."""
        self.designs, self._loss, self.divisor = designs, loss, divisor
        self._hessian_divisor = divisor / loss.max_curvature
        products = [design.multiply_transpose(design.y) for design in designs]
        self.linear = np.stack(products)[:, None] / divisor
        in_float32 = self._check_float32_range() if use_float32 else np.zeros(len(designs), bool)
        self._hessian_chunks = build_chunks(designs, self._hessian_divisor, in_float32)
        self.gradient_chunks = self._hessian_chunks
        if not isinstance(loss, SquaredLoss):
            self.linear = np.zeros_like(self.linear)
            self.gradient_chunks = [
                (nodes, partial(self._compute_gradients, designs[nodes]))
                for nodes, _ in self._hessian_chunks
            ]
        self.curve = join_products(self._hessian_chunks)
        self._gradient_product = join_products(self.gradient_chunks)

    def gradient(self, beta: Floats) -> Floats:
        return self._gradient_product(beta) - self.linear

    def sample_gradient(self, beta: Floats, batch_size: int, rng: np.random.Generator) -> Floats:
        """Return an unbiased estimate of `gradient`, from at most `batch_size` distinct rows."""
        batches = [
            design.select_rows(rng.permutation(design.row_count) < batch_size)
            for design in self.designs
        ]
        scales = [x.row_count / y.row_count for x, y in zip(self.designs, batches, strict=True)]
        return self._compute_gradients(batches, beta) * np.array(scales)[:, None, None]

    @cached_property
    def mean_curvature(self) -> Floats:
        """The mean diagonal entry of each node's Hessian."""
        squares = [design.column_squares for design in self.designs]
        return np.mean(squares, axis=1)[:, None, None] / self._hessian_divisor

    @cached_property
    def lipschitz(self) -> Floats:
        """The largest eigenvalue of each node's Hessian."""
        values = np.array(list(map(_compute_max_eigenvalue, self.designs))) / self._hessian_divisor
        if np.isnan(values).any():
            estimates = 1.02 * self.estimate_lipschitz(np.ones(1), step_count=100)[:, 0, 0]
            values = np.where(np.isnan(values), estimates, values)
        return values[:, None, None]

    def estimate_lipschitz(self, metric: Floats, step_count: int = 10) -> Floats:
        """Estimate from below the smallest c for which the Hessian is at most c·diag(`metric`)."""
        start = np.ones_like(self.linear) + np.sin(np.arange(self.linear.shape[-1]) ** 2)
        metric = np.broadcast_to(metric, start.shape)
        return np.concatenate(
            [
                _run_power_method(product, start[nodes], metric[nodes], step_count)
                for nodes, product in self._hessian_chunks
            ]
        )

    def _compute_gradients(self, designs: Sequence[DesignMatrix], beta: Floats) -> Floats:
        gradients = [
            design.multiply_transpose(self._loss.compute_gradient(design.y, design.multiply(own)))
            for design, own in zip(designs, beta, strict=True)
        ]
        return np.array(gradients) / self.divisor

    def _check_float32_range(self) -> Bools:
        """Return whether each node's values and their products are well inside that range."""
        squares = np.array([design.column_squares for design in self.designs])
        sizes = np.column_stack([np.where(squares, squares, 1), np.abs(self.linear).max(axis=2)])
        return np.abs(np.log10(sizes + 1e-300)).max(axis=1) < _MAX_FLOAT32_DECADES


def _run_power_method(product: Product, vector: Floats, metric: Floats, step_count: int) -> Floats:
    norm = np.sqrt(np.vecdot(vector, vector * metric))[..., None]
    for _ in range(step_count):
        image = product(vector / np.where(norm > 0, norm, 1))
        vector = image / metric
        norm = np.sqrt(np.vecdot(vector, image))[..., None]
    return norm


def _compute_max_eigenvalue(design: DesignMatrix) -> float:
    """Return that of XᵀX, or NaN where the exact value would cost too much."""
    if design.is_dense and design.row_count <= min(
        design.feature_count, _MAX_EXACT_EIGENVALUE_SIZE
    ):
        return np.linalg.eigvalsh(design.X @ design.X.T)[-1]
    if design.feature_count <= _MAX_EXACT_EIGENVALUE_SIZE:
        return np.linalg.eigvalsh(design.compute_gram())[-1]
    return np.nan
