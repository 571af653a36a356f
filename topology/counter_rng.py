"""Counter-based random numbers: a pure function of seed, stream, link and round."""

import numpy as np

from sparsemesh.arrays import Floats, Ints


def draw_uniform(seed: int, stream: int, links: Ints, round: int | Ints) -> Floats:
    """One draw from [0, 1) for each link, by the SplitMix64 mixing function."""
    state = links.astype(np.uint64)
    for key in (np.uint64(seed), np.uint64(stream), np.asarray(round).astype(np.uint64)):
        state = (state + np.uint64(0x9E3779B97F4A7C15)) ^ key
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return (state >> np.uint64(11)) * 2.0**-53
