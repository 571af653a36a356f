"""Chooses λ under `--tol 0`: the first batch iterates to the budget, then one sum scores it."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.fitting.iterative_solver import IterativeSolver
from sparsemesh.fitting.path import PathPoint, RegularizationPath
from sparsemesh.fitting.problem import Problem

# Relative to an iterate's largest entry. Smaller entries are not counted as features.
_NEAR_ZERO = 1e-3


class FitSums(NamedTuple):
    squared_residuals: Floats
    degrees_of_freedom: Floats


def score_iterates(solver: IterativeSolver, problem: Problem, path: RegularizationPath) -> Floats:
    """Return each node's iterate (nodes, features) at the best λ."""
    aggregator, lams = solver.context.aggregator, path.get_next_batch(1)
    constants = aggregator.network.links.constants
    solver.driver.start_iteration(problem, lams)
    solver.driver.iterate_to_round(solver.context.settings.max_rounds - 2 * constants.height)
    beta, aggregator.rider = solver.driver.take_snapshot(), None

    def compute_sums(node: int) -> FitSums:
        design, magnitudes = problem.designs[node], np.abs(beta[node])
        sparse = beta[node] * (magnitudes > _NEAR_ZERO * magnitudes.max(axis=1, keepdims=True))
        degrees = np.array(list(map(problem.penalty.count_degrees_of_freedom, sparse)), dtype=float)
        return FitSums(((design.multiply(beta[node]) - design.y) ** 2).sum(axis=1), degrees)

    sums = aggregator.all_reduce("select", compute_sums, lambda total: total, FitSums)
    mses = sums.squared_residuals / path.statistics.row_count
    degrees = sums.degrees_of_freedom / constants.node_count
    path.points += map(PathPoint, lams.tolist(), mses.tolist(), degrees.tolist())
    index = path.points.index(path.best)
    return beta[:, index - 1] if index else np.zeros_like(beta[:, 0])
