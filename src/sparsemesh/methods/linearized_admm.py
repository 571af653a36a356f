"""The generalized ADMM of Chen, Zhu and Zhu: equations E.6 and E.8 of their supplement."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Inbox, Local, Method


class LinearizedAdmm(Method):
    sparse_messages = False
    vectorized = True
    state_names = ("beta", "dual")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.tau = np.array(local.options.tau or 1.0)
        rho = 1.01 * local.loss.lipschitz
        inverse = 2 * self.tau * local.links.degree + rho
        # At full shape, because broadcasting would slow each round.
        self.omega = np.ones_like(beta) / np.where(inverse > 0, inverse, 1)
        self.threshold = self.omega * local.lam
        self.dual = np.zeros_like(beta)

    def receive(self, inbox: Inbox) -> None:
        dual_step = self.tau * inbox.disagreement()
        self.dual += dual_step
        # E.8, with ρβ + τΣ(β + βₖ) written as β/ω − τΣ(β − βₖ).
        gradient = self.local.loss.gradient(self.beta) + self.dual + dual_step
        self.beta = self.local.penalty.prox(self.beta - self.omega * gradient, self.threshold)
