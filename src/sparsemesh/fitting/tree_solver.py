"""The exact step: the root solves from cross-products summed over the spanning tree."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.errors import RunError
from sparsemesh.fitting.gradient_solver import GradientSolver, is_too_large
from sparsemesh.fitting.path import PathPoint, RegularizationPath
from sparsemesh.fitting.path_scoring import MAX_PASSES, PathScorer, to_path_point
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.solver import Solver, SolverResult
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.solvers.optimality import COLLINEARITY_ERROR, KktResult
from sparsemesh.solvers.working_set import (
    MAX_FULL_GRAM_SIZE,
    Query,
    SufficientStatistics,
    extend_to_all_columns,
)

_MAX_NEWTON_PASSES = 1000
_NEWTON_ERROR = (
    "Newton's method does not converge, as the loss is nearly flat or linear here; raise --lam, "
    "or --huber-delta to about the size of a typical residual"
)


class ExactSolution(NamedTuple):
    beta: Floats  # at the last λ
    points: list[PathPoint]

    def to_result(self) -> SolverResult:
        return SolverResult(self.beta[None], "aggregation", self.points[-1])


class TreeSolver(Solver):
    def score_path(self, problem: Problem, path: RegularizationPath) -> None:
        query = self.create_first_query(problem, path.get_next_batch(len(path.points)))
        PathScorer(self.context.aggregator, problem, path, "solve", is_exact=True).score_batch(
            query
        )

    def solve_problem(self, problem: Problem, lam: float, tolerance: float) -> SolverResult:
        query = self.create_first_query(problem, np.array([lam]))
        return solve_exactly(self.context.aggregator, problem, query, "solve").to_result()

    def create_first_query(self, problem: Problem, lams: Floats) -> Query:
        return create_shared_query(problem, lams[-1])


def create_shared_query(problem: Problem, lam: float, point: Floats | None = None) -> Query:
    """Return a query that every node can form. `point` must be zero outside the working set."""
    columns = problem.working_set
    known_count = len(columns) if problem.reuses_hessian else 0
    is_small = problem.width <= MAX_FULL_GRAM_SIZE and problem.allows_columns(problem.width)
    if is_small or not problem.penalty.allows_subsets:
        columns = extend_to_all_columns(columns, problem.width)
    needs_norms = problem.curvature is None and len(columns) < problem.width
    points = np.zeros((1, problem.width)) if point is None else point[None]
    return Query(np.array([lam]), points, columns, known_count, needs_norms)


def decide_next_step(problem: Problem, results: list[KktResult]) -> ExactSolution | Query:
    if all(result.is_proven for result in results):
        return ExactSolution(results[-1].solution, list(map(to_path_point, results)))
    lams, points = (np.array(column) for column in list(zip(*results, strict=True))[:2])
    return problem.checker.create_query(lams, points)


def solve_exactly(
    aggregator: Aggregator,
    problem: Problem,
    step: ExactSolution | Query,
    phase: str,
    lams: Floats | None = None,
) -> ExactSolution:
    """Take proximal Newton steps on a growing working set, at `lams` or else the query's."""
    search = _LineSearch(problem)

    def run_pass(query: Query) -> ExactSolution | Query:
        def decide_step(sums: SufficientStatistics) -> ExactSolution | Query:
            problem.checker.add_statistics(query, sums)
            results = problem.checker.check_path((query.lams if lams is None else lams).tolist())
            return search.shorten_step(query, sums) or decide_next_step(problem, list(results))

        problem.working_set = query.columns
        return aggregator.all_reduce(
            phase,
            partial(problem.answer_query, query=query),
            decide_step,
            ExactSolution | Query,
            get_bounds=partial(problem.bound_answer, query),
        )

    for _ in range(MAX_PASSES if problem.is_quadratic else _MAX_NEWTON_PASSES):
        if isinstance(step, ExactSolution):
            return step
        if lams is None and len(step.lams) == 1 and is_too_large(problem, step.points):
            solver = GradientSolver(aggregator, problem, float(step.lams[0]), step.points[0], phase)
            if solver.solve_problem():
                return ExactSolution(solver.beta, [solver.point])
        step = run_pass(step)
    raise RunError(COLLINEARITY_ERROR if problem.is_quadratic else _NEWTON_ERROR)


class _LineSearch:
    """Halves a Newton step that raised the objective. A quadratic loss never needs it."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._objective = problem, math.inf
        self._accepted = np.zeros((1, problem.width))

    def shorten_step(self, query: Query, sums: SufficientStatistics) -> Query | None:
        if self._problem.is_quadratic:
            return None
        penalty = self._problem.penalty.compute_value(query.points[0])
        objective = sums.deviance[0] / (2 * sums.row_count) + query.lams[0] * penalty
        if objective > self._objective + 1e-12 * abs(self._objective):
            return query._replace(points=(query.points + self._accepted) / 2)
        self._objective, self._accepted = objective, query.points
        return None
