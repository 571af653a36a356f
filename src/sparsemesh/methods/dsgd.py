"""Stochastic decentralized gradient descent (Lian and others, 2017), with a proximal step."""

from sparsemesh.methods.base import Inbox
from sparsemesh.methods.step_size import DiminishingMethod


class Dsgd(DiminishingMethod):
    """Parameter: `batch`, the rows in each gradient."""

    survives_loss = True
    state_names = ("beta", "step_count")

    def receive(self, inbox: Inbox) -> None:
        batch_size = self.local.options.get_parameter("batch", 32)
        gradient = self.local.loss.sample_gradient(self.beta, batch_size, self.local.rng)
        self.beta = self.take_step(self.beta - inbox.disagreement(inbox.links.metropolis), gradient)
