"""A block's whole run: one job after another, as faults change which nodes are connected."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Ints
from sparsemesh.config import Settings
from sparsemesh.data.shard import Shard
from sparsemesh.errors import DivergenceError, InputError, RunError
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.fitting.job import Job
from sparsemesh.fitting.registry import load_solver
from sparsemesh.fitting.site_policy import SitePolicy
from sparsemesh.methods import Method
from sparsemesh.protocol.discovery import Standing, discover_constants, rediscover_constants
from sparsemesh.protocol.inline_transport import create_inline_network
from sparsemesh.protocol.masking import MaskKeys, PairwiseMasker
from sparsemesh.protocol.neighborhood import GraphConstants, Neighborhood
from sparsemesh.protocol.network import Network, RoundLimitReached
from sparsemesh.protocol.traffic import TrafficLog, count_bytes
from sparsemesh.protocol.transport import Transport
from sparsemesh.protocol.view import Link
from sparsemesh.runtime.block_plan import (
    BlockPlan,
    DirectedRouting,
    build_constants,
    build_link_table,
)
from sparsemesh.runtime.checkpointing import Checkpointer
from sparsemesh.runtime.checkpoints import CheckpointStore, Continuation, RunState
from sparsemesh.runtime.clock import Clock
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.emulation import Emulator, LossModel
from sparsemesh.runtime.history import History
from sparsemesh.runtime.job_record import JobRecord, get_standings
from sparsemesh.runtime.segments import Segment, Segmenter
from sparsemesh.runtime.trace import UNCHANGED, Costs, Trace


class Regrouping(NamedTuple):
    """The state of the network after a real failure or recovery."""

    down_links: Collection[Link]
    constants: GraphConstants  # discovered without those links
    standing: Standing


class Timeline:
    def __init__(self, plan: BlockPlan, shards: Sequence[Shard], transport: Transport) -> None:
        self._plan, self._shards, self.transport = plan, shards, transport
        self.settings = settings = Settings(**plan.options)
        self._nodes = plan.links.nodes
        self.needs_gap = issubclass(load_solver(settings), Method)
        self.segmenter, self.history = Segmenter(plan, settings), History()
        self.traffic: TrafficLog = []
        self.clock = plan.timing and Clock(plan.timing, settings.seed, plan.links)
        self._trace = Trace() if settings.trace else None
        self._store = CheckpointStore(settings, int(self._nodes[0]))
        # Each node's estimate from its last job.
        self._coef = np.zeros((len(shards), shards[0].X.shape[1]))
        self._intercept = np.zeros(len(shards))
        self._records: list[JobRecord | None] = [None] * len(shards)
        self._regrouping: Regrouping | None = None
        self._is_rejoining = False
        self._results: list[ComponentResult] = []
        self._current: tuple[Segment, Job] | None = None
        self.observer: Callable[[Job], None] | None = None  # called before each step
        self.policy: SitePolicy | None = None
        # For the first job, if the launcher has relayed the partners' public keys.
        self.mask_keys: MaskKeys | None = None

    @property
    def round(self) -> int:
        return self._current[1].network.round if self._current else 0

    @property
    def phase(self) -> str:
        return self._current[1].network.phase if self._current else "setup"

    def run_jobs(
        self, start_round: int = 0, regrouping: Regrouping | None = None, is_rejoining: bool = False
    ) -> list[ComponentResult]:
        """Run to the end. By itself, a `start_round` above 0 resumes a checkpoint."""
        self._regrouping, self._results, self._is_rejoining = regrouping, [], is_rejoining
        is_resuming = start_round and not (regrouping or is_rejoining)
        continuation = self._load_checkpoint(start_round) if is_resuming else None
        starting_nodes = defaultdict[int, list[Ints]](list, {start_round: [self._nodes]})
        budget = self.settings.max_rounds
        while starting_nodes:
            round = min(starting_nodes)
            for segment in self._find_segments(np.concatenate(starting_nodes.pop(round)), round):
                is_first = round == start_round
                job, fit = self._run_segment(segment, is_first, continuation if is_first else None)
                if segment.round_limit < budget and (fit is None or segment.awaits_recovery):
                    starting_nodes[segment.round_limit].append(segment.links.nodes)
                else:
                    status = "max_rounds" if self.settings.tol else "budget"
                    self._add_result(segment, job, fit or status)
        return self._results

    def run_to_end(self, start_round: int) -> tuple[list[ComponentResult], str | None]:
        """As `run_jobs`, but an interrupt or divergence gives results too, and any failure."""
        try:
            return self.run_jobs(start_round), None
        except KeyboardInterrupt:
            return self.abort_run("interrupted"), None
        except DivergenceError as error:
            return self.abort_run("diverged"), str(self.annotate_error(error))
        except Exception as error:
            raise self.annotate_error(error) from error

    def abort_run(self, status: str) -> list[ComponentResult]:
        """Return the results so far, and the current estimates of the other nodes."""
        finished = [result.nodes for result in self._results]
        remaining = np.setdiff1d(self._nodes, np.concatenate([self._nodes[:0], *finished]))
        if self._current and np.isin(self._current[0].links.nodes, remaining).all():
            remaining = np.setdiff1d(remaining, self._current[0].links.nodes)
            self._add_result(*self._current, status)
        for segment in self._find_segments(remaining, self.round) if remaining.size else ():
            self._add_result(segment, self._create_job(segment, None), status)
        return self._results

    def regroup_nodes(self, network: Network, round: int) -> Standing:
        """Discover `network.links.constants` after a change that the block saw in `round`."""
        if self._plan.constants and self._plan.constants.routes:
            raise RunError("a node or link failed, and nodes with one-way links cannot regroup")
        network.set_phase("repair")
        nodes = network.links.nodes
        standings = get_standings(
            [self._records[i] for i in self._find_indices(nodes)], nodes, round
        )
        network.links.constants, standing = rediscover_constants(network, self.needs_gap, standings)
        return standing

    def measure_costs(self) -> Costs:
        messages = sum(int(counters.messages.sum()) for counters in self.traffic)
        seconds = float(self.clock.now.max()) if self.clock else None
        return Costs(messages, count_bytes(self.traffic), seconds)

    def annotate_error(self, error: Exception) -> Exception:
        """Return an error for users that names the node and round."""
        if isinstance(error, InputError):
            return error
        nodes = self._current[0].links.nodes if self._current else self._nodes
        nodes = np.array([error.node]) if isinstance(error, DivergenceError) else nodes
        name = self._plan.ids[self._find_indices(nodes)[0]]
        others = " (like all nodes inline)" if len(nodes) > 1 else ""
        cause = error if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
        return RunError(f"node {name}{others}, round {self.round}: {cause}")

    def _find_segments(self, nodes: Ints, round: int) -> list[Segment]:
        down_links = self._regrouping.down_links if self._regrouping else ()
        return list(self.segmenter.find_segments(nodes, round, down_links))

    def _run_segment(
        self, segment: Segment, is_first: bool, continuation: Continuation | None
    ) -> tuple[Job, FitResult | None]:
        """The fit is None if the segment's round limit came first."""
        constants = None
        if continuation and continuation.discovered_constants:
            constants = continuation.discovered_constants
        elif is_first and segment.is_whole:
            constants = self._regrouping.constants if self._regrouping else self._plan.constants
        job, fit = self._create_job(segment, constants), None
        network, indices = job.network, self._find_indices(segment.links.nodes)
        if segment.is_crashed:
            self._current, self._coef[indices], self._intercept[indices] = (segment, job), 0, 0
            self._store_record(indices, None)
            return job, self._get_partial_fit(job, "lost")
        network.on_step = lambda round_count: self._observe_step(job, round_count)
        try:
            standing = self._regrouping.standing if self._regrouping and constants else None
            if constants is None and is_first and not self._regrouping:
                network.links.constants = discover_constants(network, self.needs_gap)
            elif constants is None:
                standing = self.regroup_nodes(network, network.round)
            if self.settings.secure_aggregation and network.links.constants.node_count > 1:
                self._enable_masks(job, "setup" if is_first else "repair")
            job.policy = self.policy
            self._continue_job(job, standing)
            # Only now: a node that waits for the others has not yet reached this job's rounds.
            self._current = segment, job
            # Overflow is ignored because divergence is reported by name.
            with ExitStack() as replay, np.errstate(over="ignore", invalid="ignore"):
                self._enable_checkpoints(job, continuation, replay)
                fit = job.run_job()
        except RoundLimitReached:
            self._current = segment, job
        finally:
            latest = fit or self._get_partial_fit(job, "")
            self._coef[indices], self._intercept[indices] = latest.coef, latest.intercept
        if fit:
            self.history.discard_later_samples(network.round)
        if fit and self._trace:  # it stands until the next job, if there is one
            span = network.round, network.round_limit, network.links.nodes
            self._trace.record_span(*span, np.zeros(1), fit.coef[:, None])
        if fit and not self.settings.tol:
            network.skip_remaining_rounds()  # a solver that needs no iterations runs out the budget
            fit.status = "budget"
            return job, fit if segment.round_limit == self.settings.max_rounds else None
        return job, fit

    def _create_job(self, segment: Segment, constants: GraphConstants | None) -> Job:
        links, faults, losses = Neighborhood(segment.links), self.segmenter.faults, None
        if constants:
            links.constants = constants
        if faults and faults.has_message_loss and (component := segment.component):

            def get_component_constants() -> GraphConstants:
                if constants and constants is self._plan.constants:
                    whole, is_usable = build_constants(component, None), faults.conditions.is_usable
                    if is_usable is None:
                        return whole
                    return DirectedRouting(component, is_usable).redirect_constants(whole, None)
                return create_inline_network(build_link_table(component, None)).links.constants

            losses = LossModel(faults, component, get_component_constants)
        emulator = (
            Emulator(links, losses, self.clock, self.settings) if losses or self.clock else None
        )
        rounds = segment.start_round, segment.round_limit
        network = Network(self.transport, links, self.traffic, *rounds, emulator)
        indices, is_false = self._find_indices(links.nodes), self._plan.is_false
        network.mtu, network.is_directed = self.settings.mtu, bool(constants and constants.routes)
        network.is_false = None if is_false is None else is_false[indices]
        is_asynchronous = self.settings.schedule == "asynchronous"
        network.is_free_running = is_asynchronous and self.settings.has_node_processes
        warm_start = self._coef[indices] if segment.start_round else None
        job = Job(network, [self._shards[index] for index in indices], self.settings, warm_start)
        can_rejoin = self._plan.can_rejoin and not self._regrouping
        job.expects_restarts = can_rejoin or bool(faults and faults.has_restarts)
        job.miss_rate = faults.estimate_miss_rate() if faults else 0.0
        job.free_share = self._plan.timing.free_share if self._plan.timing else 1.0
        job.is_rejoining = self._is_rejoining
        return job

    def _continue_job(self, job: Job, standing: Standing | None) -> None:
        """A site's policy must examine each new set of nodes, so its jobs always start afresh."""
        if self.settings.method != "admm" or self.policy:
            return
        links, job.log.is_recording = job.network.links, isinstance(self.settings.lam, str)
        indices, node_count = self._find_indices(links.nodes), links.constants.node_count
        if standing and standing.can_continue(node_count) and (record := self._records[indices[0]]):
            record.pass_on_progress(job, standing)
            node_count = record.original_node_count
        self._store_record(
            indices, JobRecord(job, node_count, job.network.start_round if standing else 0)
        )

    def _store_record(self, indices: Ints, record: JobRecord | None) -> None:
        for index in indices.tolist():
            self._records[index] = record

    def _enable_masks(self, job: Job, phase: str) -> None:
        network, keys, self.mask_keys = job.network, self.mask_keys, None
        members: Sequence[int] = range(self._plan.network_size)
        if keys is None or network.links.constants is not self._plan.constants:
            keys = MaskKeys(network.links.nodes.tolist())
            members = keys.exchange_keys(network, phase)
        job.masker = PairwiseMasker(keys.derive_streams(members))

    def _observe_step(self, job: Job, round_count: int) -> int:
        network = job.network
        if self._trace:
            span = network.round, network.round + round_count - 1, network.links.nodes
            lams, coef = job.get_progress()
            if lossy := network.lossy_round:
                coef = np.where(lossy.is_paused[:, None, None], UNCHANGED, coef)
                coef[network.find_crashed_nodes()] = np.nan
            self._trace.record_span(*span, lams, coef)
            self._trace.record_costs(span[1], self.measure_costs())
        self.history.record_step(job)
        if self.observer:
            self.observer(job)
        return 0 if self._trace or self.observer else self.history.next_round

    def _enable_checkpoints(
        self, job: Job, continuation: Continuation | None, replay: ExitStack
    ) -> None:
        """Save `job` at intervals if it has most nodes, after it has restored `continuation`."""
        settings = self.settings
        constants = job.network.links.constants
        size = self._plan.network_size
        has_down_links = self._regrouping and self._regrouping.down_links
        # Under --tol 0, a resumed run would hide that a node had missed rounds.
        is_unchecked = has_down_links and not settings.tol
        if not settings.out or 2 * constants.node_count <= size or is_unchecked:
            return
        checkpointer = Checkpointer(
            self._store,
            job,
            settings.checkpoint_every,
            lambda: self._get_run_state(job),
            is_whole=constants.node_count == size and not has_down_links,
            discovered_constants=None if constants is self._plan.constants else constants,
        )
        if continuation:
            checkpointer.restore_job(continuation, replay)
        job.on_idle = checkpointer.handle_idle

    def _get_run_state(self, job: Job) -> RunState:
        coef, clock_times = self._coef.copy(), self.clock.times if self.clock else None
        coef[self._find_indices(job.network.links.nodes)] = job.get_partial_fit("").coef
        return RunState(coef, self.traffic, self.history.samples, clock_times)

    def _load_checkpoint(self, round: int) -> Continuation | None:
        if not (checkpoint := self._store.load_own_checkpoint(round, self._coef.shape[1])):
            return None
        self._coef[:], self.traffic[:], self.history.samples, clock_times = checkpoint.run
        if self.clock:
            self.clock.times[:] = clock_times
        return checkpoint.continuation

    def _get_partial_fit(self, job: Job, status: str) -> FitResult:
        """Return the job's current estimates, or the previous job's if it has none yet."""
        fit, indices = job.get_partial_fit(status), self._find_indices(job.network.links.nodes)
        if not job.has_estimates:
            fit.coef, fit.intercept = self._coef[indices], self._intercept[indices]
        return fit

    def _add_result(self, segment: Segment, job: Job, fit: FitResult | str) -> None:
        if isinstance(fit, str):
            fit = self._get_partial_fit(job, "lost" if segment.is_crashed else fit)
        nodes = job.network.links.nodes
        rounds = job.network.round
        identity = (0, self._plan.network_size)
        if segment.component:
            identity = int(segment.component.nodes[0]), segment.component.node_count
        elif constants := self._regrouping and self._regrouping.constants:
            identity = constants.first_node, constants.node_count
        result = ComponentResult(nodes, *identity, rounds, fit)
        if self.clock:
            result.network_seconds = float(self.clock.now[self._find_indices(nodes)].max())
        if self._trace:
            result.trace = self._trace.build_array(nodes, rounds, fit.lam, fit.coef)
            self._trace.record_costs(rounds, self.measure_costs())
            result.costs = self._trace.costs
        self._results.append(result)

    def _find_indices(self, nodes: Ints) -> Ints:
        return np.searchsorted(self._nodes, nodes)
