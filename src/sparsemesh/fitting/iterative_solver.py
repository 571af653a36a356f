"""Solves by a decentralized method. Checks and other sums ride on its messages."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.fitting.gradient_solver import GradientSolver, is_too_large
from sparsemesh.fitting.iterate_check import (
    CheckSums,
    Converged,
    IterateCheck,
    Unconverged,
    bound_distance,
    check_distance,
)
from sparsemesh.fitting.iteration_driver import IterationDriver
from sparsemesh.fitting.path import RegularizationPath
from sparsemesh.fitting.path_scoring import PathScorer
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.screening import ScreeningPoint, create_screening_point, screen_columns
from sparsemesh.fitting.solver import JobContext, Solver, SolverResult
from sparsemesh.fitting.stopping import compute_relative_norm
from sparsemesh.fitting.tree_solver import (
    ExactSolution,
    create_shared_query,
    decide_next_step,
    solve_exactly,
)
from sparsemesh.methods.base import Method
from sparsemesh.solvers.working_set import Query

# Relative accuracies, tuned on the default problem: to find the path's supports, to take the next
# step of the refit, and to hand over to `--polish`.
_PATH_TOLERANCE, _STEP_TOLERANCE, _POLISH_TOLERANCE = 0.1, 0.01, 3e-3
_FIRST_WORKING_SET_SIZE = 512
_RESTART_MARGIN = 4  # restarts slow both the iterates and a check, so the check comes later

CheckDecision = Converged | Unconverged | ExactSolution | Query


class Approach(NamedTuple):
    exact_solution: Floats | None = None  # if the iterates would take too long to get there
    root_beta: Floats | None = None  # if nodes may miss rounds
    needs_check: bool = False  # if the root has restarted, and so lost the solution


class LargeIterate(NamedTuple):
    beta: Floats  # the root's


CheckRequest = Query | LargeIterate | ScreeningPoint


class IterativeSolver(Solver):
    def __init__(self, context: JobContext, method_class: type[Method]) -> None:
        super().__init__(context)
        self._aggregator, self._settings = context.aggregator, context.settings
        self._method_class, self._is_tolerant = method_class, context.aggregator.is_tolerant
        self.driver = IterationDriver(context, method_class)

    @property
    def solves_refit(self) -> bool:
        return self._method_class.is_self_tuning and not self.driver.is_exact

    def score_path(self, problem: Problem, path: RegularizationPath) -> None:
        scorer = PathScorer(self._aggregator, problem, path, "select", self.driver.always_polishes)
        # With one τ for all features, iterates stay dense there, and suggest no working set.
        is_slow = problem.is_underdetermined and not problem.penalty.is_separable
        if is_slow and self.driver.may_polish:
            min_lam = path.get_next_batch(len(path.points))[-1]
            scorer.score_remaining(create_shared_query(problem, min_lam))
            if self.driver.always_polishes:
                self.driver.stop_iterating()
            assert path.best_solution is not None
            problem.set_known_support(np.flatnonzero(path.best_solution))
            scorer.discard_coarse_sums()
            return
        screened_columns = problem.iterated_columns
        while not path.is_complete:
            problem.iterated_columns = screened_columns
            self.driver.start_iteration(problem, lams := path.choose_probe_lams())
            query = self._wait_for_query(_PATH_TOLERANCE, "select", path.estimate_support_size())
            if self.driver.always_polishes:
                self.driver.stop_iterating()
            elif self._method_class.is_self_tuning:
                # The smaller λ has given the working set, so only the likely choice goes on.
                problem.iterated_columns = np.sort(query.columns)
                self.driver.start_iteration(problem, lams[:1])
            scorer.score_batch(query)
        problem.set_known_support(np.sort(problem.working_set))
        scorer.discard_coarse_sums()

    def solve_problem(self, problem: Problem, lam: float, tolerance: float) -> SolverResult:
        if self.driver.is_exact:
            return self._finish_exactly(problem, create_shared_query(problem, lam))
        if not self.driver.is_iterating_on(problem, lam):
            self.driver.start_iteration(problem, np.array([lam]))
        target, next_query = _POLISH_TOLERANCE if self.driver.always_polishes else tolerance, None
        target /= _RESTART_MARGIN if problem.expects_restarts else 1
        while True:
            query = next_query or self._wait_for_check(target)
            if isinstance(query, ScreeningPoint):
                if self.driver.always_polishes or (query.is_stalled and self.driver.may_polish):
                    return self._finish_exactly(problem, query.to_query(lam))
                self._screen_columns(problem, query.beta)
                continue
            if isinstance(query, LargeIterate):
                if result := self._check_by_gradients(problem, lam, query.beta, tolerance):
                    return result
                continue
            if self.driver.always_polishes:
                return self._finish_exactly(problem, query)
            decision, beta = self._run_check(problem, query, tolerance)
            if isinstance(decision, Converged):
                # Entries that the solution lacks are within the tolerance, but are no discoveries.
                beta = beta * np.isin(np.arange(problem.width), decision.support)
                return SolverResult(beta, "iterates", *decision[1:])
            if not isinstance(decision, Unconverged):
                return self._finish_exactly(problem, decision)
            next_query = decision.next_query
            if decision.is_missing_columns:
                assert problem.iterated_columns is not None
                problem.iterated_columns = np.union1d(problem.iterated_columns, query.columns)
                self.driver.start_iteration(problem, np.array([lam]))

    def approach_solution(self) -> SolverResult:
        """Iterate until the root is near the `reference` given to `start_iteration`."""
        assert self.driver.iteration
        monitor, problem = self.driver.monitor, self.driver.iteration.problem

        def decide_approach(beta: Floats, step: int) -> Approach | None:
            if (reference := monitor.state.reference) is None:
                return Approach(needs_check=True)
            error = compute_relative_norm(beta - reference, reference, problem.metrics)
            if self._is_tolerant and error <= _STEP_TOLERANCE / 2:
                return Approach(root_beta=beta[0])
            expected_error = monitor.state.correction * monitor.state.predicted_error
            if expected_error <= _STEP_TOLERANCE:
                return None if self._is_tolerant else Approach()
            is_slow = monitor.record_error(error, step, self._settings.tol)
            return Approach(reference) if is_slow and self.driver.may_polish else None

        approach = self.driver.iterate_until(_STEP_TOLERANCE, "refit", decide_approach, Approach)
        if approach.needs_check:
            return self.solve_problem(problem, 0.0, _STEP_TOLERANCE)
        if approach.exact_solution is None:
            return SolverResult(
                self.driver.take_snapshot()[:, 0], "iterates", root_beta=approach.root_beta
            )
        self.driver.stop_iterating()
        return SolverResult(approach.exact_solution[None], "aggregation")

    def _wait_for_query(self, tolerance: float, phase: str, growth: int) -> Query:
        iteration = self.driver.iteration
        assert iteration

        def create_query(beta: Floats, step: int) -> Query:
            checker = iteration.problem.checker
            return checker.create_query(iteration.lams, beta, growth)

        return self.driver.iterate_until(tolerance, phase, create_query, Query)

    def _wait_for_check(self, tolerance: float) -> CheckRequest:
        iteration = self.driver.iteration
        assert iteration

        def create_request(beta: Floats, step: int) -> CheckRequest:
            if is_too_large(iteration.problem, beta) and iteration.problem.phase != "refit":
                return LargeIterate(beta[0])
            return iteration.problem.checker.create_query(
                iteration.lams, beta, _FIRST_WORKING_SET_SIZE
            )

        def request_screening(beta: Floats) -> ScreeningPoint | None:
            return create_screening_point(iteration, beta[0])

        return self.driver.iterate_until(
            tolerance, "stop", create_request, CheckRequest, request_screening
        )

    def _screen_columns(self, problem: Problem, root_beta: Floats) -> None:
        iteration = self.driver.iteration
        assert iteration
        if (columns := screen_columns(self._aggregator, iteration, root_beta)) is not None:
            problem.iterated_columns = columns
            self.driver.start_iteration(problem, iteration.lams)

    def _finish_exactly(self, problem: Problem, step: ExactSolution | Query) -> SolverResult:
        self.driver.stop_iterating()
        return solve_exactly(self._aggregator, problem, step, "stop").to_result()

    def _check_by_gradients(
        self, problem: Problem, lam: float, root_beta: Floats, tolerance: float
    ) -> SolverResult | None:
        """Iteration pauses meanwhile. Returns None if it must go on."""
        aggregator, iteration = self._aggregator, self.driver.iteration
        assert iteration
        beta, aggregator.rider = self.driver.take_snapshot()[:, 0], None
        solver = GradientSolver(aggregator, problem, lam, root_beta, "stop")
        # Under crashes, a node's iterate cannot be kept through so many rounds.
        is_exact = self.driver.always_polishes or (
            self.driver.may_polish and problem.expects_restarts
        )
        has_columns = np.isin(solver.entering, iteration.columns).all()
        if (has_columns or is_exact) and solver.solve_problem():

            def decide_from_error(error: float) -> tuple[bool, bool]:
                is_slow = self.driver.monitor.record_error(error, iteration.step_count, tolerance)
                return error <= tolerance, is_slow and self.driver.may_polish

            is_converged, is_exact = (
                (False, True)
                if is_exact
                else check_distance(aggregator, problem, beta, solver.beta, decide_from_error)
            )
            if is_converged:
                return SolverResult(beta * (solver.beta != 0), "iterates", solver.point)
            if is_exact:
                self.driver.stop_iterating()
                return SolverResult(solver.beta[None], "aggregation", solver.point)
        aggregator.rider = iteration
        if not np.isin(solver.entering, iteration.columns).all():
            problem.iterated_columns = np.union1d(iteration.columns, solver.candidates)
            self.driver.start_iteration(problem, np.array([lam]))
        return None

    def _run_check(
        self, problem: Problem, query: Query, tolerance: float
    ) -> tuple[CheckDecision, Floats]:
        """Also returns the iterates (nodes, columns) that were checked."""
        iteration = self.driver.iteration
        assert iteration
        step, problem.working_set = iteration.step_count, query.columns
        check = IterateCheck(self._aggregator, iteration, query)

        def decide_outcome(sums: CheckSums) -> CheckDecision:
            problem.checker.add_statistics(query, sums.statistics)
            result = problem.checker.check_solution(float(query.lams[0]))
            error = bound_distance(problem, sums, result)
            if result.is_proven and error <= tolerance:
                return check.accept_iterates(sums, result, tolerance)
            if not np.isin(np.flatnonzero(result.solution), iteration.columns).all():
                return Unconverged(is_missing_columns=True)
            if self.driver.monitor.record_error(error, step, tolerance) and self.driver.may_polish:
                return decide_next_step(problem, [result])
            next_query = None
            if self.driver.monitor.is_recheck_due(error, tolerance):
                next_query = problem.checker.create_query(query.lams, self.driver.get_root_beta())
            return Unconverged(False, next_query)

        decision = self._aggregator.all_reduce(
            "stop",
            check.compute_sums,
            decide_outcome,
            CheckDecision,
            get_bounds=lambda: (problem.bound_answer(query), None, None, None),
        )
        return decision, self._aggregator.log.run_node_step(lambda: check.get_beta(decision))
