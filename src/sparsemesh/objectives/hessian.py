"""Hessian-vector products with each node's XᵀX, at a cost of min(n·p, p²) each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats
from sparsemesh.data.design_matrix import DesignMatrix

# Maps β (nodes, λ values, features) to β·XᵀX/divisor, of the same shape.
Product = Callable[[Floats], Floats]
# Matrices with this many entries in total stay in the CPU cache between products.
_CHUNK_ENTRY_COUNT = 2**19
_MIN_UNBATCHED_ENTRY_COUNT = 2**16


def build_chunks(
    designs: Sequence[DesignMatrix], divisor: float, use_float32: Bools
) -> list[tuple[slice, Product]]:
    """Split the nodes into consecutive chunks that fit in cache; return each with its product.

    `use_float32` (nodes,) marks the nodes whose products may be computed in single precision.
    """
    entry_counts = [
        design.feature_count**2 if _should_use_gram(design) else design.X.size for design in designs
    ]
    chunk_indices = np.cumsum(entry_counts) // _CHUNK_ENTRY_COUNT
    boundaries = [0, *(np.flatnonzero(np.diff(chunk_indices)) + 1).tolist(), len(designs)]
    chunks = [slice(*pair) for pair in pairwise(boundaries)]
    return [
        (chunk, _build_product(designs[chunk], divisor, use_float32[chunk])) for chunk in chunks
    ]


def join_products(products: Sequence[tuple[slice | list[int], Product]]) -> Product:
    """Combine (node indices, product) pairs that partition the nodes into one product."""
    if len(products) == 1:
        return products[0][1]

    def multiply_all(beta: Floats) -> Floats:
        result = np.empty_like(beta)
        for nodes, product in products:
            result[nodes] = product(beta[nodes])
        return result

    return multiply_all


def _build_product(designs: Sequence[DesignMatrix], divisor: float, use_float32: Bools) -> Product:
    # A node's representation depends only on its own data, so its result is bit-identical in any
    # block of nodes.
    groups: dict[tuple[str | int, type], list[int]] = defaultdict(list)
    for node, design in enumerate(designs):
        row_layout = design.row_count if design.is_dense else "sparse"
        dtype = np.float32 if use_float32[node] and design.is_dense else np.float64
        groups["gram" if _should_use_gram(design) else row_layout, dtype].append(node)
    return join_products(
        [
            (nodes, _build_batched_product([designs[node] for node in nodes], divisor, dtype))
            for (_, dtype), nodes in groups.items()
        ]
    )


def _should_use_gram(design: DesignMatrix) -> bool:
    max_entry_count = 2 * design.X.size if design.is_dense else max(4 * design.X.nnz, 2**14)
    return design.feature_count**2 <= max_entry_count


def _build_batched_product(designs: list[DesignMatrix], divisor: float, dtype: type) -> Product:
    """Build one product for `designs`, which share a representation."""
    first = designs[0]
    if _should_use_gram(first):
        grams: Array = np.empty((len(designs), first.feature_count, first.feature_count), dtype)
        for gram, design in zip(grams, designs, strict=True):
            cast = DesignMatrix(design.X.astype(dtype, copy=False), design.y, design.shift)
            cast.compute_gram(out=gram)
        if divisor != 1:
            grams /= divisor
        return _cast_product(dtype, grams.__rmatmul__)
    if first.is_dense and first.X.size >= _MIN_UNBATCHED_ENTRY_COUNT:
        matrices = [design.X.astype(dtype, copy=False) for design in designs]
        return _cast_product(dtype, partial(_multiply_large_matrices, matrices, divisor))
    if first.is_dense:
        stacked = first.X[None] if len(designs) == 1 else [design.X for design in designs]
        X: Array = np.asarray(stacked, dtype)
        return _cast_product(dtype, lambda beta: (beta @ X.mT / divisor) @ X)
    return _build_sparse_product(designs, divisor)


def _multiply_large_matrices(matrices: list[Array], divisor: float, beta: Array) -> Array:
    """One node at a time, so that its matrix is still in cache for the second product."""
    return np.array([(own @ X.T / divisor) @ X for X, own in zip(matrices, beta, strict=True)])


def _build_sparse_product(designs: list[DesignMatrix], divisor: float) -> Product:
    """One block-diagonal matrix serves all the nodes."""
    from scipy import sparse

    X = sparse.block_diag([design.X for design in designs], format="csr")
    transpose, row_counts = X.T / divisor, [design.row_count for design in designs]
    shifts = None if designs[0].shift is None else np.array([[x.shift] for x in designs])
    starts = np.cumsum(row_counts) - row_counts

    def multiply_blocks(beta: Floats) -> Floats:
        scores = X @ beta.mT.reshape(-1, beta.shape[1])
        if shifts is not None:
            scores -= np.repeat(np.vecdot(beta, shifts), row_counts, axis=0)
        product = (transpose @ scores).reshape(beta.mT.shape).mT
        if shifts is not None:
            product = product - np.add.reduceat(scores, starts)[..., None] / divisor * shifts
        return product

    return multiply_blocks


def _cast_product(dtype: type, product: Callable[[Array], Array]) -> Product:
    """Wrap a `product` on `dtype` so that it takes and returns float64."""
    return (
        product if dtype is np.float64 else lambda beta: product(beta.astype(dtype)).astype(float)
    )
