"""One seeded run of real processes under random kills, freezes and connection cuts."""

import contextlib
import ctypes
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from support import TOL, compute_pooled_distance, filter_running_pids, read_pids, start_cli

import sparsemesh

_PIDFD_GETFD = 438
_TIMEOUT_SECONDS = 90


def shut_down_connections(pid, should_cut):
    """Shuts down some connections of a node that this process started. Returns how many."""
    cut_count = 0
    with contextlib.suppress(psutil.Error, OSError), contextlib.ExitStack() as stack:
        pidfd = os.pidfd_open(pid)
        stack.callback(os.close, pidfd)
        for fd_path in Path(f"/proc/{pid}/fd").iterdir():
            if str(fd_path.readlink()).startswith("socket:") and should_cut():
                fd = ctypes.CDLL(None).syscall(_PIDFD_GETFD, pidfd, int(fd_path.name), 0)
                with (
                    socket.socket(fileno=fd) if fd >= 0 else contextlib.nullcontext() as connection
                ):
                    if connection and not connection.getsockopt(
                        socket.SOL_SOCKET, socket.SO_ACCEPTCONN
                    ):
                        connection.shutdown(socket.SHUT_RDWR)
                        cut_count += 1
    return cut_count


def run_chaos_trial(seed):
    """Returns the result and the injected faults. Fails on a hang, a leak or a wrong answer."""
    rng = random.Random(seed)
    options = {
        "--seed": seed,
        "--nodes": rng.randint(4, 10),
        "--features": 30,
        "--topology": rng.choice(["erdos-renyi", "ring", "star", "grid", "complete"]),
        "--transport": rng.choice(["ipc", "tcp"]),
        "--method": rng.choice(["admm", "linearized-admm", "linearized-admm", "nids", "tree"]),
        "--lam": rng.choice([0.05, 0.05, "bic"]),
        "--refit": "none",
        "--patience": 1,
        "--join-timeout": 20,
        "--max-rounds": 100_000,
    }
    flags = ["--restart"] * (rng.random() < 0.3) + ["--no-polish"] * (rng.random() < 0.5)
    is_repeated = rng.random() < 0.3
    if is_repeated:  # the job that a restarted process can rejoin
        options["--method"], flags = "admm", list({*flags, "--restart"})
    with tempfile.TemporaryDirectory() as temp_directory:
        socket_directory = Path(temp_directory, "tmp")
        output_directory = Path(temp_directory, "out")
        socket_directory.mkdir()
        arguments = [argument for pair in options.items() for argument in pair]
        environment = os.environ | {"TMPDIR": str(socket_directory)}
        with start_cli(
            "run", *arguments, *flags, "--out", output_directory, env=environment
        ) as launcher:
            nodes = [
                psutil.Process(pid)
                for pid in filter_running_pids(read_pids(output_directory).values())
            ]
            try:
                if is_repeated:
                    faults = _kill_repeatedly(launcher, output_directory, nodes, rng)
                else:
                    faults = _inject_faults(nodes, rng)
                _, stderr = launcher.communicate(timeout=_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise AssertionError(f"seed {seed} hung after {faults}") from None
            finally:
                leaked_pids = filter_running_pids(
                    {*read_pids(output_directory).values(), *(node.pid for node in nodes)}
                )
                for node in nodes:
                    _try_signal(node, signal.SIGKILL)
        context = f"seed {seed}: {options} {flags} {faults}: {stderr}"
        assert not leaked_pids, f"processes leaked by {context}"
        assert not list(socket_directory.iterdir()), f"files leaked by {context}"
        assert launcher.returncode in (0, 3), context
        result = sparsemesh.load(output_directory)
    assert result.status in ("converged", "partial"), context
    assert (result.status == "converged") == (len(result.parts[0]["nodes"]) == options["--nodes"])
    assert compute_pooled_distance(result) <= 10 * TOL, context
    assert result.status == "converged" or "--restart" not in flags, context
    return result, faults


def _inject_faults(nodes, rng):
    faults = []
    for _ in range(rng.randint(1, 3) if nodes else 0):
        time.sleep(rng.uniform(0, 0.04))
        node, fault = rng.choice(nodes), rng.choice(["kill", "freeze", "pause", "cut", "cut"])
        if fault == "cut":
            is_injected = shut_down_connections(node.pid, lambda: rng.random() < 0.6)
        else:
            is_injected = _try_signal(node, signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
        if fault == "pause":  # shorter or longer than the heartbeat timeout
            time.sleep(rng.uniform(0.1, 2))
            _try_signal(node, signal.SIGCONT)
        faults += [fault] if is_injected else []
    return faults


def _kill_repeatedly(launcher, output_directory, nodes, rng):
    """Kills restarted processes too, and adds them to `nodes`. No node dies over 3 times."""
    faults, names = [], 3 * sorted(read_pids(output_directory))
    for name in rng.sample(names, rng.randint(3, 6)):
        time.sleep(rng.uniform(0, 0.7 if faults else 0.02))
        with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError):
            node = psutil.Process(read_pids(output_directory)[name])
            if launcher.poll() is None and node.ppid() == launcher.pid:
                nodes.append(node)
                faults += ["repeated kill"] * _try_signal(node, signal.SIGKILL)
    return faults


def _try_signal(node, signal_number):
    with contextlib.suppress(psutil.NoSuchProcess):
        node.send_signal(signal_number)
        return True
    return False
