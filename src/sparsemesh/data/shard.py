"""One node's rows."""

from typing import NamedTuple

from sparsemesh.arrays import Floats, Matrix


class Shard(NamedTuple):
    """Finite float64 data: `X` (rows, features), C-contiguous or scipy CSR, and `y` (rows,)."""

    X: Matrix
    y: Floats
