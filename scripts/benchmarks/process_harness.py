"""Writes a problem to disk, and times the commands with which sparsemesh and baselines solve it."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from common import ACCURACY, BenchmarkProblem
from support import COMMAND, compute_distance

import sparsemesh
from sparsemesh.results.shards import write_shards

BASELINES_DIRECTORY = Path(__file__).parent / "baselines"
TIMEOUT_SECONDS = 600
MPIRUN = [
    str(Path(sys.executable).with_name("mpirun")),
    *("--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "mpi_yield_when_idle", "1"),
    *(["--allow-run-as-root"] if os.geteuid() == 0 else []),
]


class ProcessHarness:
    def __init__(self, problem: BenchmarkProblem, directory: Path) -> None:
        self.problem, self._directory = problem, directory
        write_shards(problem.plan.settings, directory / "shards", "npz")
        np.savetxt(directory / "graph.edgelist", problem.plan.graph.edges, "%d")
        (directory / "baseline").mkdir()
        self.baseline_config = {
            "shards": str(directory / "shards"),
            "out": str(directory / "baseline"),
            "lam": problem.lam,
            "ports": None,
            "neighbors": problem.plan.graph.to_adjacency_list(),
            "tau": 1.0,
            "rho": 5.0,
            "rounds": 1,
        }

    def tune_baselines(self, taus: Iterable[float], rho_fractions: Iterable[float]) -> None:
        """Give the baselines the best τ and ρ of a sweep, and their round count, at no cost.

        Each candidate ρ is one of `rho_fractions` times node 0's largest eigenvalue.
        """
        X, y = map(np.array, zip(*self.problem.shards, strict=True))
        laplacian = np.diag(degree := self.problem.plan.graph.degree) - self.problem.adjacency
        max_eigenvalue, min_round_count = np.linalg.norm(X[0], 2) ** 2 / X.shape[1], 500
        for tau, rho_fraction in itertools.product(taus, rho_fractions):
            omega = 1 / (2 * tau * degree[:, None] + rho_fraction * max_eigenvalue)
            beta, dual = np.zeros((2, len(X), X.shape[2]))
            for round_number in range(1, min_round_count):
                dual += (consensus_term := tau * laplacian @ beta)
                gradient = np.vecmat(np.matvec(X, beta) - y, X) / X.shape[1]
                point = beta - omega * (gradient + dual + consensus_term)
                beta = point - point.clip(-omega * self.problem.lam, omega * self.problem.lam)
                if (distance := compute_distance(beta, self.problem.solution)) <= ACCURACY:
                    min_round_count = round_number
                    self.baseline_config |= {
                        "tau": tau,
                        "rho": rho_fraction * max_eigenvalue,
                        "rounds": round_number,
                    }
                if not ACCURACY < distance < 1e3:
                    break

    def build_sparsemesh_command(self, *options: Any) -> list[str]:
        file_options = (
            "--data",
            "shards",
            "--topology",
            "graph.edgelist",
            "--out",
            "result",
            "--overwrite",
        )
        model_options = ("--no-intercept", "--no-standardize", "--lam", self.problem.lam)
        return [*COMMAND, "run", *map(str, (*file_options, *model_options, *options))]

    def build_baseline_command(self, name: str, **overrides: Any) -> list[str]:
        config_path = self._directory / f"config-{overrides.get('rounds', 'tuned')}.json"
        config_path.write_text(json.dumps(self.baseline_config | overrides))
        launcher_prefix = [] if name == "pyzmq" else [*MPIRUN, "-n", str(len(self.problem.shards))]
        return [
            *launcher_prefix,
            sys.executable,
            str(BASELINES_DIRECTORY / f"with_{name}.py"),
            str(config_path),
        ]

    def time_command(self, arguments: list[str]) -> float:
        start_time = time.perf_counter()
        subprocess.run(
            arguments, cwd=self._directory, check=True, timeout=TIMEOUT_SECONDS, capture_output=True
        )
        return time.perf_counter() - start_time

    def time_commands(self, commands: list[list[str]], repeats: int) -> list[float]:
        """Each command's minimum seconds. Runs are interleaved, so background load affects all."""
        return np.min(
            [list(map(self.time_command, commands)) for _ in range(repeats)], axis=0
        ).tolist()

    def measure_node_memory(self, arguments: list[str]) -> float:
        """The peak of the nodes' mean proportional set size in MB. A short run may miss it."""
        peak, deadline = 0.0, time.monotonic() + TIMEOUT_SECONDS
        with psutil.Popen(arguments, cwd=self._directory, stdout=subprocess.DEVNULL) as launcher:
            while launcher.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(psutil.Error, ValueError):
                    nodes = launcher.children(recursive=True)
                    if len(nodes) >= len(self.problem.shards):
                        sample = nodes[:: 1 + len(nodes) // 25]
                        sizes = [node.memory_full_info().pss for node in sample]
                        # Discard the sample if a node exited: that raises the PSS of the rest.
                        if len(launcher.children(recursive=True)) == len(nodes):
                            peak = max(peak, np.mean(sizes) / 1e6)
                time.sleep(len(self.problem.shards) / 400)
        return peak

    def load_verified_result(self) -> sparsemesh.Result:
        result = sparsemesh.load(self._directory / "result")
        self.problem.verify_result(result)
        return result

    def verify_baseline_result(self) -> None:
        coef = np.array([np.load(path) for path in (self._directory / "baseline").iterdir()])
        assert compute_distance(coef, self.problem.solution) <= 1.01 * ACCURACY


@contextlib.contextmanager
def create_harness(**options: Any) -> Iterator[ProcessHarness]:
    with tempfile.TemporaryDirectory() as directory:
        yield ProcessHarness(BenchmarkProblem(**options), Path(directory))
