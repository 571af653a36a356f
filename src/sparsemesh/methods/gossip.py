"""Randomized gossip (Boyd and others, 2006), with a gradient step (Ram and others, 2009)."""

from zlib import crc32

from sparsemesh.methods.message_method import Mailbox, Message, MessageMethod
from sparsemesh.methods.step_size import DiminishingMethod


class Gossip(MessageMethod, DiminishingMethod):
    """Each node calls over its link of the highest random priority. Mutual callers average."""

    survives_loss = True
    state_names = ("beta", "step_count")

    def send(self) -> dict[int, Message]:
        self.partners = sorted(self.local.links.neighbor_list, key=self._draw_priority)[-1:]
        return {partner: {"beta": self.beta} for partner in self.partners}

    def receive(self, inbox: Mailbox) -> None:
        for partner in inbox.keys() & self.partners:
            self.beta = (self.beta + inbox[partner]["beta"]) / 2
        self.beta = self.take_step(self.beta, self.local.loss.gradient(self.beta))

    def _draw_priority(self, neighbor: int) -> int:
        """Both ends of a link draw the same."""
        key = self.local.seed, self.step_count, sorted([self.local.node, neighbor])
        return crc32(repr(key).encode()) ** 3 % (2**61 - 1)  # a CRC alone is linear
