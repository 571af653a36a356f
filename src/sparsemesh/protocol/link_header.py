"""What precedes every frame's body when nodes go on without lost messages."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Bools

HEADER_DTYPE = np.dtype(
    [("flags", "u1"), ("decision_count", "<u2"), ("lag", "<u2"), ("done_age", "<u2")]
)
HAS_ITERATE = 1
HAS_RESTARTED = 2  # since the last frame that this neighbor acknowledged
NEEDS_LINK_STATE = 4
IS_SYNCING = 8  # it has restarted, and a node below it may hold a decision that it lacks
ACCEPTS_ITERATE = 16  # otherwise the sender ignores the neighbor's


class Delivery(NamedTuple):
    """The outcome of one round, by slot."""

    headers: Array  # the neighbors'; valid only where `is_received`
    is_sent: Bools  # as the link's acknowledgement shows
    is_received: Bools

    def has_flag(self, flag: int) -> Bools:
        return self.is_received & has_flag(self.headers, flag)


def has_flag(headers: Array, flag: int) -> Bools:
    return headers["flags"] & flag > 0
