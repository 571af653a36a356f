"""Moments about zero as exact integers, so that they can be masked and added.

Floating-point sums of x and x² would lose the variance of a column whose mean dwarfs its spread.
"""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Floats
from sparsemesh.data.scaling import Moments
from sparsemesh.errors import PolicyError
from sparsemesh.protocol.fixed_point import WIDE_FRACTION_BITS

_MEAN_BITS = WIDE_FRACTION_BITS // 2
# Root mean squares in this range keep 32 bits, and their sums over 10⁹ rows fit.
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-13, 1e14


class ExactMoments(NamedTuple):
    """Python integers. `sums` has `_MEAN_BITS` fraction bits, and the other two twice as many."""

    row_count: int
    non_binary_count: int
    sums: Array
    squares: Array
    products: Array
    continuous_count: int
    quantized_count: int


def to_exact_moments(moments: Moments) -> ExactMoments:
    row_count = moments.row_count
    magnitudes = np.sqrt(moments.squares / row_count + moments.mean**2)
    magnitudes = magnitudes[magnitudes != 0]
    if not ((magnitudes > _MIN_MAGNITUDE) & (magnitudes < _MAX_MAGNITUDE)).all():
        raise PolicyError(
            f"--secure-aggregation needs each column's magnitude between {_MIN_MAGNITUDE:g} and "
            f"{_MAX_MAGNITUDE:g}; rescale the data"
        )
    mean = _to_integers(moments.mean, _MEAN_BITS)
    return ExactMoments(
        row_count,
        int(not moments.is_binary),
        row_count * mean,
        _to_integers(moments.squares, 2 * _MEAN_BITS) + row_count * mean * mean,
        _to_integers(moments.products, 2 * _MEAN_BITS) + row_count * mean[:-1] * mean[-1],
        moments.continuous_count,
        moments.quantized_count,
    )


def to_centered_moments(total: ExactMoments) -> Moments:
    row_count, sums = total.row_count, total.sums
    return Moments(
        row_count,
        _to_floats(sums, _MEAN_BITS) / row_count,
        _to_floats(row_count * total.squares - sums * sums, 2 * _MEAN_BITS) / row_count,
        _to_floats(row_count * total.products - sums[:-1] * sums[-1], 2 * _MEAN_BITS) / row_count,
        not total.non_binary_count,
        total.continuous_count,
        total.quantized_count,
    )


def _to_integers(values: Floats, fraction_bits: int) -> Array:
    return np.array(list(map(round, np.ldexp(values, fraction_bits).tolist())), dtype=object)


def _to_floats(integers: Array, fraction_bits: int) -> Floats:
    return np.ldexp(integers.astype(float), -fraction_bits)
