"""The buffers of reliable delivery. Each belongs to one view, and is replaced with it."""

from collections import deque
from collections.abc import Iterable

from sparsemesh.protocol.frames import HEARTBEAT_ROUND

# Per sender. It bounds the memory that frames for distant rounds can take.
_MAX_EARLY_FRAMES = 8
# Per neighbor. In lock-step rounds a neighbor is at most two of a link's frames behind.
_MAX_RETAINED_FRAMES = 4


class ReorderBuffer:
    """Sorts received bodies by round, and discards duplicate and late ones."""

    def __init__(self) -> None:
        # The open round, or else the last one, and its bodies by sender.
        self.round = HEARTBEAT_ROUND - 1
        self.bodies: dict[int, bytes] = {}
        self._early_bodies: dict[int, dict[int, bytes]] = {}
        # The senders that the open round needs; None between rounds.
        self.expected_senders: list[int] | None = None

    def open_round(self, round: int, senders: list[int]) -> dict[int, bytes]:
        """Returns the round's bodies by sender. `store_body` adds to that same dict."""
        self.round, self.expected_senders = round, senders
        self.bodies = self._early_bodies.pop(round, {})
        return self.bodies

    def close_round(self) -> None:
        self.expected_senders = None

    def store_body(self, sender: int, round: int, body: bytes) -> bool:
        """Returns False if the body is discarded."""
        if round == self.round and sender not in self.bodies:
            self.bodies[sender] = body
            return True
        early = self._early_bodies
        if round <= self.round or sender in early.get(round, ()):
            return False
        if len(early) > _MAX_EARLY_FRAMES and self._count_early(sender) >= _MAX_EARLY_FRAMES:
            return False
        early.setdefault(round, {})[sender] = body
        return True

    def discard_early_bodies(self, sender: int) -> int:
        """Returns the first round that still needs a body from `sender`."""
        for bodies in self._early_bodies.values():
            bodies.pop(sender, None)
        return self.round + (sender not in self.list_missing_senders())

    def list_missing_senders(self) -> list[int]:
        return [sender for sender in self.expected_senders or () if sender not in self.bodies]

    def _count_early(self, sender: int) -> int:
        return sum(sender in bodies for bodies in self._early_bodies.values())


class RetransmissionBuffer:
    """The most recent frames sent to each neighbor."""

    def __init__(self, neighbors: Iterable[int]) -> None:
        self._frames = {
            neighbor: deque[tuple[int, bytes]](maxlen=_MAX_RETAINED_FRAMES)
            for neighbor in neighbors
        }

    def store_frame(self, targets: list[int], round: int, frame: bytes) -> None:
        frames, entry = self._frames, (round, frame)
        for target in targets:
            frames[target].append(entry)

    def find_frame(self, neighbor: int, round: int) -> bytes | None:
        return dict(self._frames[neighbor]).get(round)

    def get_last_round(self, neighbor: int) -> int | None:
        frames = self._frames[neighbor]
        return frames[-1][0] if frames else None
