"""Array type aliases, and a group-by for integer labels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
# A dense array or a scipy CSR array; naming the latter would import scipy in every node.
Matrix: TypeAlias = Any


def group_indices(labels: Ints, label_count: int) -> list[Ints]:
    """For each label in `range(label_count)`, the ascending indices at which it occurs."""
    sizes = np.bincount(labels, minlength=label_count)
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
