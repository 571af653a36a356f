"""One node's main loop: join, load the shard, run the job, report, and wait for shutdown."""

import math
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np
import zmq

from sparsemesh.arrays import Floats
from sparsemesh.config import USER_CODE_OPTIONS, Settings
from sparsemesh.config.limits import MAX_PROCESSES
from sparsemesh.config.policy import needs_census
from sparsemesh.data.description import describe_table
from sparsemesh.data.redaction import check_withheld_labels, redact_description
from sparsemesh.data.schema import Schema, apply_schema
from sparsemesh.data.sources import load_source
from sparsemesh.data.table import Table
from sparsemesh.errors import DivergenceError, InputError, PolicyError, RunError
from sparsemesh.fitting.site_policy import SitePolicy
from sparsemesh.node import control_messages as control
from sparsemesh.node.addresses import get_advertised_address
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.control_client import ControlClient, CoordinatorTimeoutError, ShutdownRequested
from sparsemesh.node.mesh import Mesh
from sparsemesh.node.site_log import SiteLog
from sparsemesh.node.sockets import create_context, is_readable
from sparsemesh.node.state_directory import StateDirectory
from sparsemesh.node.transport import MeshTransport
from sparsemesh.protocol.failure_detector import MIN_TICK_INTERVAL
from sparsemesh.protocol.masking import MaskKeys
from sparsemesh.protocol.neighborhood import Neighborhood
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.outages import OutageLog
from sparsemesh.protocol.traffic import TrafficCounters
from sparsemesh.protocol.view import ViewChanged
from sparsemesh.runtime.block_plan import BlockPlan
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.timeline import Regrouping, Timeline

_LOADING_INTERVAL = 2.0  # seconds between `Loading` messages
_HEARTBEATS_PER_TIMEOUT = 10


class InterruptRequested(Exception):
    """The coordinator requests the current estimates."""


class Estimate(NamedTuple):
    """One node's final estimate, in the data's units."""

    schema: Schema
    coef: Floats  # (features,)
    intercept: float | None  # None if the job fits none


def run_node(config: NodeConfig, on_estimate: Callable[[Estimate], None] | None = None) -> None:
    """Returns if the run succeeds. A failure is sent to the coordinator, and then raised.

    `on_estimate` is called at the end if this node has a final estimate.
    """
    max_neighbors = len(config.plan.links.ids) if config.plan else MAX_PROCESSES
    peer = Peer(create_context(max_neighbors), config)
    try:
        peer.run_until_shutdown()
    except ShutdownRequested as shutdown:
        if shutdown.failure:
            raise RunError(shutdown.failure) from None
        peer.mark_complete()
    except CoordinatorTimeoutError:
        raise
    except Exception as error:
        raise peer.report_failure(error) from error
    finally:
        peer.has_stopped = True
        peer.log_summary(sys.exception())
        if on_estimate and (estimate := peer.get_estimate()):
            on_estimate(estimate)


