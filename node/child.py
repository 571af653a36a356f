"""A node as a child process of the local launcher. It exits whenever the launcher does."""

import contextlib
import ctypes
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from sparsemesh.errors import InputError, RunError
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.peer import run_node

_PR_SET_PDEATHSIG = 1  # from linux/prctl.h


def run_child(run: Callable[[], None], address: str, parent_pipe: int) -> NoReturn:
    """`run` binds `address`. The descriptor `parent_pipe` ends when the launcher exits."""
    try:
        # Only the launcher handles Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _request_sigcont_on_parent_exit()
        if hasattr(os, "SCHED_BATCH"):
            # A node then sends to all its neighbors before any of them preempts it.
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        threading.Thread(target=_watch_parent, args=(address, parent_pipe), daemon=True).start()
        with contextlib.suppress(InputError, RunError):  # the launcher prints these
            run()
    except BaseException as error:
        print(f"process {os.getpid()}: {error!r}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def _request_sigcont_on_parent_exit() -> None:
    """A stopped node cannot read `parent_pipe`, so the kernel must resume it first."""
    # POSIX sends SIGHUP and SIGCONT to a stopped process group when it becomes orphaned.
    if os.name == "posix":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # The group is not orphaned if a subreaper in the same session adopts it, as in a container.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGCONT))


def _watch_parent(address: str, parent_pipe: int) -> NoReturn:
    os.read(parent_pipe, 1)
    if address.startswith("ipc://"):
        socket_directory = address.removeprefix("ipc://").rpartition("/")[0]
        shutil.rmtree(socket_directory, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    length = int.from_bytes(sys.stdin.buffer.read(8))
    config = NodeConfig.from_bytes(sys.stdin.buffer.read(length))
    run_child(lambda: run_node(config), config.bind_address, sys.stdin.fileno())
