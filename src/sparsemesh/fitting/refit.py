"""Refits signs by a likelihood that allows for flips and for nodes of unequal quality.

Each step calibrates the link at the current estimates, expands the likelihood there, and lets the
job's solver minimize that quadratic on a support that the root chooses.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats
from sparsemesh.fitting.calibration import MAX_CANDIDATES, CalibratedModel, Calibration, Calibrator
from sparsemesh.fitting.iterative_solver import IterativeSolver
from sparsemesh.fitting.node_roles import MIN_CLASS_SIZE
from sparsemesh.fitting.path import RegularizationPath
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.refit_step import RefitStep, build_step
from sparsemesh.fitting.significance import compute_null_threshold
from sparsemesh.fitting.solver import JobContext, Solver, SolverResult

REFIT_NAME = "a sign-flip likelihood with node weights"
# A point of expansion has a small effect on the next solution, so it may be this much less exact
# than `--tol`. Every solver then reaches the same answer.
_EXPANSION_TOLERANCE_FACTOR = 10
_MAX_STEPS = 8
# In nats. A step that loses more is undone.
_MAX_LOSS = 4.0
# A step that gains less is the last. Beyond, a large model only fits its noise more sharply, and
# one on many rows only changes its length.
_MIN_GAIN, _MIN_GAIN_PER_FEATURE, _MIN_RELATIVE_GAIN = 2.0, 0.2, 0.02
# How many more signs than the penalized solution the refit may get wrong. A feature that it drops
# may have fitted one by chance.
_MISTAKES_PER_ROW, _MISTAKES_PER_DROPPED_FEATURE = 0.01, 1
# Per √rows: two standard errors, if two equally good models disagree on 4% of the rows.
_MISTAKES_PER_ROOT_ROW = 0.4
# A model that chance could explain is kept, with a warning, if it gains this much beyond AIC's
# penalty. For balanced classes the second term is an AUC of 0.55, if it is real.
_MIN_USEFUL_NATS, _MIN_USEFUL_NATS_PER_ROW = 1.0, 0.004
# An empty model has nothing to lose, so it is refitted on smaller classes.
_MIN_CLASS_SIZE_IF_EMPTY = 8


class RefitResult(NamedTuple):
    theta: Floats  # (nodes, 1 + features): the offset, then working coefficients
    solved_by: str
    is_significant: bool
    details: dict[str, Any]
    node_details: dict[str, Array]


class MarginSums(NamedTuple):
    values: Floats  # the sum and the sum of squares


class _Candidate(NamedTuple):
    model: CalibratedModel
    degrees_of_freedom: float
    step: RefitStep | None = None
    result: SolverResult | None = None


class Refit:
    """`is_stuck` (nodes,) is valid whether or not the refit is accepted."""

    def __init__(self, context: JobContext, problem: Problem, solver: Solver) -> None:
        assert context.statistics
        self._context, self._problem, self._solver = context, problem, solver
        self._statistics = context.statistics
        self._expansion_tolerance = _EXPANSION_TOLERANCE_FACTOR * context.settings.tol
        self.is_stuck: Bools = np.zeros(len(problem.designs), dtype=bool)

    def is_applicable(self, path: RegularizationPath) -> bool:
        settings, statistics = self._context.settings, self._statistics
        if not (settings.allows_refit and statistics.is_binary):
            return False
        if path.best.degrees_of_freedom > MAX_CANDIDATES:
            self._context.notes.add(f"not refitted, having over {MAX_CANDIDATES:,} non-zeros")
            return False
        minority_count = round(statistics.row_count * (1 - abs(statistics.response_mean)) / 2)
        min_count = MIN_CLASS_SIZE if path.best.degrees_of_freedom else _MIN_CLASS_SIZE_IF_EMPTY
        return statistics.lam_max > 0 and minority_count >= min_count

    def refit_model(self, path: RegularizationPath, penalized: SolverResult) -> RefitResult | None:
        """Return None if the result is no better than `penalized`, the path's choice."""
        point, start = penalized.point or path.best, penalized
        if not (size := point.degrees_of_freedom):  # an empty model has no score to calibrate
            start = self._solver.solve_problem(
                self._problem, float(path.grid[2]), self._expansion_tolerance
            )
            point = start.point or point
        offset = self._statistics.scaling.response_center
        self._calibrator = Calibrator(
            self._context, self._problem, self._add_offset(penalized), path.has_correlated_features
        )
        theta = self._add_offset(start) / (math.sqrt(point.score_power + offset**2) or 1)
        self._add_milestone()
        first = self._calibrator.calibrate_first_model(theta)
        self.is_stuck = self._calibrator.roles.is_stuck
        best = self._run_steps(_Candidate(first, point.degrees_of_freedom))
        return self._finish_refit(best) if self._is_acceptable(best, size) else None

    def _run_steps(self, best: _Candidate) -> _Candidate:
        for _ in range(_MAX_STEPS):
            previous = best.model
            self._add_milestone()
            if (candidate := self._take_step(best)) is None:
                break
            # As AIC counts; but a feature selected by chance fitted more than AIC allows.
            added = candidate.degrees_of_freedom - best.degrees_of_freedom
            _, log_likelihood, ratio, *_ = best.model.calibration
            gain = _compute_gain(best.model.calibration, candidate.model.calibration)
            noise = _MIN_RELATIVE_GAIN * min(ratio, -log_likelihood)
            if gain - min(added, 1.5 * added) > -max(_MAX_LOSS, noise):
                best = candidate
            gain -= max(added, 0)
            min_gain = _MIN_GAIN + _MIN_GAIN_PER_FEATURE * candidate.degrees_of_freedom
            if gain < max(min_gain, noise) or best is not candidate:
                break
            best = self._converge_candidate(best, previous)
        return best

    def _take_step(self, current: _Candidate) -> _Candidate | None:
        if not current.model.calibration.candidates.size:
            return None
        solver = self._get_iterative_solver()
        expansion = self._calibrator.create_expansion(current.model)
        step = build_step(self._context, self._problem, expansion, not solver)
        if step is None:
            return None
        self._add_milestone()
        if solver:
            # The lasso's duals belong to another loss, so the first step does not inherit them.
            scale = step.scale if current.step else None
            solver.driver.start_iteration(
                step.problem, np.zeros(1), step.start, scale, step.solution
            )
            result = solver.approach_solution()
        else:
            assert step.solution is not None
            result = SolverResult(step.solution[None], "aggregation")
        self._add_milestone()
        model = self._calibrator.calibrate_model(self._to_theta(step, result), current.model)
        self._add_milestone()
        return _Candidate(model, step.prior.degrees_of_freedom, step, result)

    def _converge_candidate(self, best: _Candidate, previous: CalibratedModel) -> _Candidate:
        step, result = best.step, best.result
        assert step and result
        if result.solved_by != "iterates":
            return best
        result = self._solver.solve_problem(step.problem, 0.0, self._expansion_tolerance)
        model = self._calibrator.calibrate_model(self._to_theta(step, result), previous)
        return best._replace(model=model, result=result)

    def _is_acceptable(self, best: _Candidate, penalized_size: float) -> bool:
        if best.step is None:
            return False
        if not (self._is_significant(best) or self._may_be_useful(best)):
            return False
        dropped = max(penalized_size - np.count_nonzero(best.step.problem.feature_ids >= 0), 0)
        row_count = self._statistics.row_count
        limit = max(_MISTAKES_PER_ROW * row_count, _MISTAKES_PER_ROOT_ROW * math.sqrt(row_count))
        return (
            best.model.calibration.excess_mistakes
            <= limit + _MISTAKES_PER_DROPPED_FEATURE * dropped
        )

    def _may_be_useful(self, best: _Candidate) -> bool:
        effective_rows = self._statistics.row_count * (1 - self._statistics.response_mean**2)
        gain = best.model.calibration.log_likelihood_ratio - best.degrees_of_freedom
        return gain > _MIN_USEFUL_NATS + _MIN_USEFUL_NATS_PER_ROW * effective_rows

    def _is_significant(self, best: _Candidate) -> bool:
        feature_count = int(np.count_nonzero(self._calibrator.scales))
        threshold = compute_null_threshold(best.degrees_of_freedom, feature_count)
        return best.model.calibration.log_likelihood_ratio > threshold

    def _finish_refit(self, best: _Candidate) -> RefitResult:
        step, result, calibration = best.step, best.result, best.model.calibration
        assert step and result
        scale = calibration.least_squares_scale
        if result.solved_by == "iterates":
            step.problem.compute_extra_sums = partial(self._sum_margins, step)
            solver = self._get_iterative_solver()
            if (
                solver
                and solver.driver.iteration
                and solver.driver.iteration.problem is not step.problem
            ):
                solver.driver.start_iteration(step.problem, np.zeros(1), result.beta, None)
            result = self._solver.solve_problem(step.problem, 0.0, self._context.settings.tol)
            scale = self._find_scale(step, result)
        elif self._context.settings.node_intercepts:  # the calibration's includes the offsets
            scale = self._find_scale(step, result)
        hyperparameters = calibration.hyperparameters
        flip_rates = np.array([link.flip_rate for link in best.model.links])
        theta = self._to_theta(step, result)
        if self._context.settings.node_intercepts:
            theta[:, 0] = best.model.theta[:, 0]
        link = {
            "flip_rate": hyperparameters.get_typical_link().flip_rate,
            "gain": hyperparameters.gain / scale,
            # A model is sharper on its own rows than on new ones, by about AIC's optimism.
            "shrinkage": (1 + 2 * best.degrees_of_freedom / (1 - calibration.log_likelihood))
            ** -0.5,
        }
        return RefitResult(
            scale * theta,
            result.solved_by,
            self._is_significant(best),
            {"refit": REFIT_NAME, "link": link},
            {"flip_rate": flip_rates, "weight": step.node_weights},
        )

    def _find_scale(self, step: RefitStep, result: SolverResult) -> float:
        """Return the least-squares multiple of the final score."""
        if (sums := result.extra_sums) is None:
            sums = self._context.aggregator.all_reduce(
                "refit",
                lambda node: MarginSums(self._sum_margins(step, node, result.durable_beta[0])),
                lambda total: total.values,
                Floats,
            )
        return abs(sums[0]) / sums[1] if sums[0] else 1.0

    def _sum_margins(self, step: RefitStep, node: int, beta: Floats) -> Floats:
        theta, design = step.to_theta(beta), self._problem.designs[node]
        signs = self._calibrator.signs[node]
        margins = signs * (design.multiply(theta[1:]) + theta[0])
        weighted = self._calibrator.roles.get_row_weights(signs) * margins
        return np.array([weighted.sum(), weighted @ margins]) * (not self.is_stuck[node])

    def _add_milestone(self) -> None:
        """No exact solution is logged yet, so the rest depends only on the nodes that remain."""
        if self._get_iterative_solver():
            aggregator = self._context.aggregator
            aggregator.log.add_milestone(aggregator.get_decision_counts()[0])

    def _get_iterative_solver(self) -> IterativeSolver | None:
        solver = self._solver
        return solver if isinstance(solver, IterativeSolver) and solver.solves_refit else None

    def _to_theta(self, step: RefitStep, result: SolverResult) -> Floats:
        shape = len(self._problem.designs), result.beta.shape[1]
        return step.to_theta(np.broadcast_to(result.durable_beta, shape))

    def _add_offset(self, result: SolverResult) -> Floats:
        theta = np.empty((len(self._problem.designs), 1 + self._problem.width))
        theta[:, 0], theta[:, 1:] = self._statistics.scaling.response_center, result.durable_beta
        if self._problem.node_centers is not None:
            theta[:, 0] = self._problem.node_centers
        return theta


def _compute_gain(old: Calibration, new: Calibration) -> float:
    """Return the rise in log-likelihood, less what rows lost between the two could explain."""
    old_null, new_null = (each.log_likelihood - each.log_likelihood_ratio for each in (old, new))
    lost_ratio = old.log_likelihood_ratio * (1 - new_null / old_null if old_null else 0)
    gain = new.log_likelihood_ratio - old.log_likelihood_ratio + lost_ratio
    return math.copysign(max(abs(gain) - abs(lost_ratio), 0), gain)
