"""Refits readings of 2 to 4 bits by a likelihood that allows for flips and unequal nodes.

The root takes the first steps of Fisher scoring from sums. The job's solver takes the last.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.fitting.calibration import MAX_CANDIDATES
from sparsemesh.fitting.iterative_solver import IterativeSolver
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.refit import RefitResult
from sparsemesh.fitting.refit_step import Expansion, build_step
from sparsemesh.fitting.solver import JobContext, Solver, SolverResult
from sparsemesh.objectives.level_link import LevelLink
from sparsemesh.solvers.working_set import MAX_FULL_GRAM_SIZE

LEVEL_REFIT_NAME = "a quantizer likelihood with node weights"
_ROOT_STEP_COUNT = 3
_SLACK_PER_FEATURE = 4  # least squares has the smaller error on its own rows, by about 2


class ScoreSums(NamedTuple):
    products: Floats  # (4, 4) of 1, the refit's score, the penalized score and the response


def refit_levels(
    context: JobContext, problem: Problem, solver: Solver, start: SolverResult
) -> RefitResult | None:
    """`start` is the path's choice. Returns None if that fits better."""
    statistics = context.statistics
    designs = problem.designs
    has_intercept = context.settings.intercept
    point = start.point
    assert statistics and point
    penalized = np.broadcast_to(start.durable_beta, (len(designs), problem.width))
    deviation, scales = math.sqrt(statistics.null_mse), np.sqrt(statistics.curvature)
    candidates = np.flatnonzero(scales)
    if len(candidates) > min(MAX_FULL_GRAM_SIZE, problem.max_columns or MAX_FULL_GRAM_SIZE):
        # After a coarse path, only `iterated_columns` still has its working set.
        iterated = () if problem.iterated_columns is None else problem.iterated_columns
        candidates = np.intersect1d(candidates, np.r_[problem.working_set, iterated]).astype(int)
    if not 0 < len(candidates) <= min(MAX_CANDIDATES, problem.max_columns or MAX_CANDIDATES):
        return None
    iterates = isinstance(solver, IterativeSolver) and solver.solves_refit
    theta = np.insert(penalized, 0, 0, axis=1) / math.sqrt(point.score_power or 1)
    for index in range(_ROOT_STEP_COUNT + 1):
        links = [
            LevelLink(design.y / deviation, design.multiply(own[1:]) + own[0])
            for design, own in zip(designs, theta, strict=True)
        ]
        is_exact = index < _ROOT_STEP_COUNT or not iterates
        rows = [link.expand_rows() for link in links]
        expansion = Expansion(theta, candidates, scales, rows.__getitem__, 1.0, deviation)
        if (step := build_step(context, problem, expansion, is_exact)) is None:
            return None
        if is_exact:
            assert step.solution is not None
            result = SolverResult(step.solution[None], "aggregation")
        else:
            assert isinstance(solver, IterativeSolver)
            solver.driver.start_iteration(
                step.problem, np.zeros(1), step.start, None, step.solution
            )
            result = solver.solve_problem(step.problem, 0.0, context.settings.tol)
        theta = np.broadcast_to(step.to_theta(result.beta), theta.shape)
    assert step
    durable_theta = np.broadcast_to(step.to_theta(result.durable_beta), theta.shape)

    def compute_sums(node: int) -> ScoreSums:
        design, y = designs[node], links[node].orient_response(designs[node].y / deviation)
        scores = design.multiply(np.array([durable_theta[node, 1:], penalized[node] / deviation]))
        columns = np.array([np.ones(len(y)), *scores, y])
        return ScoreSums(columns @ columns.T)

    def fit_scale(sums: ScoreSums) -> Floats | None:
        """Regress the response on the score, so that the result predicts it."""
        products, used = sums.products, slice(0 if has_intercept else 1, 2)
        line = np.zeros(2)
        line[used] = np.linalg.lstsq(products[used, used], products[used, 3])[0]
        penalized_error = products[3, 3] - 2 * products[2, 3] + products[2, 2]
        slack = 1 + _SLACK_PER_FEATURE * point.degrees_of_freedom / statistics.row_count
        is_worse = products[3, 3] - line @ products[:2, 3] > slack * penalized_error
        return None if is_worse else deviation * line

    line = context.aggregator.all_reduce("refit", compute_sums, fit_scale, Floats | None)
    if line is None:
        return None
    theta = line[1] * theta
    theta[:, 0] = line[0] + statistics.scaling.response_center
    flip_rates = np.array([link.flip_rate for link in links])
    node_details = {"flip_rate": flip_rates, "weight": step.node_weights}
    return RefitResult(theta, result.solved_by, True, {"refit": LEVEL_REFIT_NAME}, node_details)
