"""Reference solutions and command-line helpers, for tests and scripts."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from sklearn.linear_model import Lasso

from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard

COMMAND = [sys.executable, "-m", "sparsemesh"]
SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
TOL = 1e-5


def fit_reference_lasso(X, y, lam, intercept=False, standardize=False):
    """scikit-learn's coefficients, in the data's own units, and intercept."""
    scales = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1) if standardize else 1
    model = Lasso(
        lam, fit_intercept=intercept, tol=1e-12, max_iter=10**6, precompute=len(X) > X.shape[1]
    ).fit(X / scales, y)
    return model.coef_ / scales, model.intercept_


def stack_shards(shards):
    return np.vstack([X for X, _ in shards]), np.concatenate([y for _, y in shards])


def generate_pooled_rows(result, nodes=None):
    """The stacked `(X, y)` of `nodes` (default: all live nodes) in a run on generated data."""
    settings, ids = Settings(**result.settings), [node["id"] for node in result.nodes]
    return stack_shards(
        [generate_shard(settings, ids.index(name)) for name in nodes or result.node]
    )


def compute_distance(coef, solution):
    """The largest distance of a row of `coef` from `solution`, relative to its norm."""
    return np.linalg.norm(coef - solution, axis=-1).max() / (np.linalg.norm(solution) or 1)


def compute_pooled_distance(result):
    """The maximum over nodes of the relative distance from its component's pooled lasso."""
    distances = []
    for component in result.parts:
        solution, _ = fit_reference_lasso(
            *generate_pooled_rows(result, component["nodes"]), component["lam"]
        )
        rows = [result.node.index(name) for name in component["nodes"]]
        distances.append(compute_distance(result.coef[rows], solution))
    return max(distances)


def list_overlapping_crashes(node_count, seed):
    """One node every third round, each for 4 rounds, so that the network is never whole."""
    rng = np.random.default_rng(seed)
    return [f"{rng.integers(node_count)}@{round}:{round + 4}" for round in range(1, 500, 3)]


def run_cli(*arguments, timeout=120, **options):
    command_line = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command_line, capture_output=True, text=True, timeout=timeout, **options)


@contextlib.contextmanager
def start_cli(*arguments, **options):
    command_line = [*COMMAND, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command_line, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition still false after {timeout} s"
        time.sleep(0.005)
    return value


def read_pids(directory):
    path = Path(directory, "pids.json")
    wait_until(path.exists)
    return json.loads(path.read_text())


def filter_running_pids(pids):
    running_pids = []
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            running_pids += [pid] if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE else []
    return running_pids
