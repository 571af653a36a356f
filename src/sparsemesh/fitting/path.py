"""The grid of λ values, their scores so far, and the bound that ends the search."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.errors import InputError
from sparsemesh.fitting.statistics import GlobalStatistics
from sparsemesh.objectives.penalties import Penalty

_GRID_RATIO = 10 ** (-1 / 12)
_GRID_SIZE = 61  # five decades
_MIN_FIRST_BATCH, _MAX_FIRST_BATCH, _LATER_BATCH, _LATER_WIDE_BATCH = 4, 20, 8, 4
# Past this ratio of standard deviations, λmax says little about when most features enter.
_UNEVEN_RATIO, _MAX_UNEVEN_RATIO = 10, 1e15
# Features can leave the model as λ falls. The bound allows for this share, and one more.
_MAX_SUPPORT_SHRINKAGE = 0.1
# The search stops unproven at this many features, if that is twice the best model's.
_MAX_DEGREES_OF_FREEDOM = 1024
_MAX_SKETCH_SIZE = 2048
_EXCESS_MARGIN, _EXTRA_FEATURES, _SIZE_MARGIN = 1.3, 12, 12


class PathPoint(NamedTuple):
    lam: float
    mse: float
    degrees_of_freedom: float
    score_power: float = 0.0  # as in `KktResult`
    r_squared: float = 0.0


class RegularizationPath:
    """`points` holds the leading values of `grid`. It is the same at every node."""

    criterion_name = "bic"

    def __init__(self, statistics: GlobalStatistics, penalty: Penalty) -> None:
        self.statistics, self._penalty = statistics, penalty
        curvature = statistics.curvature
        check_lam_max(statistics.lam_max)
        self.typical_curvature, self.extra_count = float(curvature.mean()), 0
        if (positive := np.sort(curvature[curvature > 0])).size:
            median = positive[(len(positive) - 1) // 2]
            if (ratio := math.sqrt(positive[-1]) / math.sqrt(median)) > _UNEVEN_RATIO:
                self.typical_curvature = median
                self.extra_count = int(-math.log(min(ratio, _MAX_UNEVEN_RATIO), _GRID_RATIO))
        self.grid = statistics.lam_max * _GRID_RATIO ** np.arange(_GRID_SIZE + self.extra_count)
        self.points = [PathPoint(statistics.lam_max, statistics.null_mse, 0)]
        self.is_complete = statistics.lam_max == 0
        self.is_truncated = False
        self.has_correlated_features = True  # until a working set shows otherwise
        # The check's solution at the best point. The refit starts from it, but it is the job's
        # answer only if it is zero or the solver is exact.
        self.best_solution: Floats | None = np.zeros(len(curvature))
        self.is_solution_final = True

    @property
    def best(self) -> PathPoint:
        return min(self.points, key=self.compute_criterion)

    @property
    def uses_sketch(self) -> bool:
        """Whether a `GramSketch` would end the search more cheaply than the bound mse ≥ 0."""
        statistics, feature_count = self.statistics, len(self.statistics.curvature)
        if feature_count > min(statistics.row_count / 3, _MAX_SKETCH_SIZE):
            return False  # its error would exceed the smallest eigenvalue, or it is too large
        return not statistics.is_binary or feature_count < 3 * self._count_excess_features(False)

    def compute_criterion(self, point: PathPoint) -> float:
        return compute_bic(self.statistics, point.mse, point.degrees_of_freedom)

    def to_table(self) -> dict[str, list[float]]:
        return {
            "lam": [point.lam for point in self.points],
            self.criterion_name: list(map(self.compute_criterion, self.points)),
            "degrees_of_freedom": [point.degrees_of_freedom for point in self.points],
        }

    def is_bounded(self, best_bic: float, degrees_of_freedom: float, min_mse: float) -> bool:
        """Whether `best_bic` beats any model of about this size or more, at `min_mse` or more."""
        if degrees_of_freedom > self.statistics.row_count / 2:
            return True
        min_degrees = max((1 - _MAX_SUPPORT_SHRINKAGE) * degrees_of_freedom - 1, 0)
        return compute_bic(self.statistics, min_mse, min_degrees) >= best_bic

    def exceeds_size_limit(self, best: PathPoint, degrees_of_freedom: float) -> bool:
        return degrees_of_freedom > max(_MAX_DEGREES_OF_FREEDOM, 2 * best.degrees_of_freedom)

    def get_next_batch(self, scored_count: int) -> Floats:
        """Return the values to score together after the first `scored_count`."""
        is_wide = len(self.statistics.curvature) > self.statistics.row_count
        later_end = scored_count + (_LATER_WIDE_BATCH if is_wide else _LATER_BATCH)
        first_end = 1 + self._find_grid_index(
            _EXCESS_MARGIN * self._count_excess_features(self.uses_sketch) + _EXTRA_FEATURES
        )
        first_end = max(first_end, 1 + _MIN_FIRST_BATCH)
        return self.grid[scored_count : first_end if scored_count < first_end else later_end]

    def choose_probe_lams(self) -> Floats:
        """Return the values to iterate on: the end of the next batch, and BIC's likely choice."""
        batch = self.get_next_batch(len(self.points))
        likely_best = max(self.grid[max(self._find_grid_index(1), 2)], batch[-1] / _GRID_RATIO**2)
        return np.array([likely_best, batch[-1]]) if len(self.points) == 1 else batch[-1:]

    def estimate_support_size(self) -> int:
        """Return a generous guess at the number of features at the end of the first batch."""
        excess = _EXCESS_MARGIN * self._count_excess_features(self.uses_sketch) + _EXTRA_FEATURES
        return math.ceil(self.statistics.significant_count + excess + _SIZE_MARGIN)

    def _count_excess_features(self, has_residual_bound: bool) -> float:
        """Estimate how many features beyond the best model's make `is_bounded` true."""
        statistics = self.statistics
        share = statistics.noise_mse / statistics.null_mse if statistics.is_binary else 1
        dimension = len(statistics.curvature) if has_residual_bound else statistics.row_count
        return share * dimension / math.log(statistics.row_count + 1)

    def _find_grid_index(self, null_feature_count: float) -> int:
        """Return where about this many irrelevant features would be in the model."""
        statistics, feature_count = self.statistics, len(self.statistics.curvature)
        count = min(null_feature_count, feature_count / 2, statistics.row_count / 4)
        deviation = math.sqrt(statistics.noise_mse * self.typical_curvature / statistics.row_count)
        gradient = deviation * NormalDist().inv_cdf(1 - count / (2 * feature_count))
        lam = self._penalty.dual_norm(np.where(np.arange(feature_count) < count, gradient, 0.0))
        index = round(math.log(lam / statistics.lam_max, _GRID_RATIO))
        return min(max(index, 0), _MAX_FIRST_BATCH + self.extra_count)


class CrossValidatedPath(RegularizationPath):
    """Its points hold the mean squared error on held-out rows."""

    criterion_name = "cv"

    def compute_criterion(self, point: PathPoint) -> float:
        return point.mse


def check_lam_max(lam_max: float) -> None:
    if math.isinf(lam_max):
        raise InputError("no λ makes this penalty's model empty, so --lam needs a number")


def compute_bic(statistics: GlobalStatistics, mse: float, degrees_of_freedom: float) -> float:
    """Use the paper's form for signs; for other responses the noise variance is unknown."""
    if degrees_of_freedom > statistics.row_count / 2:
        return math.inf  # near interpolation, the residual is uninformative
    unexplained = mse / statistics.null_mse if statistics.null_mse else 1.0
    misfit = unexplained if statistics.is_binary else math.log(max(unexplained, 1e-15))
    return misfit + degrees_of_freedom * math.log(statistics.row_count) / statistics.row_count
