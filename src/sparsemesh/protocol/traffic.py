"""The counts of rounds, messages and bytes."""

from dataclasses import dataclass

import numpy as np

from sparsemesh.arrays import Ints


@dataclass
class TrafficCounters:
    """What `nodes` sent in one phase over the links numbered `links`."""

    phase: str
    nodes: Ints
    links: Ints
    unicast_messages: Ints  # (links,)
    unicast_bytes: Ints  # (links,)
    rounds: int = 0
    # Frames sent once over every link. Scalars, since an array update would slow each round.
    broadcast_messages: int = 0
    broadcast_bytes: int = 0

    @classmethod
    def create_empty(cls, phase: str, nodes: Ints, links: Ints) -> "TrafficCounters":
        return cls(phase, nodes, links, *np.zeros((2, len(links)), dtype=np.int64))

    @property
    def messages(self) -> Ints:
        return self.unicast_messages + self.broadcast_messages

    @property
    def bytes(self) -> Ints:
        return self.unicast_bytes + self.broadcast_bytes


TrafficLog = list[TrafficCounters]


def count_bytes(traffic: TrafficLog) -> int:
    return sum(int(np.add.reduce(counters.bytes)) for counters in traffic)
