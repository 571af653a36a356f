"""`--workers`: a few processes on this machine, each of which runs a block of nodes."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from sparsemesh.coordinator.local import create_endpoints
from sparsemesh.coordinator.processes import ProcessSupervisor
from sparsemesh.data.sources import Source, preload_sources
from sparsemesh.errors import InputError, RunError
from sparsemesh.node.control_messages import Failure
from sparsemesh.node.worker import WorkerConfig, WorkerMessage, WorkerReport, run_worker
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.runtime.interface import RunCallbacks, RuntimeResult
from sparsemesh.runtime.plan import Plan


def run_workers(
    plan: Plan, sources: Sequence[Source], callbacks: RunCallbacks, start_round: int
) -> RuntimeResult:
    settings, node_count = plan.settings, len(plan.ids)
    worker_count = min(settings.workers or 1, node_count)
    bounds = np.arange(worker_count + 1) * node_count // worker_count
    blocks = list(map(range, bounds, bounds[1:]))
    preload_sources(sources, settings)
    with contextlib.ExitStack() as cleanup:
        addresses = cleanup.enter_context(create_endpoints("ipc", worker_count))[2]
        configs = [
            WorkerConfig(
                index,
                addresses,
                bounds,
                plan.build_block_plan(block),
                sources[block.start : block.stop],
                start_round,
            )
            for index, block in enumerate(blocks)
        ]
        pipes = [multiprocessing.Pipe() for _ in blocks]
        supervisor = ProcessSupervisor([])
        cleanup.callback(supervisor.close)
        pids = supervisor.fork_children(addresses, lambda x: _run_child(configs[x], pipes[x][1]))
        for own_end, their_end in pipes:
            cleanup.callback(own_end.close)
            cleanup.callback(their_end.close)
        pool = _WorkerPool([own_end for own_end, _ in pipes], pids, supervisor)
        descriptions = [table for tables in pool.receive_messages() for table in tables]
        tables = dict(zip(plan.ids, descriptions, strict=True))
        schema = plan.build_schema(tables)
        node_pids = dict(zip(plan.ids, np.repeat(pids, np.diff(bounds)).tolist(), strict=True))
        callbacks.on_start(node_pids)
        for own_end, _ in pipes:
            own_end.send_bytes(encode_record(schema))
        reports: list[WorkerReport] = pool.receive_messages(is_interruptible=True)
    return RuntimeResult(
        schema,
        tables,
        [component for report in reports for component in report.components],
        [counters for report in reports for counters in report.traffic],
        [report.history for report in reports],
        node_pids,
        failure=next((report.failure for report in reports if report.failure), None),
    )


def _run_child(config: WorkerConfig, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    with contextlib.suppress(KeyboardInterrupt):
        run_worker(config, connection)


class _WorkerPool:
    def __init__(
        self, connections: list[Connection], pids: list[int], supervisor: ProcessSupervisor
    ) -> None:
        self._pids, self._supervisor = dict(zip(connections, pids, strict=True)), supervisor

    def receive_messages(self, is_interruptible: bool = False) -> list[Any]:
        """Return one from each worker. Their links' timeout bounds the wait for the first."""
        messages, is_stopping = dict[Connection, WorkerMessage](), False
        while pending := [each for each in self._pids if each not in messages]:
            should_stop = False
            try:
                for connection in wait(pending, 0.2):
                    assert isinstance(connection, Connection)
                    message = messages[connection] = decode_record(
                        WorkerMessage, connection.recv_bytes()
                    )
                    if isinstance(message, Failure):
                        raise (InputError if message.is_input_error else RunError)(message.message)
                    should_stop |= isinstance(message, WorkerReport) and bool(message.failure)
            except KeyboardInterrupt:
                if is_stopping or not is_interruptible:
                    raise
                should_stop = True
            if self._supervisor.reap_exited_nodes():
                raise RunError("a worker process ended; only one process per node survives that")
            if should_stop and not is_stopping:
                is_stopping = True
                for connection in set(self._pids) - set(messages):
                    os.kill(self._pids[connection], signal.SIGINT)
        return [messages[connection] for connection in self._pids]
