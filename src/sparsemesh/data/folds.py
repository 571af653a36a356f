"""Assigns each node's rows to the folds of cross-validation."""

import numpy as np

from sparsemesh.arrays import Ints

FOLD_COUNT = 5
_FOLD_STREAM = 5


def assign_folds(row_count: int, seed: int, node: int) -> Ints:
    """Return each row's fold. The offset `node` spreads small nodes' rows over all folds."""
    rng = np.random.default_rng([seed, _FOLD_STREAM, node])
    return (rng.permutation(row_count) + node) % FOLD_COUNT
