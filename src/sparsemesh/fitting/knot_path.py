"""Scores the path of a node that is alone, along the lasso's exact knots."""

import math
from itertools import chain, pairwise

import numpy as np

from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.fitting.path import PathPoint, RegularizationPath
from sparsemesh.solvers.homotopy import Knot, interpolate_knots, iterate_knots
from sparsemesh.solvers.working_set import MAX_FULL_GRAM_SIZE

# On one node's few rows BIC's choice depends on the grid. This one gives the published baselines.
_FINE_GRID_RATIO = 10 ** (-1 / 25)
_MAX_FEATURES = 4096


def score_knots(design: DesignMatrix, path: RegularizationPath) -> None:
    """Complete `path` on a finer grid, or leave it unchanged if the knots end too early."""
    # Knots lose their precision over the extra decades of unevenly scaled features.
    if path.is_complete or path.extra_count or design.feature_count > _MAX_FEATURES:
        return
    statistics, min_lam = path.statistics, float(path.grid[-1])
    best = Knot(statistics.lam_max, np.zeros(design.feature_count), statistics.null_mse)
    points, best_bic = list(path.points), path.compute_criterion(path.best)
    min_mse = _compute_min_mse(design)
    for upper, lower in pairwise(chain([best], iterate_knots(design, min_lam))):
        # Between knots the support is fixed and the residual falls, so the last value is best.
        index = math.floor(math.log(lower.lam / statistics.lam_max, _FINE_GRID_RATIO) + 1e-9)
        lam = statistics.lam_max * _FINE_GRID_RATIO**index
        if lower.lam < upper.lam and lam < upper.lam:
            knot = interpolate_knots(upper, lower, max(lam, lower.lam))
            points.append(PathPoint(knot.lam, knot.mse, int(np.count_nonzero(knot.beta))))
            if (bic := path.compute_criterion(points[-1])) < best_bic:
                best, best_bic = knot, bic
        if lower.lam <= min_lam or path.is_bounded(
            best_bic, int(np.count_nonzero(lower.beta)), min_mse
        ):
            path.points, path.is_complete, path.best_solution = points, True, best.beta
            return


def _compute_min_mse(design: DesignMatrix) -> float:
    if design.feature_count >= design.row_count or design.feature_count > MAX_FULL_GRAM_SIZE:
        return 0.0
    beta = np.linalg.lstsq(design.compute_gram(), design.multiply_transpose(design.y))[0].astype(
        float
    )
    return float(np.mean((design.y - design.multiply(beta)) ** 2))
