"""A cluster of node processes on this machine."""

import contextlib
import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import zmq

from sparsemesh.coordinator.control_server import ControlServer
from sparsemesh.coordinator.processes import ProcessSupervisor
from sparsemesh.coordinator.session import Session
from sparsemesh.data.sources import Source, preload_sources
from sparsemesh.errors import InputError, RunError
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.preload import preload_node
from sparsemesh.node.security import KeyPair
from sparsemesh.runtime.capacity import get_cpu_limit
from sparsemesh.runtime.interface import RunCallbacks, RuntimeResult
from sparsemesh.runtime.plan import Plan

# An ipc path is limited to about 100 bytes, of which the directory and file names take 30.
_MAX_TEMP_PATH_BYTES = 70
_NODES_PER_CORE = 50


def run_processes(
    plan: Plan, sources: Sequence[Source], callbacks: RunCallbacks, start_round: int
) -> RuntimeResult:
    settings = plan.settings
    uses_fork = (
        settings.start_method or ("fork" if sys.platform == "linux" else "spawn")
    ) == "fork"
    transport = settings.transport or ("ipc" if zmq.has("ipc") and os.name == "posix" else "tcp")
    if uses_fork and not hasattr(os, "fork"):
        raise InputError("--start-method fork is not available on this system")
    if transport == "ipc" and not zmq.has("ipc"):
        raise InputError("--transport ipc is not available on this system")
    raise_file_limit()
    with contextlib.ExitStack() as cleanup:
        # Bound before any node starts, so that none has to retry.
        listening_socket, address, bind_addresses = cleanup.enter_context(
            create_endpoints(transport, len(plan.ids))
        )
        key_pair = KeyPair.generate_random() if transport == "tcp" else None
        configs = [
            NodeConfig(node_id, address, bind_addresses[node], sources[node])
            for node, node_id in enumerate(plan.ids)
        ]
        for node, config in enumerate(configs):
            config.plan = plan.build_block_plan(node)
        for config in configs if key_pair else ():
            config.key_pair = KeyPair.generate_random()
            config.coordinator_key = key_pair and key_pair.public
        supervisor = ProcessSupervisor(configs)
        cleanup.callback(supervisor.close)
        try:
            if uses_fork:
                preload_sources(sources, settings)
                preload_node(settings, len(configs))
                supervisor.fork_nodes(on_fork=listening_socket.close)
            else:
                supervisor.spawn_nodes()
        except OSError as error:
            raise RunError(f"cannot start {len(configs):,} processes: {error}") from error
        public_keys = [config.key_pair.public for config in configs if config.key_pair]
        server = ControlServer(plan.ids, address, key_pair, public_keys, listening_socket)
        cleanup.callback(server.close)
        session = Session(plan, server, callbacks, supervisor)
        # With many nodes per core, a healthy node may be descheduled for long.
        load = len(configs) / (_NODES_PER_CORE * get_cpu_limit())
        session.heartbeat_timeout *= max(1, load)
        return session.run(start_round)


def raise_file_limit() -> None:
    """Each connection takes a descriptor, and the usual soft limit is low."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        requested = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, requested), hard))


@contextlib.contextmanager
def create_endpoints(
    transport: str, node_count: int
) -> Iterator[tuple[socket.socket, str, list[str]]]:
    """Yields the coordinator's bound socket, its address, and each node's bind address."""
    if transport == "tcp":
        with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listening_socket:
            listening_socket.setblocking(False)
            address = f"tcp://127.0.0.1:{listening_socket.getsockname()[1]}"
            yield listening_socket, address, ["tcp://127.0.0.1:*"] * node_count
        return
    temp_root = None if len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_PATH_BYTES else "/tmp"
    with tempfile.TemporaryDirectory(prefix="sparsemesh-", dir=temp_root) as directory:
        path = str(Path(directory, "control"))
        with socket.create_server(
            path, family=socket.AF_UNIX, backlog=socket.SOMAXCONN
        ) as listening_socket:
            listening_socket.setblocking(False)
            yield (
                listening_socket,
                f"ipc://{path}",
                [f"ipc://{directory}/{node}" for node in range(node_count)],
            )
