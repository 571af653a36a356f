"""The paper's subGD: a diminishing subgradient step, then mixing with the neighbors."""

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Inbox, Local, Method
from sparsemesh.methods.step_size import choose_step_size


class Subgradient(Method):
    is_scale_invariant = True
    uses_metropolis_range = True
    default_init = "local"
    vectorized = True
    state_names = ("beta", "step_count")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.step_count = 0
        self.initial_step = local.options.step or choose_step_size(local, 1.9)

    def send(self) -> Floats:
        local = self.local
        self.step_count += 1
        subgradient = local.lam * local.penalty.compute_subgradient(self.beta)
        subgradient += local.loss.gradient(self.beta)
        self.descended = self.beta - self.initial_step / self.step_count**0.51 * subgradient
        return self.descended

    def receive(self, inbox: Inbox) -> None:
        self.beta = self.descended - inbox.disagreement(inbox.links.metropolis)
