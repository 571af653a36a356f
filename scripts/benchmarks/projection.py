"""A model of the job at 100,000 nodes, fitted on small runs and checked on the largest."""

import math

import numpy as np
from common import FIRST_SEED, print_table, reduce_count, select_cases

import sparsemesh

JOB_OPTIONS = {"topology": "regular", "degree": 6, "lam": 0.035, "runtime": "inline"}
LINK_OPTIONS = {"latency": "50ms", "jitter": "30ms", "uplink": "10mbit"}
FIT_SIZES, VALIDATION_SIZE, PROJECTED_SIZE = (100, 200, 500, 1000, 2000), 10_000, 100_000
FAULT_OPTIONS = {"loss": 0.01, "churn": "0.001:5"}


def measure_costs(node_count: int) -> list[float]:
    """Rounds, kB per node and network time: on a quiet network, and then with faults."""
    costs = []
    for faults in ({}, FAULT_OPTIONS):
        options = JOB_OPTIONS | LINK_OPTIONS | faults
        result = sparsemesh.run(nodes=node_count, seed=FIRST_SEED, **options)
        assert result.status == "converged" and (faults or result.solved_by == "iterates")
        costs += [result.rounds, result.bytes / node_count / 1e3, result.network_seconds]
    return costs


def main() -> None:
    # The spectral gap of a random regular graph is constant, and its tree depth is O(log nodes).
    sizes, validation_size = select_cases(FIT_SIZES, 2), reduce_count(VALIDATION_SIZE, 400)
    slope, offset = np.polyfit(np.log10(sizes), list(map(measure_costs, sizes)), 1)
    rows = [
        [f"{validation_size:,}, by the model", *(offset + slope * math.log10(validation_size))],
        [f"{validation_size:,}, run inline", *measure_costs(validation_size)],
        [f"**{PROJECTED_SIZE:,}, projected**", *(offset + slope * math.log10(PROJECTED_SIZE))],
    ]
    columns = ["Rounds", "kB sent by each node", "Network time, s"]
    print_table(["Nodes", *columns, *(f"{name}, with faults" for name in columns)], rows)
