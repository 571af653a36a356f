"""The growth of time and memory when one dimension of the problem is multiplied by 10."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import FIRST_SEED, format_ratio, print_table, select_cases
from support import COMMAND

import sparsemesh

INLINE_OPTIONS = "--runtime inline --lam 0.035"
SPARSE_SCRIPT = f"""
import sys, numpy as np, sparsemesh
from scipy import sparse
rng, feature_count = np.random.default_rng({FIRST_SEED}), int(sys.argv[1])
X = sparse.random_array((20_000, feature_count), density=50 / feature_count, rng=rng).tocsr()
y = np.sign(X[:, :20] @ np.ones(20) + 0.1 * rng.standard_normal(20_000))
sparsemesh.run(X, y, lam=0.02, out="out")
"""
TEMPLATES_AND_SIZES = {
    "Non-zeros, 30 → 300 of 1,000 (inline)": (
        f"{INLINE_OPTIONS} --lam 0.015 --features 1000 --rows 400 --sparsity {{}}",
        30,
    ),
    "Rows a node, 10,000 → 100,000": ("--nodes 10 --rows {}", 10_000),
    "Features, 10,000 → 100,000": ("--nodes 10 --features {}", 10_000),
    "Sparse features, 10,000 → 100,000": (SPARSE_SCRIPT, 10_000),
    "Rounds, 300 → 3,000 (inline, `--trace`)": (
        f"{INLINE_OPTIONS} --nodes 100 --topology ring --trace --tol 0 --max-rounds {{}}",
        300,
    ),
    "Nodes, 200 → 2,000 (regular, inline, masked)": (
        f"{INLINE_OPTIONS} --topology regular --secure-aggregation --nodes {{}}",
        200,
    ),
    "Edges, 2,000 → 20,000 (1,000 nodes, inline)": (
        f"{INLINE_OPTIONS} --nodes 1000 --topology regular --degree {{}}",
        4,
    ),
    "Nodes, 1,000 → 10,000 (regular, inline)": (
        f"{INLINE_OPTIONS} --topology regular --nodes {{}}",
        1000,
    ),
    "Nodes, 1,000 → 10,000 (ring, inline, `tree`)": (
        f"{INLINE_OPTIONS} --topology ring --method tree --max-rounds 20000 --nodes {{}}",
        1000,
    ),
    "Nodes, 1,000 → 10,000 (star whose hub crashes, inline)": (
        f"{INLINE_OPTIONS} --topology star --crash 0@2 "
        "--rows 20 --features 10 --sparsity 2 --nodes {}",
        1000,
    ),
    "Whole default job, 1,000 → 10,000 nodes inline": (
        "--runtime inline --topology regular --nodes {}",
        1000,
    ),
}
# Runs as a separate small process, because a child inherits its parent's peak RSS.
MONITOR_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, timeout=600).returncode in (0, 3)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_command(arguments: list[str], directory: str) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the largest process."""
    monitor_command = [sys.executable, "-c", MONITOR_SCRIPT, *arguments]
    process = subprocess.run(
        monitor_command, cwd=directory, check=True, capture_output=True, timeout=660
    )
    seconds, kilobytes = map(float, process.stdout.split())
    return seconds, kilobytes / 1e3


def measure_growth(template: str, size: int) -> list:
    costs = []
    for value in (size, 10 * size):
        arguments = [
            *COMMAND,
            "run",
            "--seed",
            str(FIRST_SEED),
            "--out",
            "out",
            *template.format(value).split(),
        ]
        if template is SPARSE_SCRIPT:
            arguments = [sys.executable, "-c", SPARSE_SCRIPT, str(value)]
        with tempfile.TemporaryDirectory() as directory:
            costs.append(
                (
                    *measure_command(arguments, directory),
                    sparsemesh.load(Path(directory, "out")),
                )
            )
    (base_seconds, base_memory, base_result), (seconds, memory, result) = costs
    return [
        f"{base_result.rounds:,} → {result.rounds:,}",
        " → ".join(dict.fromkeys([base_result.solved_by, result.solved_by])),
        seconds,
        format_ratio(seconds / base_seconds),
        memory,
        format_ratio(memory / base_memory),
    ]


def main() -> None:
    cases = select_cases(TEMPLATES_AND_SIZES.items(), 1)
    rows = ([name, *measure_growth(*case)] for name, case in cases)
    cost_columns = ["Seconds", "Growth", "Largest process, MB", "Growth"]
    print_table(["Ten times the…", "Rounds", "Solved by", *cost_columns], rows)
