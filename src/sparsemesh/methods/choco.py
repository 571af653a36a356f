"""CHOCO-SGD (Koloskova, Stich and Jaggi, 2019) with top-k compression, and a proximal step."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Inbox, Local
from sparsemesh.methods.step_size import DiminishingMethod


class Choco(DiminishingMethod):
    """`public` is the estimate as the neighbors know it. Parameters: `k` and `gamma`."""

    vectorized = True
    state_names = ("beta", "step_count", "public", "disagreement")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.k = local.options.get_parameter("k", max(beta.shape[-1] // 10, 1))
        self.gamma = local.options.get_parameter("gamma", 0.3)
        self.public, self.disagreement = np.zeros((2, *beta.shape))

    def send(self) -> Floats:
        self.beta = self.take_step(self.beta, self.local.loss.gradient(self.beta))
        change = self.beta - self.public
        ranks = np.argsort(np.argsort(-abs(change), stable=True), stable=True)
        return np.where(ranks < self.k, change, 0)

    def receive(self, inbox: Inbox) -> None:
        self.public += inbox.own
        self.disagreement += inbox.disagreement(inbox.links.metropolis)
        self.beta = self.beta - self.gamma * self.disagreement
