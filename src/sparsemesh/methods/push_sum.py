"""SONATA (Scutari and Sun, 2019): proximal gradient tracking by push-sum, for one-way links."""

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Local
from sparsemesh.methods.message_method import Mailbox, Message, MessageMethod
from sparsemesh.methods.step_size import choose_tracking_step


class PushSum(MessageMethod):
    """A node shares its mass equally with its out-neighbors. `weight` corrects the imbalance."""

    supports_directed = True
    uses_metropolis_range = True
    state_names = ("beta", "gradient", "tracker", "weight")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.step, self.weight = local.options.step or choose_tracking_step(local), 1.0
        self.tracker = self.gradient = local.loss.gradient(beta)
        self.beta = local.prox(beta - self.step * self.tracker, self.step)

    def send(self) -> Message:
        share = self.weight / (1 + len(self.local.links.out_neighbors))
        self.kept = {"beta": share * self.beta, "tracker": share * self.tracker, "weight": share}
        return self.kept

    def receive(self, inbox: Mailbox) -> None:
        beta, tracker, self.weight = (own + inbox.sum(name) for name, own in self.kept.items())
        point, previous = beta / self.weight, self.gradient
        self.gradient = self.local.loss.gradient(point)
        self.tracker = (tracker + self.gradient - previous) / self.weight
        self.beta = self.local.prox(point - self.step * self.tracker, self.step)