class Peer:
    def __init__(self, context: zmq.Context, config: NodeConfig) -> None:
        self._config, address = config, config.bind_address
        try:
            self._mesh = Mesh(context, address, config.key_pair, config.id, self._handle_commands)
        except zmq.ZMQError as error:
            raise InputError(f"node {config.id} cannot bind {address}: {error}") from error
        self._client = ControlClient(context, config)
        self._log = SiteLog(config)
        self._state: StateDirectory | None = None
        self._stage = "joining the job"  # completes "... error while"
        self._timeline: Timeline | None = None
        self._report: control.Report | None = None
        self._is_aborted = self._is_complete = self.has_stopped = False
        self._has_joined = threading.Event()
        # The last round run with another node. An isolated node sends nothing, so it can reach
        # `max_rounds` at once, and its rounds must not count against the others' budget.
        self._last_shared_round = 0

    def run_until_shutdown(self) -> NoReturn:
        start_round = self._join_run()
        assert self._timeline
        while True:
            try:
                self._mesh.apply_view()
                if not self._is_aborted:
                    self._run_job(start_round)
                self._serve_neighbors()
            except ViewChanged:
                timed_out_neighbors = self._mesh.protocol.timed_out_neighbors
                self._outage_log.record_failures(timed_out_neighbors, self._last_shared_round)
                if not self._is_aborted:
                    self._report = None
            except InterruptRequested:
                self._is_aborted = True
                self._send_report(self._timeline.abort_run("interrupted"))
            except DivergenceError as error:
                self._is_aborted, failure = True, str(self._timeline.annotate_error(error))
                self._send_report(self._timeline.abort_run("diverged"), failure=failure)

    def report_failure(self, error: Exception) -> Exception:
        """Returns the full error, which names this node."""
        if isinstance(error, PolicyError):
            error = PolicyError(f"node {self._config.id} refuses the job: {error}")
        elif self._timeline:
            error = self._timeline.annotate_error(error)
        elif not isinstance(error, InputError | RunError):
            error = RunError(f"node {self._config.id}: {type(error).__name__}: {error}")
        message, is_input_error = str(error), isinstance(error, InputError)
        if self._config.redacts_text and not isinstance(error, PolicyError):
            kind = f"{'input' if is_input_error else 'run'} error while {self._stage}"
            message = f"node {self._config.id}: {kind}; see that node's log"
        self._client.send_failure(control.Failure(message, is_input_error))
        return error

    def mark_complete(self) -> None:
        """Call once the coordinator has stored the result. An interrupted run keeps its state."""
        self._is_complete = True
        if self._state and self.get_estimate():
            self._state.remove_state()

    def get_estimate(self) -> Estimate | None:
        """Returns None unless the job finished among all nodes, or the coordinator accepted it."""
        if self._is_aborted or not self._report:
            return None
        if self._report.component_size < self._plan.network_size and not self._is_complete:
            return None
        fit = self._report.components[0].fit
        intercept = float(fit.intercept[0]) if self._plan.options["intercept"] else None
        estimate = Estimate(self._start.schema, fit.coef[0], intercept)
        return None if fit.status == "lost" else estimate

    def log_summary(self, error: BaseException | None) -> None:
        if self._has_joined.is_set():
            self._log.log_neighbor_traffic(self._get_status())
        self._log.log_coordinator_traffic(self._client.sent_counts)
        self._log.log_outcome(self._report, error)

    def _join_run(self) -> int:
        """Returns the round to start from."""
        config, mesh, client = self._config, self._mesh, self._client
        reply = (
            None if config.plan else client.send_request(control.PlanRequest(), control.PlanReply)
        )
        threading.Thread(target=self._send_heartbeats, daemon=True).start()
        while True:  # repeats only if a coordinator restarts with a different job
            table = self._load_table(reply)
            start = client.send_request(self._ready, control.Start)
            if isinstance(start, control.Start):
                break
            reply = start
        self._start, node = start, int(self._plan.links.nodes[0])
        if mesh.authenticator:
            mesh.authenticator.authorized_keys = start.authorized_keys
        incarnation = client.incarnation_id if self._plan.can_rejoin else None
        endpoints, timeout = start.directory.endpoints, start.heartbeat_timeout
        mesh.join_run(node, endpoints, start.run_id, timeout, incarnation, start.is_late)
        self._directory_version = start.directory.version
        self._heartbeat_interval = start.heartbeat_timeout / _HEARTBEATS_PER_TIMEOUT
        self._outage_log = OutageLog(node)
        self._has_joined.set()
        self._stage = "matching its data with the other nodes'"
        check_withheld_labels(table, self._ready.table, start.schema)
        shard = apply_schema(table, start.schema)
        self._stage = "running the job"
        if self._state:
            self._state.record_start(start)
        self._log.log_line("starting at round %d", start.round)
        timeline = self._timeline = Timeline(self._plan, [shard], MeshTransport(mesh))
        policy = SitePolicy(config.allow, shard, timeline.settings)
        self._log.log_policy(policy)
        policy.check_job(start.has_census)
        timeline.policy = policy if start.has_census else None
        if self._mask_keys:
            self._mask_keys.known_public_keys, timeline.mask_keys = start.mask_keys, self._mask_keys
        self._sends_status_each_tick, self._last_shared_round = node == 0, start.round
        self._start_cpu_time = time.thread_time()
        return start.round

    def _load_table(self, reply: control.PlanReply | None) -> Table:
        """Sets the plan and the `Ready` message. `reply` is None under a local launcher."""
        config, self._stage = self._config, "joining the job"
        plan = self._accept_plan(reply) if reply else config.plan
        assert plan
        self._plan, self._stage = plan, "reading its data"
        settings, node = Settings(**plan.options), int(plan.links.nodes[0])
        table = load_source(config.source, settings, node)
        description = (
            redact_description(table, config.id, settings)
            if config.redacts_text
            else describe_table(table)
        )
        self._stage = "joining the job"
        if reply:
            self._log.log_job(reply, table)
            self._log.log_description(description)
        if reply and config.state_directory:
            self._state = StateDirectory(settings, node, reply.job_id, table)
        address = get_advertised_address(self._mesh.address, config.advertise, self._client.address)
        checkpoints = self._state.find_checkpoints() if self._state else None
        self._mask_keys = MaskKeys([node]) if settings.secure_aggregation else None
        mask_key = self._mask_keys.own_public_keys[node] if self._mask_keys else None
        self._ready = control.Ready(
            address, os.getpid(), description, checkpoints, mask_key, needs_census(config.allow)
        )
        return table

    def _accept_plan(self, reply: control.PlanReply) -> BlockPlan:
        """Returns the coordinator's plan, with only this node's own paths to load and write."""
        config, plan, self._client.job_id = self._config, reply.plan, reply.job_id
        paths = {"out": config.state_directory}
        for name in USER_CODE_OPTIONS:
            if ":" in (value := plan.options[name]):
                paths[name] = (config.user_code or {}).get(name)
                if not paths[name]:
                    raise InputError(
                        f"node {config.id} runs {value} only if given that --{name} itself"
                    )
        if config.source is not None and plan.options["data"] is None:
            raise InputError(f"node {config.id} has --data, so the coordinator needs --own-data")
        return plan._replace(options=plan.options | paths)

    def _run_job(self, start_round: int) -> None:
        assert self._timeline
        protocol, regrouping = self._mesh.protocol, None
        if protocol.view.counters:
            start_round, regrouping = self._regroup_nodes()
            self._outage_log.record_recoveries(protocol.timed_out_neighbors, start_round)
        if is_rejoining := bool(protocol.rejoin and protocol.rejoin.is_late):
            start_round = self._mesh.wait_for_start_round(self._start.heartbeat_timeout)
            self._log.log_line("rejoining the job in round %d", start_round)
        component_size = regrouping.constants.node_count if regrouping else self._plan.network_size
        try:
            components = self._timeline.run_jobs(start_round, regrouping, is_rejoining)
        except PolicyError as error:
            if component_size < self._plan.network_size:
                self._log.log_line("waiting for the missing nodes: %s", error)
                self._serve_neighbors(self._timeline.settings.join_timeout)
            raise
        finally:
            self._mesh.allow_rejoining(False)
            if component_size > 1:
                self._last_shared_round = self._timeline.round
        if regrouping and component_size == self._plan.network_size:
            # `budget` means `max_rounds` consecutive rounds of all nodes, and nothing else
            # validates its estimates. A smaller component makes the run `partial` anyway.
            for component in components:
                if component.fit.status == "budget":
                    component.fit.status = "partial"
        self._send_report(components, component_size)

    def _regroup_nodes(self) -> tuple[int, Regrouping]:
        """Find the new tree, and the latest round in which any node detected the change."""
        timeline, down_links = self._timeline, self._mesh.protocol.view.list_down_links()
        assert timeline
        links = Neighborhood(timeline.segmenter.get_live_links(down_links))
        network = Network(timeline.transport, links, timeline.traffic, 0, sys.maxsize)
        standing = timeline.regroup_nodes(network, self._last_shared_round)
        start_round = min(int(standing.max_round) + network.round, timeline.settings.max_rounds)
        return start_round, Regrouping(down_links, links.constants, standing)

    def _serve_neighbors(self, timeout: float = math.inf) -> None:
        """After the job, neighbors may still need a retransmission or a regroup."""
        deadline = time.monotonic() + timeout
        poller, timeout_ms = zmq.Poller(), int(1000 * self._mesh.protocol.detector.tick_interval)
        poller.register(self._mesh.inbound, zmq.POLLIN)
        poller.register(self._client.socket.get(zmq.FD), zmq.POLLIN)
        while time.monotonic() < deadline:
            if self._mesh.inbound in dict(poller.poll(timeout_ms)):
                self._mesh.receive_frame()
            else:
                self._mesh.run_tick()

    def _handle_commands(self) -> None:
        commands = self._client.poll_commands()
        for command in commands:
            match command:
                case control.Directory(version, endpoints) if version > self._directory_version:
                    self._directory_version = version
                    self._mesh.update_endpoints(endpoints)
                case control.ReportRequest() if self._report:
                    self._client.send_message(self._report)
        if control.RejoinRequest() in commands:
            self._log.log_line("rejoining a restarted coordinator")
            directory = control.Directory(self._directory_version, self._mesh.get_endpoints())
            start = replace(self._start, directory=directory)
            self._client.send_message(replace(self._ready, start=start))
        if control.Interrupt() in commands and not self._is_aborted:
            raise InterruptRequested
        if self._sends_status_each_tick and self._report is None:
            self._client.send_message(self._get_status())

    def _send_report(
        self, components: list[ComponentResult], component_size: int = 0, failure: str | None = None
    ) -> None:
        assert self._timeline
        status = replace(self._get_status(), has_reported=True)
        history = self._timeline.history.samples
        compute_seconds = time.thread_time() - self._start_cpu_time
        times = {"compute_seconds": compute_seconds, "wait_seconds": self._mesh.wait_seconds}
        for component in components:
            component.fit.node_details |= {key: np.array([value]) for key, value in times.items()}
        self._report = control.Report(status, components, history, component_size, failure)
        self._log.log_line("reporting its estimate of round %d", status.round)
        self._client.send_message(self._report)

    def _get_status(self) -> control.NodeStatus:
        protocol, timeline, has_reported = self._mesh.protocol, self._timeline, bool(self._report)
        traffic = [*timeline.traffic, self._get_repair_traffic()] if timeline else []
        upkeep, authenticator = Counter(protocol.counts), self._mesh.authenticator
        upkeep["dropped"] += self._client.dropped.count
        upkeep["refused"] = authenticator.refusals.count if authenticator else 0
        return control.NodeStatus(
            view_id=protocol.view_id,
            directory_version=self._directory_version,
            has_reported=has_reported,
            round=timeline.round if timeline else 0,
            phase=timeline.phase if timeline else "setup",
            residual=timeline.history.residual if timeline else None,
            traffic=traffic,
            upkeep=upkeep,
            link_outages=list(self._outage_log.outages),
        )

    def _get_repair_traffic(self) -> TrafficCounters:
        protocol = self._mesh.protocol
        links = self._plan.links
        traffic = TrafficCounters.create_empty("repair", links.nodes, links.ids)
        traffic.unicast_messages[:] = list(protocol.repair_messages.values())
        traffic.unicast_bytes[:] = list(protocol.repair_bytes.values())
        return traffic

    def _send_heartbeats(self) -> None:
        """Runs on its own thread, so that a long computation does not cause a timeout."""
        while not self._has_joined.wait(_LOADING_INTERVAL):
            if self.has_stopped:
                return
            self._client.send_message(control.Loading())
        authenticator, interval = self._mesh.authenticator, self._heartbeat_interval
        deadline = time.monotonic() + interval
        while not self.has_stopped:
            timeout = max(deadline - time.monotonic(), 0)
            if not timeout:
                deadline = time.monotonic() + max(interval, MIN_TICK_INTERVAL / 2)
                self._mesh.send_heartbeats()
                self._client.send_message(self._get_status())
            elif authenticator is None:
                time.sleep(timeout)
            elif is_readable(authenticator.socket, timeout):
                authenticator.handle_request()
