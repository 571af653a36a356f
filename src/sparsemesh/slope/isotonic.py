"""Batched non-increasing isotonic regression, without scipy."""

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats, Ints

# Typical input needs a few vectorized sweeps, but the worst case needs one per entry.
_MAX_SWEEPS = 60


def fit_decreasing(values: Floats, is_start: Bools, masses: Floats | None = None) -> Floats:
    """Fit each sequence concatenated in `values` by the pool-adjacent-violators algorithm.

    `is_start` marks each sequence's first entry. With positive `masses`, the fit is to
    `values / masses`, weighted by `masses`. No sequence's rounding depends on another sequence.
    """
    totals, sizes = values, np.ones(values.size, dtype=np.int64)
    divisors: Array = sizes if masses is None else masses
    for _ in range(_MAX_SWEEPS):
        means = totals / divisors
        is_block_start = is_start.copy()
        is_block_start[1:] |= means[1:] <= means[:-1]
        starts = is_block_start.nonzero()[0]
        if starts.size == means.size:
            return means.repeat(sizes)
        totals, sizes = np.add.reduceat(totals, starts), np.add.reduceat(sizes, starts)
        divisors = sizes if masses is None else np.add.reduceat(divisors, starts)
        is_start = is_start[starts]
    return _merge_blocks(totals, divisors, sizes, is_start)


def _merge_blocks(totals: Floats, divisors: Array, sizes: Ints, is_start: Bools) -> Floats:
    """Finish the fit in linear time, with a stack of (total, divisor, size) blocks."""
    stack: list[tuple[float, float, int]] = []
    sequence_start = 0
    blocks = zip(totals.tolist(), divisors.tolist(), sizes.tolist(), is_start.tolist(), strict=True)
    for total, divisor, size, starts_sequence in blocks:
        if starts_sequence:
            sequence_start = len(stack)
        while len(stack) > sequence_start and total / divisor > stack[-1][0] / stack[-1][1]:
            top = stack.pop()
            total, divisor, size = total + top[0], divisor + top[1], size + top[2]
        stack.append((total, divisor, size))
    pooled_totals, pooled_divisors, pooled_sizes = zip(*stack, strict=True)
    return np.divide(pooled_totals, pooled_divisors).repeat(pooled_sizes)
