"""The lasso as a tvopt problem, for tests and benchmarks."""

import numpy as np
from tvopt import costs, distributed_solvers, networks


def build_tvopt_problem(shards, adjacency, lam):
    """`shards` has each node's (X, y); `adjacency` is a dense (nodes, nodes) matrix."""
    mean_row_count = np.mean([len(y) for _, y in shards])
    losses = [
        costs.Quadratic(X.T @ X / mean_row_count, -(X.T @ y)[:, None] / mean_row_count)
        for X, y in shards
    ]
    penalties = [costs.Norm_1(X.shape[1], lam) for X, _ in shards]
    return {
        "f": costs.SeparableCost(losses),
        "g": costs.SeparableCost(penalties),
        "network": networks.Network(adjacency),
    }


def run_tvopt(method, shards, adjacency, lam, step, iterations):
    """The iterates of tvopt's `method` after `iterations`, with shape (nodes, features)."""
    solver = getattr(distributed_solvers, method)
    return solver(build_tvopt_problem(shards, adjacency, lam), step, num_iter=iterations)[:, 0].T
