"""The interface of a method whose messages are named arrays, in its own encoding if it likes."""

from abc import abstractmethod
from typing import Any, TypeAlias

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Method
from sparsemesh.protocol import messages
from sparsemesh.protocol.neighborhood import Neighborhood

Message: TypeAlias = dict[str, Any]


class Mailbox(dict[int, Message]):
    """The messages that arrived in one round, by the neighbor's number."""

    def __init__(self, links: Neighborhood, received: dict[int, Message]) -> None:
        super().__init__(received)
        self._links = links

    def sum(self, name: str) -> Any:
        return sum(message[name] for message in self.values())

    def mix(self, name: str, own: Floats) -> Floats:
        """Return the Metropolis average of `own` and the neighbors' `name`."""
        weights = zip(
            self._links.neighbor_list, self._links.constants.metropolis_weights, strict=True
        )
        return own + sum(weight * (self[k][name] - own) for k, weight in weights if k in self)


class MessageMethod(Method):
    """Each node has its own instance. A message is billed at the size that `encode` gives it."""

    def send(self) -> Message | dict[int, Message] | None:
        """Return a message for every neighbor, messages by neighbor, or None for no message."""
        return {"beta": self.beta}

    @abstractmethod
    def receive(self, inbox: Mailbox) -> None: ...

    def encode(self, message: Message) -> bytes:
        return messages.encode(message)

    def decode(self, data: bytes) -> Message:
        return messages.decode(data)
