"""Proximal exact diffusion (Alghunaim, Ryu, Yuan and Sayed, 2021): adapt, correct, combine."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Inbox, Local, Method
from sparsemesh.methods.step_size import choose_step_size


class ExactDiffusion(Method):
    is_scale_invariant = True
    uses_metropolis_range = True
    vectorized = True
    state_names = ("beta", "adapted", "combined")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.step = local.options.step or choose_step_size(local, 1.9)
        self.adapted, self.combined = np.zeros((2, *beta.shape))

    def send(self) -> Floats:
        previous = self.adapted
        self.adapted = self.beta - self.step * self.local.loss.gradient(self.beta)
        self.corrected = self.combined + self.adapted - previous
        return self.corrected

    def receive(self, inbox: Inbox) -> None:
        self.combined = self.corrected - inbox.disagreement(inbox.links.metropolis) / 2
        self.beta = self.local.prox(self.combined, self.step)
