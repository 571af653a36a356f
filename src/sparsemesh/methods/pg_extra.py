"""PG-EXTRA (Shi, Ling, Wu and Yin, 2015), in its primal-dual form."""

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Inbox, Local, Method
from sparsemesh.methods.step_size import choose_step_size


class PgExtra(Method):
    is_scale_invariant = True
    uses_metropolis_range = True
    vectorized = True
    state_names = ("beta", "dual")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        stability_limit = 2 - local.links.constants.metropolis_range[1]
        self.step = local.options.step or choose_step_size(local, 0.95 * stability_limit)
        self.dual = np.zeros_like(beta)

    def receive(self, inbox: Inbox) -> None:
        mixing = inbox.disagreement(inbox.links.metropolis)
        point = self.beta - mixing - self.dual - self.step * self.local.loss.gradient(self.beta)
        self.dual += mixing / 2
        self.beta = self.local.prox(point, self.step)
