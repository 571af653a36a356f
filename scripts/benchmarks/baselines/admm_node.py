"""One node's linearized ADMM in numpy, with tuned constants, for the hand-written baselines."""

import json
import sys
from pathlib import Path

import numpy as np


def read_config() -> dict:
    return json.loads(Path(sys.argv[1]).read_text())


class AdmmNode:
    def __init__(self, config: dict, node: int) -> None:
        self._output_path = Path(config["out"], f"{node}.npy")
        with np.load(Path(config["shards"], f"{node}.npz")) as shard:
            X, y = shard["X"], shard["y"]
        self.neighbors = config["neighbors"][node]
        self.gram = X.T @ X / len(y) if X.shape[1] <= 2 * len(y) else None
        self.X, self.linear, self.tau = X, y @ X / len(y), config["tau"]
        self.omega = 1 / (2 * self.tau * len(self.neighbors) + config["rho"])
        self.threshold = config["lam"] * self.omega
        self.beta, self.dual = np.zeros((2, X.shape[1]))

    def update_iterate(self, neighbor_sum: np.ndarray) -> None:
        beta, X = self.beta, self.X
        consensus_term = self.tau * (len(self.neighbors) * beta - neighbor_sum)
        self.dual += consensus_term
        gram_beta = self.gram @ beta if self.gram is not None else (X @ beta / len(X)) @ X
        point = beta - self.omega * (gram_beta - self.linear + self.dual + consensus_term)
        self.beta = point - np.minimum(np.maximum(point, -self.threshold), self.threshold)

    def save_estimate(self) -> None:
        np.save(self._output_path, self.beta)
