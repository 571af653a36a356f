"""Writes a generated problem as one file per node."""

from pathlib import Path

import numpy as np

from sparsemesh.config import Settings
from sparsemesh.config.problem import DEFAULT_NODES
from sparsemesh.data.generate import TRUTH_FILE, generate_shard, generate_signal
from sparsemesh.results.output_directory import check_output_directory


def write_shards(options: Settings, directory: Path, suffix: str) -> int:
    """Write the rows that `run` generates from `options`, and return the number of shards."""
    check_output_directory(directory, {}, exclusive=True)
    (directory / TRUTH_FILE).parent.mkdir(parents=True)
    np.save(directory / TRUTH_FILE, generate_signal(options))
    node_count = options.nodes or DEFAULT_NODES
    for node in range(node_count):
        X, y = generate_shard(options, node)
        extra = {"threshold": X[:, -1]} if options.dither else {}
        if suffix == "npz":
            np.savez(directory / f"{node}.npz", X=X[:, : options.features], y=y, **extra)
        else:
            header = ",".join(
                [*(f"x{index + 1}" for index in range(options.features)), *extra, "y"]
            )
            table = np.column_stack([X, y])
            np.savetxt(directory / f"{node}.csv", table, "%.17g", ",", header=header, comments="")
    return node_count
