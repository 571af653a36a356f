"""Approximate message passing over nodes that hold rows, followed by the exact step."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.tree_solver import TreeSolver
from sparsemesh.objectives.penalties import L1
from sparsemesh.slope.amp_iteration import (
    AmpDivergedError,
    AmpResidual,
    Denoiser,
    FixedPenaltyDenoiser,
    RowSums,
    iterate_amp,
    stack_estimates,
)
from sparsemesh.solvers.working_set import HEADROOM, Query

_MAX_ITERATIONS = 30
_RELATIVE_TOLERANCE = 1e-2  # on the change in β; the exact step supplies the remaining digits


class AmpUpdate(NamedTuple):
    beta: Floats
    onsager: Floats


class AmpEnd(NamedTuple):
    query: Query
    failure: str | None


class AmpSolver(TreeSolver):
    """The root runs AMP with one sum per iteration. Each node keeps its own rows' residuals."""

    needs_statistics = True

    def create_first_query(self, problem: Problem, lams: Floats) -> Query:
        residuals = [AmpResidual(design, len(lams)) for design in problem.designs]
        decisions = self._generate_decisions(problem, lams)

        def decide_step(sums: RowSums) -> AmpUpdate | AmpEnd:
            self._latest_sums = sums
            return next(decisions)

        while True:
            decision = self.context.aggregator.all_reduce(
                "solve",
                lambda node: residuals[node].compute_sums(),
                decide_step,
                AmpUpdate | AmpEnd,
                get_bounds=lambda: (HEADROOM * problem.column_norms * problem.response_norm, None),
            )
            if isinstance(decision, AmpEnd):
                break
            for residual in residuals:
                residual.update_estimate(*decision)
        if decision.failure:
            note = f"AMP {decision.failure} on this design, so the tree method found the solution"
            self.context.notes.add(note)
        return decision.query

    def _generate_decisions(self, problem: Problem, lams: Floats) -> Iterator[AmpUpdate | AmpEnd]:
        """Runs at the root. `_latest_sums` answers the previous decision."""
        assert problem.row_count and problem.curvature is not None
        weights = problem.row_count * cast(L1, problem.penalty).get_weights(problem.width)
        column_energy = problem.row_count * problem.curvature.mean() or 1.0
        denoisers: list[Denoiser] = [
            FixedPenaltyDenoiser(lam * weights, problem.row_count, column_energy) for lam in lams
        ]
        iterations = iterate_amp(denoisers, self._latest_sums, lambda *_: self._latest_sums)
        failure = f"did not converge in {_MAX_ITERATIONS} iterations"
        try:
            for count, iteration in enumerate(iterations, start=1):
                beta = stack_estimates(iteration.next_states)
                change = np.linalg.norm(beta - stack_estimates(iteration.states))
                if change <= _RELATIVE_TOLERANCE * np.linalg.norm(beta):
                    yield AmpEnd(problem.checker.create_query(lams, beta), None)
                if count == _MAX_ITERATIONS:
                    break
                yield AmpUpdate(beta, np.array([state.onsager for state in iteration.next_states]))
        except AmpDivergedError:
            failure = "diverged"
        yield AmpEnd(super().create_first_query(problem, lams), failure)
