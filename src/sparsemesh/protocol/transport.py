"""The interface to whatever moves a round's messages: ZeroMQ, or array indexing inline."""

from typing import NamedTuple, Protocol

from sparsemesh.arrays import Array, Bools, Floats, Ints
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.neighborhood import Neighborhood

# Encoded messages by slot. Received ones are keyed by the receiver's own link to the sender.
Messages = dict[int, bytes]

# An attached message precedes the array as this marker, a 4-byte length, and the message.
ATTACHMENT_MARKER, ATTACHMENT_OVERHEAD = b"\xff", 5


class ArrayFormat(NamedTuple):
    encoding: Encoding
    is_by_link: bool = False  # whether there is a row for each link, not for each node


class Exchange(NamedTuple):
    """What a block got in one round."""

    values: Floats | None  # see `Inbox.received`
    attachments: Messages
    headers: Array | None  # by slot
    sizes: Ints | int  # of the frames that it sent; an int if one frame went over every link
    is_up: Bools | bool = True  # by slot; a real link is down while a neighbor rejoins
    their_sizes: Ints | None = None  # with `headers`, of the frames that it received


class Transit(Protocol):
    """One step on the virtual clock. The transport carries arrival times to the receivers."""

    def send_frames(self, slots: Ints, sizes: Ints) -> Floats:
        """Return the arrival times of frames of `sizes` bytes."""

    def receive_frames(self, slots: Ints, arrival_times: Floats) -> None: ...


class Transport(Protocol):
    def exchange_arrays(
        self,
        links: Neighborhood,
        round: int,
        values: Floats,
        array_format: ArrayFormat,
        attachments: Messages,
        headers: Array | None,
        transit: Transit | None,
    ) -> Exchange:
        """Send a row of `values` over every link, and receive one from each.

        With `headers`, a row is sent only under `HAS_ITERATE`, and read under `ACCEPTS_ITERATE`.
        """

    def send_messages(
        self,
        links: Neighborhood,
        round: int,
        messages: Messages,
        expected_slots: Ints,
        transit: Transit | None,
    ) -> tuple[Messages, Ints]:
        """Send `messages` and receive one over each expected slot. Also returns the frame sizes."""
