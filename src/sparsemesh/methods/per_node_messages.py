"""Runs a `MessageMethod` as one instance for each node, and carries its encoded messages."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from sparsemesh.arrays import Array
from sparsemesh.errors import RunError
from sparsemesh.methods.message_method import Mailbox, Message, MessageMethod
from sparsemesh.methods.per_node import PerNodeMethod, restore_bit_generator
from sparsemesh.protocol.neighborhood import Inbox

_PREFIX = b"\0"  # so that no message is empty, or starts as an attachment does


class PerNodeMessageMethod(PerNodeMethod):
    """`send` returns (links, 1, 1) objects: each link's bytes, or 0 for no message."""

    # Takes a node's index and an array of its message. The emulator of false nodes replaces it.
    tamper: Callable[[int, Any], Any] = staticmethod(lambda index, values: values)

    def send(self) -> Array:
        bodies = np.zeros((len(self.local.links), 1, 1), dtype=object)
        with restore_bit_generator():
            for index in self._iterate_nodes():
                if not self._is_paused[index]:
                    for slot, body in self._encode_messages(index).items():
                        bodies[self._slots[index].start + slot, 0, 0] = body
        return bodies

    def receive(self, inbox: Inbox) -> None:
        bodies: list[Any] = inbox.theirs.ravel().tolist()
        with restore_bit_generator():
            for index in self._iterate_nodes():
                if not self._is_paused[index]:
                    instance = cast(MessageMethod, self._instances[index])
                    links = self._links[index]
                    pairs = zip(links.neighbor_list, bodies[self._slots[index]], strict=True)
                    received = {k: instance.decode(body[1:]) for k, body in pairs if body}
                    instance.receive(Mailbox(links, received))

    def _encode_messages(self, index: int) -> dict[int, bytes]:
        """Return the bodies by the node's own slot."""
        instance, links = cast(MessageMethod, self._instances[index]), self._links[index]
        slots = {k: slot for slot, k in enumerate(links.neighbor_list) if links.is_outgoing[slot]}
        outgoing: Any = instance.send()
        if not isinstance(outgoing, dict | None):
            raise RunError(
                f"MessageMethod.send() is {repr(outgoing)[:40]}; expected a dict or None"
            )
        if outgoing and all(isinstance(key, str) for key in outgoing):
            return dict.fromkeys(slots.values(), self._encode_message(index, outgoing))
        if unknown := [key for key in outgoing or () if key not in slots]:
            raise RunError(f"MessageMethod.send() names {unknown[0]!r}, to which it has no link")
        return {slots[k]: self._encode_message(index, x) for k, x in (outgoing or {}).items()}

    def _encode_message(self, index: int, message: Message) -> bytes:
        message = {name: self.tamper(index, values) for name, values in message.items()}
        data = cast(MessageMethod, self._instances[index]).encode(message)
        if not isinstance(data, bytes):
            raise RunError(f"MessageMethod.encode() is {repr(data)[:40]}; expected bytes")
        return _PREFIX + data
