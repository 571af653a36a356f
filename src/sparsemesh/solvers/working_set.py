"""The sums that an optimality check asks of each node, and the columns that they cover."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats, Ints
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.objectives.loss import Loss, SquaredLoss
from sparsemesh.objectives.node_offset import ProfiledLoss

# Cross-products of this many features make a message of 260 kB.
MAX_FULL_GRAM_SIZE = 256
# A masked sum may exceed its nominal limit by this factor. It keeps 50 bits, or 28 from float32.
HEADROOM, FLOAT32_HEADROOM = 4096, 4


class Query(NamedTuple):
    """Asks for the gradient at `points`, and for the Hessian on the working set `columns`."""

    lams: Floats  # (points,) the λ whose solution each point approximates
    points: Floats  # (points, features), zero outside `columns`
    columns: Ints
    known_count: int  # the root already has the Hessian on this many leading columns
    needs_norms: bool
    has_float32_gradient: bool = False  # outside the working set
    has_float32_hessian: bool = False


class SufficientStatistics(NamedTuple):
    """Sums over rows."""

    row_count: int
    response_square: float
    deviance: Floats  # (points,) twice the loss; for the squared loss, the residual sum of squares
    gradient: Floats  # (points, columns)
    other_gradient: Array  # (points, other features)
    hessian: Array  # the lower triangle's rows past `known_count`
    hessian_diagonal: Floats | None  # (features,)


def compute_sufficient_statistics(
    design: DesignMatrix, loss: Loss, query: Query
) -> SufficientStatistics:
    """For a loss other than the squared one, the Hessian is that at the query's only point."""
    columns, known_count = query.columns, query.known_count
    selected = design.select_columns(columns)
    scores = selected.multiply(query.points[:, columns])
    gradient = design.multiply_transpose(loss.compute_gradient(design.y, scores))
    if isinstance(loss, SquaredLoss):
        added = design.select_columns(columns[known_count:]) if known_count else selected
        hessian = added.compute_gram(selected)
        diagonal = design.column_squares if query.needs_norms else None
    else:
        weights = loss.compute_newton_weights(design.y, scores[0])
        hessian = selected.compute_weighted_gram(weights)
        if isinstance(loss, ProfiledLoss) and len(weights):
            sums = selected.multiply_transpose(weights)
            hessian -= np.outer(sums, sums / weights.sum())
        diagonal = loss.max_curvature * design.column_squares
    return SufficientStatistics(
        design.row_count,
        float(design.y @ design.y),
        2 * loss.compute_value(design.y, scores).sum(axis=1),
        gradient[:, columns],
        np.delete(gradient, columns, axis=1).astype("f4" if query.has_float32_gradient else "f8"),
        hessian[get_lower_triangle(len(columns), known_count)].astype(
            "f4" if query.has_float32_hessian else "f8"
        ),
        diagonal,
    )


def bound_statistics(query: Query, norms: Floats, response_norm: float) -> tuple[Any, ...]:
    """Return limits on a total's fields, by Cauchy–Schwarz from the pooled columns' `norms`."""
    columns, gradient = query.columns, norms * response_norm
    products = np.outer(norms[columns[query.known_count :]], norms[columns])
    return (
        *[None] * 3,
        HEADROOM * gradient[columns],
        (FLOAT32_HEADROOM if query.has_float32_gradient else HEADROOM)
        * np.delete(gradient, columns),
        (1 if query.has_float32_hessian else HEADROOM)
        * products[get_lower_triangle(len(columns), query.known_count)],
        HEADROOM * norms**2,
    )


def extend_to_all_columns(columns: Ints, feature_count: int) -> Ints:
    return np.concatenate([columns, np.delete(np.arange(feature_count), columns)])


def unpack_symmetric(triangle: Floats, size: int, leading_block: Floats | None = None) -> Floats:
    """Build a symmetric matrix from the rows of its lower triangle below `leading_block`."""
    known_count, matrix = 0 if leading_block is None else len(leading_block), np.zeros((size, size))
    matrix[:known_count, :known_count] = leading_block
    is_lower = get_lower_triangle(size, known_count)
    matrix[known_count:][is_lower] = matrix.T[known_count:][is_lower] = triangle
    return matrix


@lru_cache(maxsize=1)
def get_lower_triangle(size: int, first_row: int = 0) -> Bools:
    return np.tri(size - first_row, size, first_row, dtype=bool)
