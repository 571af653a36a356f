"""Starts commands as a user would, and compares a cluster's result with a local run's."""

import csv
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
from support import compute_distance

import sparsemesh

SPARSEMESH = [sys.executable, "-m", "sparsemesh"]
PAUSING_METHOD = f"{Path(__file__).with_name('pausing_admm.py')}:PausingAdmm"


class BackgroundCommands:
    """Background processes with a log each. All are terminated when the `with` block ends."""

    def __init__(self, directory):
        self.directory, self.processes = directory, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes.values()):
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def start_process(self, name, *command):
        with (self.directory / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def read_log(self, name):
        return (self.directory / f"{name}.log").read_text(errors="replace")

    def wait_for_log(self, name, pattern):
        return wait_until(
            lambda: re.search(pattern, self.read_log(name)), f"{name} logs {pattern!r}"
        )

    def wait_for_exit(self, name):
        return self.processes[name].wait(120)


def wait_until(condition, description, seconds=90, interval=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {description}"
        time.sleep(interval)
    return value


def run_command(*command, status=0, **options):
    """Returns stdout and stderr together. `status` is the expected exit status, or None for any."""
    completed = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        **options,
    )
    assert status in (None, completed.returncode), (
        f"{command} exited with {completed.returncode}:\n{completed.stdout}"
    )
    return completed.stdout


def find_free_port(host="127.0.0.1"):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as probe:
        return probe.getsockname()[1]


def format_flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def assert_equals_local_run(result, **options):
    local = sparsemesh.run(runtime="inline", restart=result.settings["restart"], **options)
    assert (result.status, result.node) == ("converged", local.node)
    np.testing.assert_allclose(result.coef, local.coef, rtol=0, atol=1e-12)
    np.testing.assert_allclose(result.intercept, local.intercept, rtol=0, atol=1e-12)
    assert result.phases == local.phases, f"{result.phases} but locally {local.phases}"
    print(
        f"{result.rounds} rounds, {result.messages} messages and {result.bytes} bytes, as locally; "
        f"estimates differ by {np.abs(result.coef - local.coef).max():.1e}"
    )


def assert_equals_masked_run(result, **options):
    """For sites with a policy, whose census adds one sum to the set-up."""
    local = sparsemesh.run(runtime="inline", secure_aggregation=True, **options)
    assert (result.status, result.node) == ("converged", local.node)
    np.testing.assert_allclose(result.coef, local.coef, rtol=0, atol=1e-12)
    np.testing.assert_allclose(result.intercept, local.intercept, rtol=0, atol=1e-12)
    assert result.phases | {"setup": None} == local.phases | {"setup": None}
    assert result.phases["setup"]["rounds"] == 2 * local.phases["setup"]["rounds"]


def assert_pooled_solution(result, **options):
    pooled = sparsemesh.run(runtime="inline", method="pooled", **options)
    assert (result.status, result.lost, result.node) == ("converged", [], pooled.node)
    assert compute_distance(result.coef, pooled.consensus) <= result.settings["tol"]
    print(f"{np.abs(result.coef - pooled.coef).max():.1e} from the pooled solution")


def load_only_result(deployment):
    (directory,) = (deployment / "results").iterdir()
    return sparsemesh.load(directory)


def write_sites(directory):
    """Returns the options of a run on one table and a graph file, with ids that need quoting."""
    ids = ["$HOME 'a'", "-b/../ü", "north", "yes: #1"]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    outcome = np.where(X[:, 0] - X[:, 1] + rng.normal(size=400) > 0, "up", "down")
    rows = [[ids[row % 4], outcome[row], *X[row]] for row in range(400)]
    with (directory / "sites.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["site", "outcome", *"abcdef"], *rows])
    nx.write_graphml(nx.cycle_graph(ids), directory / "ring.graphml")
    files = {"data": directory / "sites.csv", "topology": directory / "ring.graphml"}
    return files | {"node_column": "site", "target": "outcome"}
