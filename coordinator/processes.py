"""Starts, monitors and terminates the nodes' processes on this machine."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial

from sparsemesh.node.child import run_child
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.peer import run_node

_MAX_RESTARTS = 3


class ForkedProcess:
    """The subset of `Popen`'s interface that is used, with no file descriptor per child."""

    def __init__(self, pid: int) -> None:
        self.pid, self._is_reaped = pid, False

    def poll(self) -> int | None:
        self._reap_process(os.WNOHANG)
        return 0 if self._is_reaped else None

    def kill(self) -> None:
        if not self._is_reaped:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> None:
        self._reap_process(0)

    def _reap_process(self, flags: int) -> None:
        try:
            self._is_reaped = self._is_reaped or os.waitpid(self.pid, flags)[0] != 0
        except ChildProcessError:
            self._is_reaped = True


class ProcessSupervisor:
    def __init__(self, configs: list[NodeConfig]) -> None:
        self._configs = configs
        self._running: dict[int, ForkedProcess | subprocess.Popen[bytes]] = {}
        self._restart_counts = Counter[int]()
        self._pipe_writer: int | None = None

    def fork_nodes(self, on_fork: Callable[[], None]) -> None:
        """Children first run `on_fork`."""

        def run_index(index: int) -> None:
            on_fork()
            run_node(self._configs[index])

        self.fork_children([config.bind_address for config in self._configs], run_index)

    def fork_children(self, addresses: list[str], run: Callable[[int], None]) -> list[int]:
        """Return their pids. Call before creating a ZeroMQ context, which is not fork-safe."""
        parent_pipe, self._pipe_writer = os.pipe()
        sys.stdout.flush()
        # The garbage collector writes to each object that it visits, defeating copy-on-write.
        gc.freeze()
        previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                for node, address in enumerate(addresses):
                    if (pid := os.fork()) == 0:
                        os.close(self._pipe_writer)
                        os.setpgid(0, 0)  # only the launcher handles signals to its group
                        _reset_numpy_seed()
                        run_child(partial(run, node), address, parent_pipe)
                    self._running[node] = ForkedProcess(pid)
        finally:
            gc.unfreeze()
            os.close(parent_pipe)
            signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
        return [process.pid for process in self._running.values()]

    def spawn_nodes(self) -> None:
        processes = [self._spawn_node(node) for node in range(len(self._configs))]
        for node, process in enumerate(processes):
            self._send_config(node, process)

    def reap_exited_nodes(self) -> list[int]:
        exited = [node for node, process in self._running.items() if process.poll() is not None]
        self._kill_nodes(exited)
        return exited

    def restart_node(self, node: int) -> bool:
        self._kill_nodes([node] if node in self._running else [])
        self._restart_counts[node] += 1
        if self._restart_counts[node] > _MAX_RESTARTS:
            return False
        self._send_config(node, self._spawn_node(node))
        return True

    def close(self) -> None:
        """Uses SIGKILL: a node has no unreported state to save."""
        self._kill_nodes(list(self._running))
        if self._pipe_writer is not None:
            os.close(self._pipe_writer)

    def _spawn_node(self, node: int) -> "subprocess.Popen[bytes]":
        thread_limits = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        process = self._running[node] = subprocess.Popen(
            [sys.executable, "-P", "-m", "sparsemesh.node.child"],
            stdin=subprocess.PIPE,
            env=os.environ | thread_limits,
            process_group=0,  # in a new session, a stopped node would get no SIGCONT
        )
        return process

    def _send_config(self, node: int, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        data = self._configs[node].to_bytes()
        with contextlib.suppress(BrokenPipeError):  # `reap_exited_nodes` reports the exit
            process.stdin.write(len(data).to_bytes(8) + data)
            process.stdin.flush()

    def _kill_nodes(self, nodes: list[int]) -> None:
        processes = [self._running.pop(node) for node in nodes]
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()
            if isinstance(process, subprocess.Popen) and process.stdin:
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.close()


def _reset_numpy_seed() -> None:
    """A forked child has its parent's `np.random` state, if the parent imported that module."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
