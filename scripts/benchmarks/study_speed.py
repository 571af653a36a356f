"""CPU time of `sparsemesh study default` against a numpy loop of the paper's procedure alone.

The loop solves a path of 20 values of λ by linearized ADMM, with warm starts and 500 rounds each,
and chooses by BIC. It is vectorised over nodes, forms each Gram matrix once and counts no traffic.
Both get one thread and the same rows and graphs, and are interleaved to equalize load.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
from common import get_seeds, print_table
from threadpoolctl import threadpool_limits

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.config.problem import DEFAULT_NODES
from sparsemesh.data.generate import generate_shard, generate_signal
from sparsemesh.experiments.studies.definition import load_study
from sparsemesh.experiments.studies.execution import run_study
from sparsemesh.results.metrics import compute_direction_error
from sparsemesh.topology.build import build_graph_spec

REPETITIONS, BATCH_SIZE = 200, 20
PATH_LENGTH, ROUNDS, TAU = 20, 500, 1.0
BASELINE_NAME = "numpy loop, the paper's procedure alone"


def run_paper_procedure(X: Floats, y: Floats, adjacency: Floats) -> Floats:
    """Equations E.6 and E.8. `X` is nodes × rows × features."""
    gram, linear = X.mT @ X / X.shape[1], (y[:, None] @ X)[:, 0] / X.shape[1]
    degree = adjacency.sum(axis=1)
    laplacian = TAU * (np.diag(degree) - adjacency)
    omega = 1 / (2 * TAU * degree + 1.01 * np.linalg.eigvalsh(gram)[:, -1])[:, None]
    beta, dual, fits = np.zeros_like(linear), -linear, []
    for lam in np.abs(linear.mean(axis=0)).max() * np.geomspace(1, 0.03, PATH_LENGTH):
        high, low = omega * lam, -omega * lam
        for _ in range(ROUNDS):
            consensus_term = laplacian @ beta
            dual += consensus_term
            point = beta - omega * ((gram @ beta[..., None])[..., 0] + dual + consensus_term)
            beta = point - np.maximum(np.minimum(point, high), low)
        mse = np.mean((y - (X @ beta[..., None])[..., 0]) ** 2)
        support_size = np.count_nonzero(np.abs(beta) > 1e-6) / len(beta)
        fits.append((mse + support_size * np.log(y.size) / y.size, beta))
    return min(fits, key=lambda fit: fit[0])[1]


def measure_baseline_errors(seeds: range) -> dict[str, float]:
    errors = []
    for seed in seeds:
        settings = Settings(seed=seed)
        shards = [generate_shard(settings, node) for node in range(DEFAULT_NODES)]
        X, y = map(np.array, zip(*shards, strict=True))
        graph = nx.Graph(build_graph_spec(settings, None, DEFAULT_NODES, seed).edges)
        adjacency = nx.to_numpy_array(graph, range(DEFAULT_NODES))
        errors.append(
            compute_direction_error(run_paper_procedure(X, y, adjacency), generate_signal(settings))
        )
    return {"loop": statistics.fmean(errors)}


def measure_study_errors(seeds: range, arms: tuple[str, ...] = ()) -> dict[str, float]:
    study = load_study("default", arms=arms, repetitions=len(seeds), seed=seeds[0])
    with tempfile.TemporaryDirectory() as directory:
        (table,) = run_study(study, Path(directory), jobs=1).tables
    return {arm: error for arm, error, *_ in table.rows}


def main() -> None:
    implementations = {
        BASELINE_NAME: measure_baseline_errors,
        "`study default`, all six arms": measure_study_errors,
        "`study default --arms default`": partial(measure_study_errors, arms=("default",)),
    }
    seconds, batches_by_name = dict.fromkeys(implementations, 0.0), defaultdict(list)
    seeds = get_seeds(REPETITIONS)
    with threadpool_limits(1):
        for start, name in product(range(0, len(seeds), BATCH_SIZE), implementations):
            start_time = time.process_time()
            batches_by_name[name].append(implementations[name](seeds[start : start + BATCH_SIZE]))
            seconds[name] += time.process_time() - start_time
    rows = []
    for name, batches in batches_by_name.items():
        means = {arm: statistics.fmean(batch[arm] for batch in batches) for arm in batches[0]}
        errors = ", ".join(f"{arm} {mean:.3f}" for arm, mean in means.items())
        speedup = seconds[BASELINE_NAME] / seconds[name]
        rows.append([name, f"{seconds[name]:.0f}", f"{speedup:.1f}×", errors])
    print_table([f"{len(seeds)} repetitions", "CPU seconds", "Speed-up", "Mean error"], rows)
