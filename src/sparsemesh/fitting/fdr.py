"""The λ at which SLOPE's false discovery rate is the level of its weights."""

import numpy as np

from sparsemesh.fitting.path import RegularizationPath
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.statistics import GlobalStatistics
from sparsemesh.fitting.tree_solver import create_shared_query, solve_exactly
from sparsemesh.protocol.aggregation import Aggregator

_SIGMA_RATIO, _BATCH_SIZE, _MAX_BATCHES = 0.85, 4, 14


def choose_fdr_lam(aggregator: Aggregator, problem: Problem, statistics: GlobalStatistics) -> float:
    """Scale the weights by the noise level σ that equals the residual of the fit at that scale.

    The penalized fit's residual holds the shrinkage as well as the noise, and both make a null
    feature's gradient vary. The noise alone would give too many false discoveries.
    """
    # Not the plain mean, which one column in large units would raise until the model is empty.
    curvature = RegularizationPath(statistics, problem.penalty).typical_curvature
    lam_per_sigma = np.sqrt(curvature / statistics.row_count)
    sigmas = residuals = np.sqrt([statistics.null_mse])
    start = None
    for _ in range(_MAX_BATCHES):
        if lam_per_sigma * sigmas[-1] >= statistics.lam_max:
            break
        batch = sigmas[-1] * _SIGMA_RATIO ** np.arange(len(sigmas) > 1, _BATCH_SIZE)
        lams = lam_per_sigma * batch
        query = create_shared_query(problem, lams[-1], start)
        solutions = solve_exactly(aggregator, problem, query, "select", lams)
        sigmas = np.append(sigmas, batch)
        residuals = np.append(residuals, np.sqrt([point.mse for point in solutions.points]))
        excess = (residuals - sigmas)[1:]
        if excess[-1] >= 0:
            first = int((excess >= 0).argmax())
            bracket = slice(max(first - 1, 0), first + 1)
            return float(lam_per_sigma * np.interp(0, excess[bracket], sigmas[1:][bracket]))
        start = solutions.beta
    return float(lam_per_sigma * sigmas[-1])
