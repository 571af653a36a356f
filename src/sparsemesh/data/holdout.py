"""`--holdout`: the rows that a node leaves out of the fit."""

import numpy as np

from sparsemesh.data.shard import Shard

_HOLDOUT_STREAM = 12


def split_holdout(shard: Shard, share: float, seed: int) -> tuple[Shard, Shard | None]:
    """Return the training rows, and the held-out rows. Of two or more, each gets one at least."""
    if not share:
        return shard, None
    row_count = len(shard.y)
    order = np.random.default_rng([seed, _HOLDOUT_STREAM]).permutation(row_count)
    is_held_out = order < min(max(round(share * row_count), 1), row_count - 1)
    return Shard(*(x[~is_held_out] for x in shard)), Shard(*(x[is_held_out] for x in shard))
