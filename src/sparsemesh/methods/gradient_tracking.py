"""Proximal gradient tracking: NEXT (Di Lorenzo and Scutari, 2016), with a constant step."""

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Local
from sparsemesh.methods.message_method import Mailbox, Message, MessageMethod
from sparsemesh.methods.step_size import choose_tracking_step


class GradientTracking(MessageMethod):
    """`tracker` estimates the mean of all nodes' gradients."""

    uses_metropolis_range = True
    state_names = ("beta", "gradient", "tracker")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.step = local.options.step or choose_tracking_step(local)
        self.tracker = self.gradient = local.loss.gradient(beta)
        self.beta = local.prox(beta - self.step * self.tracker, self.step)

    def send(self) -> Message:
        return {"beta": self.beta, "tracker": self.tracker}

    def receive(self, inbox: Mailbox) -> None:
        point, previous = inbox.mix("beta", self.beta), self.gradient
        self.gradient = self.local.loss.gradient(point)
        self.tracker = inbox.mix("tracker", self.tracker) + self.gradient - previous
        self.beta = self.local.prox(point - self.step * self.tracker, self.step)
