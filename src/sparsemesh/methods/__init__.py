"""The decentralized methods, one to a file: no sockets, no clocks and no graph."""

from sparsemesh.methods.base import Local, Method
from sparsemesh.methods.message_method import Mailbox, MessageMethod
from sparsemesh.protocol.neighborhood import Inbox

__all__ = ["Inbox", "Local", "Mailbox", "MessageMethod", "Method"]
