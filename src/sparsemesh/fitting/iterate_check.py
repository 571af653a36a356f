"""The network-wide check on which `converged` rests: how far is each node from the solution?"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.fitting.iteration import Iteration
from sparsemesh.fitting.path import PathPoint
from sparsemesh.fitting.path_scoring import to_path_point
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.stopping import compute_relative_norm
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.solvers.optimality import KktResult
from sparsemesh.solvers.working_set import Query, SufficientStatistics

_RECOVERY_ROUNDS = 4  # until a restarted node has an iterate of its own


class CheckSums(NamedTuple):
    statistics: SufficientStatistics
    # The box that holds every node's iterate.
    min_beta: Floats
    max_beta: Floats
    extra_sums: Floats | None


class Converged(NamedTuple):
    support: Ints  # of the solution
    point: PathPoint
    extra_sums: Floats | None
    root_beta: Floats | None  # if nodes may miss rounds


class Unconverged(NamedTuple):
    is_missing_columns: bool  # whether the solution needs columns that are not iterated on
    next_query: Query | None = None  # if the iterates should be good enough by now


class IterateCheck:
    """A node that is down during the check, or just before, takes the root's checked iterate."""

    def __init__(self, aggregator: Aggregator, iteration: Iteration, query: Query) -> None:
        self._aggregator, self._iteration, self._query = aggregator, iteration, query
        self._beta = iteration.get_finite_beta()[:, 0]
        self._first_round = aggregator.network.round - _RECOVERY_ROUNDS

    def compute_sums(self, node: int) -> CheckSums:
        aggregator, problem, beta = self._aggregator, self._iteration.problem, self._beta[node]
        if aggregator.is_tolerant:  # a node that was paused has a better iterate by now
            beta[:] = self._iteration.get_beta(slice(node, node + 1))[0, 0]
        box = beta, beta
        if aggregator.crash_rounds[node] >= self._first_round and node != aggregator.tree.root:
            beta, box = self._query.points[0], (beta + np.inf, beta - np.inf)
        extra_sums = problem.compute_extra_sums(node, beta) if problem.compute_extra_sums else None
        return CheckSums(problem.answer_query(node, self._query), *box, extra_sums)

    def accept_iterates(self, sums: CheckSums, result: KktResult, tolerance: float) -> Converged:
        problem, solution = self._iteration.problem, result.solution
        extra_sums, root_beta = sums.extra_sums, None
        if self._aggregator.is_tolerant:
            root_beta = self._beta[self._aggregator.tree.root] * (solution != 0)
        if problem.expects_restarts:  # some of `extra_sums` may be of the query's point
            offset = compute_relative_norm(self._query.points - solution, solution, problem.metrics)
            extra_sums = extra_sums if offset <= 10 * tolerance else None
        return Converged(np.flatnonzero(solution), to_path_point(result), extra_sums, root_beta)

    def get_beta(self, decision: object) -> Floats:
        """Return the iterates (nodes, columns) that `decision` is about."""
        if isinstance(decision, Converged) and decision.root_beta is not None:
            self._beta[self._aggregator.crash_rounds >= self._first_round] = decision.root_beta
        return self._beta


def bound_distance(problem: Problem, sums: CheckSums, result: KktResult) -> float:
    """Return an upper bound on every node's relative distance from `result.solution`."""
    solution = result.solution
    farthest = np.maximum(sums.max_beta - solution, solution - sums.min_beta)
    if not solution.any():
        # A zero solution has no norm, so use a thousandth of what would explain the response.
        norms = problem.checker.state.norms
        norms = np.sqrt(problem.checker.state.gram.diagonal()) if norms is None else norms
        solution = 1e-3 * np.sqrt(result.mse / problem.width) / np.where(norms > 0, norms, np.inf)
    return compute_relative_norm(farthest, solution, problem.metrics)


class BoxSums(NamedTuple):
    min_beta: Floats
    max_beta: Floats


def check_distance(
    aggregator: Aggregator,
    problem: Problem,
    beta: Floats,
    solution: Floats,
    decide: Callable[[float], tuple[bool, bool]],
) -> tuple[bool, bool]:
    """The root calls `decide` with that bound for `beta`, where all nodes know the `solution`."""

    def decide_from_box(box: BoxSums) -> tuple[bool, bool]:
        farthest = np.maximum(box.max_beta - solution, solution - box.min_beta)
        return decide(compute_relative_norm(farthest, solution, problem.metrics))

    return aggregator.all_reduce(
        "stop", lambda x: BoxSums(beta[x], beta[x]), decide_from_box, tuple[bool, bool]
    )
