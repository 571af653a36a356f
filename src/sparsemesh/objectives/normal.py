"""The normal distribution function, without scipy, which a node's image may lack."""

import math
from functools import cache

import numpy as np

from sparsemesh.arrays import Floats

_KNOTS = np.linspace(-8, 8, 8193)


def compute_normal_cdf(values: Floats) -> Floats:
    """Accurate to about 1e-7."""
    return np.interp(values, _KNOTS, _build_table())


@cache
def _build_table() -> Floats:
    return np.array(list(map(math.erfc, (-_KNOTS / math.sqrt(2)).tolist()))) / 2
