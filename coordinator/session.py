"""Gives each node its neighbors' addresses, tracks membership, and collects the reports.

The coordinator relays no iterate and takes no part in the optimization. It stores nothing
about a run: after a restart, the running nodes send it what they were started with.
"""

import os
import time
from dataclasses import replace
from typing import Any, Protocol

from sparsemesh.coordinator.control_server import ControlServer
from sparsemesh.coordinator.members import Members
from sparsemesh.data.names import format_names
from sparsemesh.data.schema import Schema
from sparsemesh.errors import InputError, RunError
from sparsemesh.node import control_messages as control
from sparsemesh.protocol.traffic import count_bytes
from sparsemesh.runtime.interface import Progress, RunCallbacks, RuntimeResult
from sparsemesh.runtime.plan import Plan

# In seconds.
_TICK_INTERVAL, _INTERRUPT_TIMEOUT = 0.1, 5.0


class Supervisor(Protocol):
    """The owner of the nodes' processes, if this program started them."""

    def reap_exited_nodes(self) -> list[int]:
        """Returns the nodes whose processes have exited since the last call."""

    def restart_node(self, node: int) -> bool:
        """Returns False if `node` has reached the limit of restarts."""


class Session:
    def __init__(
        self,
        plan: Plan,
        server: ControlServer,
        callbacks: RunCallbacks,
        supervisor: Supervisor | None = None,
    ) -> None:
        self._plan, self._server, self._callbacks = plan, server, callbacks
        self._supervisor = supervisor
        self._members = Members(plan.ids)
        self._run_id = self._first_run_id = int.from_bytes(os.urandom(4))
        self._previous_start: control.Start | None = None  # of a run that was already under way
        self._schema: Schema | None = None  # set when the run starts
        self._failure: str | None = None
        self._membership_events: list[dict[str, Any]] = []
        self._progress = Progress("starting", 0, None, 0, 0)
        self._last_progress_time = self._last_tick_time = time.monotonic()
        self._loading_deadline = time.monotonic() + plan.settings.stall_timeout
        self.heartbeat_timeout = plan.settings.heartbeat_timeout

    def run(self, start_round: int = 0) -> RuntimeResult:
        try:
            self._wait_for_nodes()
            self._start_run(start_round)
            while not self._failure and not (completed := self._check_completion()):
                self._poll_nodes()
        except KeyboardInterrupt:
            if self._schema is None:
                raise
            return self._build_result(self._interrupt_nodes())
        return self._build_result(self._interrupt_nodes() if self._failure else completed)

    def _wait_for_nodes(self) -> None:
        members, timeout = self._members, self._plan.settings.join_timeout
        pending = list(range(len(members)))
        while pending and time.monotonic() - self._last_progress_time < timeout:
            self._poll_nodes()
            pending = [n for n in pending if not (members[n].endpoint or members[n].has_exited)]
        if not any(member.endpoint for member in members):
            raise RunError(f"no node joined within {timeout:g} s")
        if pending:
            names = format_names([self._plan.ids[node] for node in pending], max_count=20)
            notice = f"starting without node {names}: did not join within {timeout:g} s"
            self._callbacks.on_notice(notice)
        for node in pending:
            self._record_event(node, "absent")

    def _start_run(self, round: int) -> None:
        if previous := self._previous_start:
            self._callbacks.on_notice("continuing the run that the nodes had started")
            schema, round = previous.schema, previous.round
            self._first_run_id = previous.first_run_id
            self._check_new_processes(schema)
        else:
            schema = self._plan.build_schema(self._members.get_tables())
            # Checkpoints hold no trace.
            if not self._plan.settings.trace and (saved := self._members.find_checkpoint(schema)):
                self._first_run_id, round = saved
                self._callbacks.on_notice(f"resuming from the checkpoint of round {round:,}")
        self._callbacks.on_start(self._members.get_pids())
        self._schema, self._start_round = schema, round
        needs_census = any(member.needs_census for member in self._members)
        self._has_census = previous.has_census if previous else needs_census
        for node, member in enumerate(self._members):
            if member.endpoint:
                member.last_receive_time = time.monotonic()
                self._send_start(node, 0 if previous and self._membership_events else round)

    def _check_new_processes(self, schema: Schema) -> None:
        """Checks the nodes that wait for `Start` while the others are running."""
        for node, member in enumerate(self._members):
            if member.endpoint and not member.previous_start:
                self._check_table(node, schema)
                known = (self._members[n].get_known_endpoints() for n in self._list_neighbors(node))
                if any(each and each[node] != member.endpoint for each in known):
                    member.is_late = True
                    self._record_event(node, "joined")

    def _check_table(self, node: int, schema: Schema) -> None:
        tables = self._members.get_tables()
        if not self._plan.build_schema(tables).is_compatible(schema):
            raise InputError(
                f"{tables[self._plan.ids[node]].source}: its features or labels differ from those "
                "of the nodes that have started"
            )

    def _poll_nodes(self) -> None:
        for node, envelope in self._server.receive_messages(_TICK_INTERVAL):
            if envelope.job_id and envelope.job_id != self._plan.job_id:
                self._handle_other_job(node, envelope.message)
                continue
            self._members[node].last_receive_time = time.monotonic()
            self._handle_message(node, envelope.incarnation_id, envelope.message)
        now = time.monotonic()
        if (elapsed := now - self._last_tick_time) > _TICK_INTERVAL:
            # Time for which the coordinator was suspended does not count toward a timeout.
            for member in self._members:
                member.last_receive_time += max(elapsed - 10 * _TICK_INTERVAL, 0)
            self._last_tick_time = now
            self._check_processes()
            self._callbacks.on_progress(self._get_progress)

    def _handle_message(self, node: int, incarnation_id: int, message: control.NodeMessage) -> None:
        endpoint = self._members[node].endpoint
        is_current = endpoint is not None and endpoint.incarnation_id == incarnation_id
        match message:
            case control.Failure():
                raise (InputError if message.is_input_error else RunError)(message.message)
            case control.PlanRequest():
                self._send_plan(node)
            case control.Loading():
                self._extend_join_timeout(node)
                self._server.send_command(node, control.KeepAlive())
            case control.Ready(start=control.Start() as start):
                self._handle_rejoin(node, incarnation_id, message, start)
            case control.Ready():
                self._handle_ready(node, incarnation_id, message)
            case control.NodeStatus() if is_current:
                self._store_status(node, incarnation_id, message)
                self._send_status_reply(node, message)
            case control.Report() if is_current:
                self._store_status(node, incarnation_id, message.status)
                self._members[node].report, self._last_progress_time = message, time.monotonic()
                self._failure = self._failure or message.failure
            case control.NodeStatus() if not endpoint and not self._supervisor:
                self._extend_join_timeout(node)  # the node replies only between computations
                self._server.send_command(node, control.RejoinRequest())

    def _handle_other_job(self, node: int, message: control.NodeMessage) -> None:
        """A node that has started keeps its job, for a coordinator with the original options."""
        if isinstance(message, control.Loading | control.Ready):
            self._send_plan(node)
        self._server.remove_route(node)
        if isinstance(message, control.NodeStatus) and self._schema is None:
            raise InputError(
                f"node {self._plan.ids[node]} is running a job with different options or a "
                "different graph; repeat that job's command, or restart the nodes"
            )

    def _extend_join_timeout(self, node: int) -> None:
        """Extends it by at most `stall_timeout` in all."""
        if not self._members[node].endpoint and time.monotonic() < self._loading_deadline:
            self._last_progress_time = time.monotonic()

    def _handle_rejoin(
        self, node: int, incarnation_id: int, ready: control.Ready, start: control.Start
    ) -> None:
        if self._members[node].endpoint:  # a duplicate, or a process that has been replaced
            return
        if self._schema is None and self._previous_start is None:
            self._previous_start, self._run_id = start, start.run_id
        if start.run_id != self._run_id:
            failure = "the other nodes have started the job again; restart this node"
            self._server.send_command(node, control.Shutdown(failure))
            return
        self._members[node].directory_version = start.directory.version + 1
        self._handle_ready(node, incarnation_id, ready)

    def _handle_ready(self, node: int, incarnation_id: int, ready: control.Ready) -> None:
        member, public_keys = self._members[node], self._server.public_keys
        public_key = public_keys[node] if public_keys else None
        endpoint = control.PeerEndpoint(ready.address, incarnation_id, public_key)
        if is_new := endpoint != member.endpoint:
            member.endpoint, member.has_exited, member.report = endpoint, False, None
            member.pid, member.table = ready.pid, ready.table
            member.checkpoints, member.previous_start = ready.checkpoints, ready.start
            member.mask_key, member.needs_census = ready.mask_key, ready.needs_census
            self._last_progress_time = time.monotonic()
        if (schema := self._schema) is None:
            self._server.send_command(node, control.KeepAlive())
            return
        if is_new:
            if not ready.start:
                member.is_late = True
                self._check_table(node, schema)
            self._callbacks.on_start(self._members.get_pids())
            self._record_event(node, "joined")
            self._notify_neighbors(node)
        self._send_start(node, 0 if self._membership_events else self._start_round)

    def _store_status(self, node: int, incarnation_id: int, status: control.NodeStatus) -> None:
        member = self._members[node]
        previous = member.statuses.get(incarnation_id)
        if status.round > (previous.round if previous else 0):
            self._progress = Progress(status.phase, status.round, status.residual, 0, 0)
            self._last_progress_time = time.monotonic()
        # A status created just before the report may arrive just after it.
        if status.has_reported or not member.has_report_for(status.view_id):
            member.statuses[incarnation_id] = status

    def _send_status_reply(self, node: int, status: control.NodeStatus) -> None:
        member = self._members[node]
        if self._schema and status.directory_version < member.directory_version:
            self._server.send_command(node, self._build_directory(node))
        elif status.has_reported and not member.has_report_for(status.view_id):
            self._server.send_command(node, control.ReportRequest())
        elif not self._supervisor:
            self._server.send_command(node, control.KeepAlive())

    def _check_processes(self) -> None:
        if (supervisor := self._supervisor) is None:
            return
        failed_nodes, restart = supervisor.reap_exited_nodes(), self._plan.settings.restart
        if restart and self._schema:
            failed_nodes += [
                node
                for node, member in enumerate(self._members)
                if member.endpoint and member.is_absent(2 * self.heartbeat_timeout)
            ]
        for node in dict.fromkeys(failed_nodes):
            self._members[node].endpoint = None
            self._members[node].has_exited = not (restart and supervisor.restart_node(node))
            self._record_event(node, "died")
            if self._schema:
                self._notify_neighbors(node)

    def _check_completion(self) -> list[bool]:
        """Returns which nodes' reports form the result, or [] if the run is not complete."""
        settings, members, timeout = self._plan.settings, self._members, self.heartbeat_timeout
        idle_seconds = time.monotonic() - self._last_progress_time
        if idle_seconds > settings.stall_timeout:
            round = self._progress.round
            raise RunError(f"no round ended for {idle_seconds:.0f} s, after round {round}")
        if not all(member.report or member.is_absent(timeout) for member in members):
            return []
        completed = members.get_completion_mask()
        is_overdue = idle_seconds > settings.join_timeout + timeout
        if not any(completed) and all(member.has_exited for member in members):
            raise RunError(f"the processes of all {len(members):,} nodes exited")
        absent = [member.is_absent(timeout) for member in members]
        if not any(completed) or not all(map(any, zip(completed, absent, strict=True))):
            if is_overdue and all(absent):
                raise RunError(
                    f"no heartbeat from any of {len(members):,} nodes within {timeout:g} s"
                )
            return []
        expected_size = sum(not member.has_exited for member in members)
        is_connected = any(m.report and m.report.component_size >= expected_size for m in members)
        return completed if is_connected or is_overdue or not settings.restart else []

    def _interrupt_nodes(self) -> list[bool]:
        """Returns which nodes reported their current estimates in time."""
        members, deadline = self._members, time.monotonic() + _INTERRUPT_TIMEOUT
        for node, member in enumerate(members):
            if member.report and not member.report.failure:
                member.report = None
            self._server.send_command(node, control.Interrupt())
        self._supervisor = None
        while time.monotonic() < deadline and any(m.endpoint and not m.report for m in members):
            self._poll_nodes()
        return [member.report is not None for member in members]

    def _send_plan(self, node: int) -> None:
        plan = self._plan
        neighbor_ids = [plan.ids[neighbor] for neighbor in self._list_neighbors(node)]
        reply = control.PlanReply(plan.build_block_plan(node), plan.job_id, neighbor_ids)
        self._server.send_command(node, reply)

    def _send_start(self, node: int, round: int) -> None:
        """A node that is already running is sent only its directory."""
        assert self._schema
        # Includes absent neighbors: a late one may connect before `node` reads the new directory.
        public_keys = self._server.public_keys
        keys = {public_keys[other]: other for other in self._list_neighbors(node) if public_keys}
        directory, timeout = self._build_directory(node), self.heartbeat_timeout
        start = control.Start(
            self._run_id,
            timeout,
            self._schema,
            round,
            self._first_run_id,
            keys,
            directory,
            self._members.get_mask_keys(node),
            self._has_census,
            self._members[node].is_late,
        )
        self._server.send_command(node, directory if self._members[node].previous_start else start)

    def _build_directory(self, node: int) -> control.Directory:
        # A neighbor that has not rejoined this coordinator may still be running.
        known = self._members[node].get_known_endpoints()
        endpoints = {
            other: self._members[other].endpoint or known.get(other)
            for other in self._list_neighbors(node)
        }
        return control.Directory(self._members[node].directory_version, endpoints)

    def _notify_neighbors(self, node: int) -> None:
        for neighbor in self._list_neighbors(node):
            self._members[neighbor].directory_version += 1
            self._server.send_command(neighbor, self._build_directory(neighbor))

    def _list_neighbors(self, node: int) -> list[int]:
        graph = self._plan.graph
        return graph.target[graph.get_out_links(node)].tolist()

    def _record_event(self, node: int, kind: str) -> None:
        self._membership_events.append(self._create_event(kind, (node,), self._progress.round))

    def _create_event(
        self, kind: str, nodes: tuple[int, ...], start_round: int, end_round: int | None = None
    ) -> dict[str, Any]:
        """Returns an entry of `Result.events`."""
        node_ids = [self._plan.ids[node] for node in nodes]
        return {"kind": kind, "nodes": node_ids, "start": start_round, "end": end_round}

    def _get_progress(self) -> Progress:
        members = self._members
        absent_count = sum(member.is_absent(self.heartbeat_timeout) for member in members)
        byte_count = count_bytes(members.collect_traffic())
        return self._progress._replace(bytes=byte_count, lost=absent_count if self._schema else 0)

    def _build_result(self, included: list[bool]) -> RuntimeResult:
        assert self._schema
        result = self._members.build_result(self._schema, included)
        cuts = [self._create_event("cut", *each) for each in self._members.collect_link_outages()]
        upkeep, events = self._server.get_upkeep() + result.upkeep, self._membership_events + cuts
        return replace(result, upkeep=upkeep, events=events, failure=self._failure)
