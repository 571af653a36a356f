"""The lasso's exact path on one node's rows, from knot to knot (Osborne, Presnell and Turlach).

Each feature appears twice, once with each sign, so that every coefficient is non-negative.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.design_matrix import DesignMatrix

# Each knot costs a pass over the rows, so a longer path is cheaper on a grid.
_MAX_KNOTS = 128
# A feature whose correlation falls as fast as λ, such as a copy of an active one, never enters.
_MIN_CLOSING_RATE = 1e-9
_MIN_PIVOT, _TINY = 1e-7, 1e-150


class Knot(NamedTuple):
    lam: float
    beta: Floats
    mse: float


def iterate_knots(design: DesignMatrix, min_lam: float) -> Iterator[Knot]:
    """Yield the solution wherever its support changes, and last at `min_lam`.

    It stops early if the path is long or its columns are nearly collinear.
    """
    width, linear = design.feature_count, design.multiply_transpose(design.y) / design.row_count
    linear = np.concatenate([linear, -linear])
    lam, mse = float(linear.max()), float(design.y @ design.y) / design.row_count
    gaps = lam - linear  # how far each correlation is from entering
    active = _ActiveSet(design)
    entering: int | None = int(linear.argmax())
    for _ in range(_MAX_KNOTS):
        if entering is not None and not active.add_feature(entering):
            return
        features, values = active.features[: active.size], active.values[: active.size]
        direction = active.inverse[: active.size, : active.size].sum(axis=1)
        closing_rates = 1 - direction @ active.gram_rows[: active.size]
        # The reciprocals of how far λ must fall for each feature to enter, and to leave.
        entry_rates = (closing_rates - _MIN_CLOSING_RATE) / np.maximum(gaps, _TINY * lam)
        exit_rates = -direction / np.maximum(values, _TINY * lam)
        entering, leaving = int(entry_rates.argmax()), int(exit_rates.argmax())
        max_rate = max(entry_rates[entering], exit_rates[leaving])
        is_last = max_rate * (lam - min_lam) <= 1
        decrement = lam - min_lam if is_last else 1 / max_rate
        mse -= decrement * (2 * lam - decrement) * direction.sum()
        lam = min_lam if is_last else lam - decrement
        values += decrement * direction
        gaps -= decrement * closing_rates
        if not is_last and max_rate > entry_rates[entering]:
            active.remove_feature(leaving)
            entering, features, values = None, features[:-1], values[:-1]
        signed = np.zeros(2 * width)
        signed[features] = values
        yield Knot(lam, signed[:width] - signed[width:], max(mse, 0.0))
        if is_last:
            return


def interpolate_knots(upper: Knot, lower: Knot, lam: float) -> Knot:
    """Between adjacent knots the solution is linear in λ, and the residual in λ²."""
    fraction = (lam - lower.lam) / (upper.lam - lower.lam)
    mse_fraction = fraction * (lam + lower.lam) / (upper.lam + lower.lam)
    beta = lower.beta + fraction * (upper.beta - lower.beta)
    return Knot(lam, beta, lower.mse + mse_fraction * (upper.mse - lower.mse))


class _ActiveSet:
    """The active features' rows of the Gram matrix, and the inverse of their own block."""

    def __init__(self, design: DesignMatrix) -> None:
        self._design, self.size = design, 0
        self.features, self.values = np.empty(_MAX_KNOTS, dtype=np.int64), np.empty(_MAX_KNOTS)
        self.gram_rows = np.empty((_MAX_KNOTS, 2 * design.feature_count))
        self.inverse = np.empty((_MAX_KNOTS, _MAX_KNOTS))

    def add_feature(self, feature: int) -> bool:
        """Return False, and add nothing, if the active features nearly span it."""
        design, size, width = self._design, self.size, self._design.feature_count
        is_negated, column = divmod(feature, width)
        products = design.multiply_transpose(design.get_column(column))
        products /= -design.row_count if is_negated else design.row_count
        self.gram_rows[size, :width], self.gram_rows[size, width:] = products, -products
        coupling, square = self.gram_rows[:size, feature], self.gram_rows[size, feature]
        projection = self.inverse[:size, :size] @ coupling
        pivot = square - coupling @ projection
        if not pivot > _MIN_PIVOT * square:
            return False
        border = projection / -pivot
        self.inverse[:size, :size] -= projection[:, None] * border
        self.inverse[size, :size] = self.inverse[:size, size] = border
        self.inverse[size, size] = 1 / pivot
        self.features[size], self.values[size] = feature, 0
        self.size += 1
        return True

    def remove_feature(self, index: int) -> None:
        inverse, last = self.inverse[: self.size, : self.size], self.size - 1
        inverse -= np.outer(inverse[index], inverse[index] / inverse[index, index])
        for array in (self.features, self.values, self.gram_rows, inverse, inverse.T):
            array[index] = array[last]
        self.size = last
