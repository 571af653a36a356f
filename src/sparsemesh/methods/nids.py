"""NIDS (Li, Shi and Yan, 2019), whose largest stable step does not depend on the graph."""

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Inbox, Local, Method
from sparsemesh.methods.step_size import choose_step_size


class Nids(Method):
    is_scale_invariant = True
    uses_metropolis_range = True
    vectorized = True
    state_names = ("beta", "point", "descended")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.step = local.options.step or choose_step_size(local, 1.9)
        self.descended = self.point = self._take_gradient_step()
        self.beta = local.prox(self.point, self.step)

    def send(self) -> Floats:
        previous, self.descended = self.descended, self._take_gradient_step()
        self.change = self.descended - previous
        return self.beta + self.change

    def receive(self, inbox: Inbox) -> None:
        self.point = self.point + self.change - inbox.disagreement(inbox.links.metropolis) / 2
        self.beta = self.local.prox(self.point, self.step)

    def _take_gradient_step(self) -> Floats:
        return self.beta - self.step * self.local.loss.gradient(self.beta)
