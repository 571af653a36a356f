"""Chooses λ for a loss other than the squared one, by proximal Newton steps on sums."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.folds import FOLD_COUNT, assign_folds
from sparsemesh.fitting.path import PathPoint, RegularizationPath, check_lam_max
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.solver import JobContext
from sparsemesh.fitting.tree_solver import ExactSolution, solve_exactly
from sparsemesh.solvers.working_set import Query, SufficientStatistics

_GRID = 10 ** (-np.arange(1, 31) / 6)
_INFINITE_LAM = 1e30
_NEWTON_TOLERANCE = 1e-2  # a step of this size leaves an error near its square
_EXTRA_FEATURES = 10
# Relative to the empty model's loss: a smaller gain, or a smaller loss, ends the path.
_MIN_GAIN, _MIN_LOSS = 1e-5, 1e-2


class HeldOutSums(NamedTuple):
    deviance: float


class LikelihoodPath(RegularizationPath):
    """A point's `mse` is twice the mean loss; under `cv`, on held-out rows."""

    def score_grid(self, context: JobContext, problem: Problem) -> None:
        self._context, self._problem = context, problem
        self._is_cross_validated = context.settings.lam == "cv"
        self.criterion_name = str(context.settings.lam)
        self.best_solution = null = self._solve(
            problem, _INFINITE_LAM, np.zeros(problem.width)
        ).beta
        lam_max, null_mse = self._find_lam_max(null)
        check_lam_max(lam_max)
        self.points, self.is_complete = [PathPoint(lam_max, null_mse, 0)], True
        folds = self._split_folds() if self._is_cross_validated else [problem]
        betas, training_mse = [null] * len(folds), null_mse
        for lam in (lam_max * _GRID).tolist() if lam_max else ():
            solutions = [self._solve(fold, lam, x) for fold, x in zip(folds, betas, strict=True)]
            betas, previous_mse = [each.beta for each in solutions], training_mse
            _, training_mse, size = np.mean([x.points[0][:3] for x in solutions], axis=0).tolist()
            mse = self._sum_held_out_loss(betas) if self._is_cross_validated else training_mse
            self.points.append(PathPoint(lam, mse, size))
            if self.best is self.points[-1]:
                self.best_solution, self.is_solution_final = None, False
            elif size >= 2 * self.best.degrees_of_freedom + _EXTRA_FEATURES or (
                self._is_cross_validated
                and size >= _EXTRA_FEATURES
                and self.best not in self.points[-3:]
            ):
                break
            is_flat = (
                size >= problem.width - 1 and previous_mse - training_mse < _MIN_GAIN * null_mse
            )
            is_separated = problem.loss.requires_signs and training_mse < _MIN_LOSS * null_mse
            is_large = size > self.statistics.row_count / 2 or not problem.allows_columns(2 * size)
            if is_flat or is_separated or is_large:
                break

    def compute_criterion(self, point: PathPoint) -> float:
        row_count = self.statistics.row_count
        if self._is_cross_validated:
            return point.mse
        misfit = point.mse if self._problem.loss.requires_signs else math.log(point.mse or 1e-300)
        size = point.degrees_of_freedom
        return (
            misfit + size * math.log(row_count) / row_count if size <= row_count / 2 else math.inf
        )

    def _solve(self, problem: Problem, lam: float, start: Floats) -> ExactSolution:
        problem.checker.newton_tolerance, default = (
            _NEWTON_TOLERANCE,
            problem.checker.newton_tolerance,
        )
        query = self._create_query(problem, lam, start)
        solution = solve_exactly(self._context.aggregator, problem, query, "select")
        problem.checker.newton_tolerance = default
        return solution

    def _create_query(self, problem: Problem, lam: float, point: Floats) -> Query:
        columns = (
            problem.working_set if problem.penalty.allows_subsets else np.arange(problem.width)
        )
        return Query(np.array([lam]), point[None], columns, 0, True)

    def _find_lam_max(self, null: Floats) -> tuple[float, float]:
        """Also returns twice the mean loss of the empty model."""
        problem, query = self._problem, self._create_query(self._problem, 0, null)

        def compute_lam_max(sums: SufficientStatistics) -> tuple[float, float]:
            gradient = np.zeros(problem.width)
            gradient[query.columns] = sums.gradient[0]
            gradient[np.delete(np.arange(problem.width), query.columns)] = sums.other_gradient[0]
            lam_max = problem.penalty.dual_norm(-gradient / sums.row_count)
            return lam_max * (self.statistics.lam_max > 0), sums.deviance[0] / sums.row_count

        contribute = partial(problem.answer_query, query=query)
        return self._context.aggregator.all_reduce(
            "select", contribute, compute_lam_max, tuple[float, float]
        )

    def _split_folds(self) -> list[Problem]:
        designs = self._problem.designs
        nodes = self._context.aggregator.network.links.nodes.tolist()
        self._assignments = [
            assign_folds(design.row_count, self._context.settings.seed, node)
            for design, node in zip(designs, nodes, strict=True)
        ]
        pairs = list(zip(designs, self._assignments, strict=True))
        return [
            replace(self._problem, designs=[x.select_rows(folds != fold) for x, folds in pairs])
            for fold in range(FOLD_COUNT)
        ]

    def _sum_held_out_loss(self, betas: list[Floats]) -> float:
        def compute_sums(node: int) -> HeldOutSums:
            design = self._problem.designs[node]
            scores = np.choose(self._assignments[node], design.multiply(np.array(betas)))
            return HeldOutSums(2 * float(self._problem.loss.compute_value(design.y, scores).sum()))

        total = self._context.aggregator.all_reduce(
            "select", compute_sums, lambda x: x, HeldOutSums
        )
        return total.deviance / self.statistics.row_count
