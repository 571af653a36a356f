"""A start for the refit when reversed nodes cancel the others in the pooled fit.

Each node's own correlations between features and response point along the signal or against it.
One power iteration on their outer products finds that axis, whatever their signs.
"""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.fitting.problem import Problem
from sparsemesh.protocol.aggregation import Aggregator


class DirectionSums(NamedTuple):
    power_iterate: Floats
    votes: Floats  # each node's unit direction, times its row count


def find_common_direction(
    aggregator: Aggregator, problem: Problem, scales: Floats, beta: Floats
) -> Floats:
    """Return coefficients of unit length per `scales`, oriented as most rows are.

    The iteration starts from each node's row of `beta`.
    """
    inverse_scales = 1 / np.where(scales > 0, scales, np.inf)

    def compute_sums(node: int) -> DirectionSums:
        design = problem.designs[node]
        covariances = design.multiply_transpose(design.y - design.y.mean())
        direction, row_count = covariances * inverse_scales, design.row_count
        votes = row_count * direction / (np.linalg.norm(direction) or 1)
        return DirectionSums(direction * (covariances @ beta[node]) / row_count, votes)

    def orient_direction(sums: DirectionSums) -> Floats:
        direction = sums.power_iterate / (np.linalg.norm(sums.power_iterate) or 1)
        return (1 if direction @ sums.votes >= 0 else -1) * direction * inverse_scales

    return aggregator.all_reduce("refit", compute_sums, orient_direction, Floats)
