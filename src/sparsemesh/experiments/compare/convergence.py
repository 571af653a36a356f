"""Runs one method with no stopping checks, and measures its distance after each round.

The measurement is made by an observer, so it adds nothing to the traffic counters.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.data.shard import Shard
from sparsemesh.data.sources import Source
from sparsemesh.errors import DivergenceError
from sparsemesh.experiments.compare.metrics import CurveMetrics
from sparsemesh.experiments.compare.reference import ReferenceSolution, derive_measurement_plan
from sparsemesh.fitting.job import Job
from sparsemesh.fitting.registry import load_solver
from sparsemesh.methods import Method
from sparsemesh.runtime.capacity import check_capacity
from sparsemesh.runtime.inline import create_inline_timeline
from sparsemesh.runtime.interface import RunCallbacks
from sparsemesh.runtime.plan import Plan
from sparsemesh.runtime.trace import Costs

# An accuracy holds once it has lasted as many rounds as it took to reach, or is beaten tenfold;
# but not before this many.
_MIN_HOLD_ROUNDS = 20


class ConvergenceSample(NamedTuple):
    """Cumulative costs, and the maximum relative distance of a node from the reference."""

    rounds: int
    messages: int
    bytes: int
    network_seconds: float | None
    distance: float
    # See `CurveMetrics`.
    objective_gap: float | None = None
    disagreement: float | None = None
    error: float | None = None


class ConvergenceHistory(NamedTuple):
    samples: list[ConvergenceSample]
    failure: str | None = None  # the error message, if the method diverged
    is_iterative: bool = True

    def find_settled_sample(self, accuracy: float) -> ConvergenceSample | None:
        """Return the sample from which the distance stays within `accuracy`, if there is one."""
        within = list(takewhile(lambda sample: sample.distance <= accuracy, reversed(self.samples)))
        return within[-1] if within and not self.failure else None

    @property
    def observed_factor(self) -> float | None:
        """The per-round contraction of the squared distance, over the second half of the run."""
        if len(self.samples) < 10:
            return None
        middle, last = self.samples[len(self.samples) // 2], self.samples[-1]
        if not 0 < last.distance < middle.distance:
            return None
        return (last.distance / middle.distance) ** (2 / (last.rounds - middle.rounds))


class _MeasurementEnded(Exception):
    """Raised by the observer to stop the run."""


class ConvergenceMeter:
    """Measures one run, until `accuracy` holds or is missed after the round `cutoff`."""

    def __init__(
        self,
        reference: ReferenceSolution,
        accuracy: float,
        metrics: CurveMetrics | None = None,
        cutoff: float = math.inf,
    ) -> None:
        self._reference, self._accuracy = reference, accuracy
        self._metrics, self._cutoff = metrics, cutoff
        self._samples: list[ConvergenceSample] = []
        self._means: list[Floats] = []
        self._settled_index = 0  # the samples from this index on are all within `accuracy`

    def measure_inline(self, plan: Plan, shards: Sequence[Shard]) -> ConvergenceHistory:
        """The samples end with the one from which `accuracy` holds."""
        plan = self._derive_plan(plan)
        timeline = create_inline_timeline(plan, shards)

        def record_sample(rounds: int, nodes: Ints, coef: Floats) -> None:
            if np.array_equal(nodes, self._reference.nodes):  # others have another solution
                self._record_sample(plan, rounds, timeline.measure_costs(), coef)

        def record_round(job: Job) -> None:
            record_sample(job.network.round, job.network.links.nodes, job.get_progress()[1][:, 0])

        timeline.observer = record_round
        try:
            with contextlib.suppress(_MeasurementEnded), np.errstate(over="ignore"):
                for result in timeline.run_jobs():
                    record_sample(result.rounds, result.nodes, result.fit.coef)
        except DivergenceError as error:
            return self._build_history(plan, str(timeline.annotate_error(error)))
        except Exception as error:
            raise timeline.annotate_error(error) from error
        return self._build_history(plan)

    def measure_processes(
        self, plan: Plan, sources: Sequence[Source], inline_rounds: int
    ) -> ConvergenceHistory:
        """No observer can stop processes, so they get enough rounds for the accuracy to hold."""
        from sparsemesh.coordinator.local import run_processes

        plan = self._derive_plan(plan)
        budget = min(plan.settings.max_rounds, 2 * max(inline_rounds, _MIN_HOLD_ROUNDS))
        settings = replace(plan.settings, runtime="processes", trace=True, max_rounds=budget)
        check_capacity(plan := replace(plan, settings=settings), sources)
        runtime = run_processes(plan, sources, RunCallbacks(), 0)
        results = sorted(runtime.components, key=lambda result: result.nodes[0])
        traces = [x.trace for x in results if x.nodes[0] in self._reference.nodes]
        costs = [result.costs or [] for result in results]
        with contextlib.suppress(_MeasurementEnded), np.errstate(over="ignore"):
            for rounds, rows in enumerate(zip(*traces, strict=False), start=1):
                messages, sizes, times = zip(
                    *(x[min(rounds, len(x)) - 1] for x in costs if x), strict=True
                )
                total = Costs(sum(messages), sum(sizes), max(times) if plan.timing else None)
                self._record_sample(plan, rounds, total, np.nan_to_num(np.concatenate(rows)))
        return self._build_history(plan, runtime.failure)

    def _derive_plan(self, plan: Plan) -> Plan:
        settings, lam = plan.settings, self._reference.lam
        fixed_penalty = {"lam": lam, "fdr": None, "slope_q": settings.fdr or settings.slope_q}
        tol = 0 if issubclass(load_solver(settings), Method) else 1e-9
        return derive_measurement_plan(plan, fixed_penalty | {"tol": tol})

    def _record_sample(self, plan: Plan, rounds: int, costs: Costs, coef: Floats) -> None:
        if plan.is_false is not None:
            coef = coef[~plan.is_false[self._reference.nodes]]
        sample = ConvergenceSample(rounds, *costs, self._reference.compute_distance(coef))
        if self._metrics:
            self._means.append(coef.mean(axis=0))
            sample = ConvergenceSample(*sample[:5], None, *self._metrics.score_nodes(coef))
        self._samples.append(sample)
        if not sample.distance <= self._accuracy:
            self._settled_index = len(self._samples)
            if rounds >= self._cutoff:
                raise _MeasurementEnded
            return
        settled_round = self._samples[self._settled_index].rounds
        is_clear = sample.distance <= self._accuracy / 10
        if rounds - settled_round >= max(0 if is_clear else settled_round, _MIN_HOLD_ROUNDS):
            raise _MeasurementEnded

    def _build_history(self, plan: Plan, failure: str | None = None) -> ConvergenceHistory:
        samples = self._samples if failure else self._samples[: self._settled_index + 1]
        if self._metrics and samples:
            gaps = self._metrics.compute_objective_gaps(np.array(self._means[: len(samples)]))
            samples = [x._replace(objective_gap=gap) for x, gap in zip(samples, gaps, strict=True)]
        return ConvergenceHistory(samples, failure, not plan.settings.tol)
