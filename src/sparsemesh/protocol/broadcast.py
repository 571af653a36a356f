"""Spreads the root's decisions over unreliable links, and tells each node when it may iterate.

A decision takes effect `delay` rounds after it is made. A node's *lag* is the age of its latest
proof, from any neighbor, that it has every decision. With a lag over `delay` it may have missed
one, so it pauses. All nodes that iterate are thus on the same problem, and none waits for another.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Ints
from sparsemesh.protocol.link_header import IS_SYNCING, Delivery
from sparsemesh.protocol.neighborhood import Neighborhood

UNKNOWN = 2**16 - 1  # as a lag or a count
_MAX_PARENT_WAIT = 2  # rounds


class TimedDecision(NamedTuple):
    effective_round: int
    body: bytes


class LogSuffix(NamedTuple):
    start: int
    decisions: list[TimedDecision]


@dataclass
class BroadcastState:
    log: list[TimedDecision]  # all that any node of the block has had
    applied_count: int
    counts: Ints  # (nodes,) how many of `log` each node has
    lags: Ints  # (nodes,)
    neighbor_counts: Ints  # (links,) as last heard or acknowledged
    is_syncing: Bools  # (nodes,) see `IS_SYNCING`
    syncing_counts: Ints  # (links,) consecutive frames in which the neighbor was


class Broadcast:
    def __init__(self, links: Neighborhood, root: int | None, delay: int) -> None:
        self._links, self._root, self._delay = links, root, delay
        zeros = np.zeros(len(links.nodes), dtype=np.int64)
        # A restarted node gets the log from its parent, or else, a little later, from its children.
        self._max_parent_waits = np.where(
            links.constants.depth[links.owner] == 1, 0, _MAX_PARENT_WAIT
        )
        self.state = BroadcastState(
            [], 0, zeros, zeros + 1, zeros[links.owner], zeros > 0, zeros[links.owner]
        )

    @property
    def is_informed(self) -> Bools:
        """Whether each node has every decision that is in effect."""
        return self.state.counts >= self.state.applied_count

    @property
    def is_current(self) -> Bools:
        """Whether each node also knows that it has."""
        return self.is_informed & (self.state.lags <= self._delay)

    @property
    def can_decide(self) -> bool:
        state = self.state
        is_pending = len(state.log) > state.applied_count
        return self._root is not None and not (state.is_syncing[self._root] or is_pending)

    def announce_decision(self, round: int, body: bytes) -> None:
        self.state.log.append(TimedDecision(round + self._delay, body))
        self.state.counts[self._root] += 1

    def pop_decision(self, round: int) -> TimedDecision | None:
        """Return the next decision if it is in effect in `round`."""
        state = self.state
        for decision in state.log[state.applied_count :][:1]:
            if decision.effective_round <= round:
                state.applied_count += 1
                return decision
        return None

    def start_round(self, is_crashed: Bools) -> None:
        state, links, root = self.state, self._links, self._root
        state.counts[is_crashed], state.lags[is_crashed] = 0, UNKNOWN
        state.neighbor_counts[is_crashed[links.owner]] = UNKNOWN
        state.syncing_counts[is_crashed[links.owner]] = 0
        state.is_syncing |= is_crashed
        if state.is_syncing.any():
            is_covered = (state.neighbor_counts <= state.counts[links.owner]) & (
                state.syncing_counts == 0
            )
            state.is_syncing &= ~links.minimum(is_covered | ~links.constants.is_child)
            state.is_syncing &= links.minimum(~(is_covered & links.constants.is_parent))
        if root is not None and not state.is_syncing[root]:
            # An emulated root recalls a decision that reached no child; a real one makes it again.
            state.counts[root], state.lags[root] = len(state.log), 0

    def create_messages(self) -> dict[int, LogSuffix]:
        state, constants = self.state, self._links.constants
        counts, starts = state.counts[self._links.owner], state.neighbor_counts
        is_waiting = constants.is_parent & (state.syncing_counts > self._max_parent_waits)
        slots = np.flatnonzero((constants.is_child | is_waiting) & (starts < counts)).tolist()
        return {s: LogSuffix(int(starts[s]), state.log[starts[s] : counts[s]]) for s in slots}

    def finish_round(
        self, delivery: Delivery, sent: dict[int, LogSuffix], received: dict[int, LogSuffix]
    ) -> None:
        state, owner = self.state, self._links.owner
        their_counts = delivery.headers["decision_count"]
        state.neighbor_counts[delivery.is_received] = their_counts[delivery.is_received]
        syncing_counts = (state.syncing_counts + 1) * delivery.has_flag(IS_SYNCING)
        state.syncing_counts = np.where(delivery.is_received, syncing_counts, state.syncing_counts)
        for slot, (start, decisions) in sent.items():
            if delivery.is_sent[slot] and state.neighbor_counts[slot] >= start:
                state.neighbor_counts[slot] = start + len(decisions)
        for slot, (start, decisions) in received.items():
            if start <= state.counts[node := owner[slot]]:
                state.counts[node] = max(state.counts[node], start + len(decisions))
                state.log += decisions[len(state.log) - start :]
        is_proof = delivery.is_received & (their_counts <= state.counts[owner])
        lags = np.where(is_proof, delivery.headers["lag"], UNKNOWN)
        lags = np.minimum(state.lags, self._links.minimum(lags))
        state.lags = np.minimum(lags + 1, UNKNOWN)
