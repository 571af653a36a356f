"""Starts a method's iterations, one after another, and runs them until the root decides."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.fitting.iteration import Iteration, IterationState
from sparsemesh.fitting.local_context import LocalFactory
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.recoverable_iteration import RecoverableIteration
from sparsemesh.fitting.solver import JobContext
from sparsemesh.fitting.stopping import ConvergenceMonitor, MonitorState
from sparsemesh.fitting.tau_trial import TauChoice, choose_tau
from sparsemesh.methods.base import Method, Transform
from sparsemesh.protocol.aggregation import Decision
from sparsemesh.solvers.optimality import CheckerState

# Past this size, the Hessians' products are limited by memory bandwidth.
_MIN_FLOAT32_ENTRY_COUNT, _MIN_FLOAT32_TOLERANCE = 2**21, 1e-5


class SolverState(NamedTuple):
    iteration: IterationState
    monitor: MonitorState
    checker: CheckerState


class IterationDriver:
    """`iteration` is the current one. Each new one starts from its predecessor's state."""

    def __init__(self, context: JobContext, method_class: type[Method]) -> None:
        self._context = context
        self._aggregator, self._settings = context.aggregator, context.settings
        self._method_class, polish = method_class, context.settings.polish
        self.always_polishes = method_class.is_self_tuning and polish is True
        self.may_polish = method_class.is_self_tuning and polish is not False
        self.iteration: Iteration | None = None
        self._factory: LocalFactory | None = None
        self.tau_choice: TauChoice | None = None
        self.is_exact = False  # set for the rest of the job once it takes an exact step

    def iterate_to_round(self, last_round: int) -> None:
        """Iterate without any check."""
        network = self._aggregator.network
        assert self.iteration
        network.set_phase(self.iteration.phase)
        while True:
            self._context.on_idle()
            if network.round >= last_round:
                return
            self._aggregator.run_unchecked_step()

    def start_iteration(
        self,
        problem: Problem,
        lams: Floats,
        start: Floats | None = None,
        scale: float | None = 1.0,
        reference: Floats | None = None,
    ) -> None:
        """Start from `start` (nodes, columns), or else from the current iterates.

        The current method's other state is carried over, multiplied by `scale`, unless that is
        None. `reference` is the solution, if the root knows it; it only times the checks.
        """
        previous, network = self.iteration, self._aggregator.network
        if previous:
            previous.finish_step()
        factory = self._get_factory(problem)
        transform = previous and _build_transform(previous, problem, factory.columns, lams, scale)
        if start is None and not (previous and transform):
            start = self._context.get_start(problem, self._method_class.default_init)
        if start is not None:
            beta = np.empty((len(problem.designs), len(lams), len(factory.columns)))
            beta[:] = start[:, None, factory.columns]
        elif previous and transform:
            beta = transform(previous.method.beta)
        if isinstance(self._settings.tau, str):
            self.tau_choice = choose_tau(self._context, factory, self._method_class, lams[0], beta)
            self._settings = replace(self._settings, tau=self.tau_choice.chosen)
        method = self._method_class(factory.create_local(lams, self._settings), beta)
        index = previous.index + 1 if previous else 0
        iteration_class = RecoverableIteration if problem.expects_restarts else Iteration
        iteration = iteration_class(
            network, problem, lams, factory.columns, method, beta.shape, index
        )
        if previous and transform and method.is_self_tuning:
            method.copy_state(previous.method, transform)
            iteration.channel.copy_state(previous.channel, transform)
        self.iteration = self._aggregator.rider = iteration
        self.monitor = self._create_monitor(problem, reference)
        self._aggregator.on_root_crash = self._clear_root_state

    def take_snapshot(self) -> Floats:
        assert self.iteration
        return self._aggregator.log.run_node_step(self.iteration.get_finite_beta)

    def get_state(self) -> SolverState:
        assert self.iteration
        checker = self.iteration.problem.checker
        return SolverState(self.iteration.get_state(), self.monitor.state, checker.state)

    def set_state(self, state: SolverState) -> None:
        assert self.iteration
        self.iteration.set_state(state.iteration)
        self.monitor.state, self.iteration.problem.checker.state = state.monitor, state.checker

    def iterate_until(
        self,
        tolerance: float,
        phase: str,
        decide: Callable[[Floats, int], Decision | None],
        decision_type: Any,
        decide_early: Callable[[Floats], Decision | None] = lambda beta: None,
    ) -> Decision:
        """Call `decide` with the root's iterate and step whenever it seems within `tolerance`."""
        iteration, monitor = self.iteration, self.monitor
        assert iteration
        monitor.reset_samples()

        def poll_monitor() -> Decision | None:
            beta, step = self.get_root_beta(), iteration.step_count
            if monitor.is_check_due(beta, step, tolerance) and np.isfinite(beta).all():
                return decide(beta, step)
            # A new sample shows that a step has run since the last decision.
            return decide_early(beta) if monitor.state.samples else None

        on_idle = self._context.on_idle
        return self._aggregator.iterate_until(phase, poll_monitor, decision_type, on_idle)

    def is_iterating_on(self, problem: Problem, lam: float) -> bool:
        iteration = self.iteration
        return bool(iteration and iteration.problem is problem and iteration.lams.tolist() == [lam])

    def get_root_beta(self) -> Floats:
        root = self._aggregator.tree.root
        assert self.iteration and root is not None
        return self.iteration.get_beta(slice(root, root + 1))[0]

    def stop_iterating(self) -> None:
        self.is_exact, self._aggregator.rider = True, None

    def _create_monitor(self, problem: Problem, reference: Floats | None) -> ConvergenceMonitor:
        constants = self._aggregator.network.links.constants
        return ConvergenceMonitor(constants, problem.metrics, reference, self._aggregator.uptime)

    def _clear_root_state(self) -> None:
        assert self.iteration
        problem = self.iteration.problem
        self.monitor.state = self._create_monitor(problem, None).state
        problem.checker.state.correlations = None

    def _get_factory(self, problem: Problem) -> LocalFactory:
        columns, factory = problem.iterated_columns, self._factory
        # A subset is safe only if a check will add what it lacks.
        is_subset_safe = self._method_class.is_self_tuning and self._settings.tol
        if columns is None or not columns.size or not is_subset_safe:
            columns = np.arange(problem.width)
        if not (
            factory and factory.problem is problem and np.array_equal(factory.columns, columns)
        ):
            use_float32 = self._allows_float32(len(columns))
            factory = self._factory = LocalFactory(self._aggregator, problem, columns, use_float32)
        return factory

    def _allows_float32(self, column_count: int) -> bool:
        """The check is in float64, and if iterates stall short of `tol`, the exact step ends it."""
        tolerance = self._settings.tol
        if self.always_polishes:
            return tolerance > 0
        node_count = self._aggregator.network.links.constants.node_count
        is_large = node_count * column_count**2 >= _MIN_FLOAT32_ENTRY_COUNT
        return self.may_polish and is_large and tolerance >= _MIN_FLOAT32_TOLERANCE


def _build_transform(
    previous: Iteration, problem: Problem, columns: Ints, lams: Floats, scale: float | None
) -> Transform | None:
    """Interpolate linearly in λ, and match columns by their features."""
    if scale is None:
        return None
    old_ids, new_ids = previous.problem.feature_ids[previous.columns], problem.feature_ids[columns]
    _, old_columns, new_columns = np.intersect1d(old_ids, new_ids, True, return_indices=True)
    # For each old λ, its weight in each new one. The values of λ descend.
    weights = [np.interp(-lams, -previous.lams, row) for row in scale * np.eye(len(previous.lams))]

    def transform_array(values: Floats) -> Floats:
        result = np.zeros((len(values), len(lams), len(new_ids)))
        for index, weight in enumerate(weights):
            result[..., new_columns] += weight[:, None] * values[:, index : index + 1, old_columns]
        return result

    return transform_array
