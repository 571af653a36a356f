"""Gives a restarted node the state of its links back.

Both ends of a link hold the same state, so the neighbor sends its copy. If both ends have lost it,
one estimates it from its other links, and the other accepts that estimate and sends it back.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from sparsemesh.arrays import Array, Bools, Ints
from sparsemesh.protocol.link_header import NEEDS_LINK_STATE, Delivery
from sparsemesh.protocol.neighborhood import Neighborhood

# An estimate is accurate only for a node's last unknown link. After this many rounds, as in a cycle
# of unknown links, any estimate is sent.
_MAX_WAIT_ROUNDS = 12


class LinkState(NamedTuple):
    iteration_index: int
    is_estimate: bool
    arrays: list[Array]


@runtime_checkable
class Recoverable(Protocol):
    index: int  # among the job's iterations

    def clear_nodes(self, is_crashed: Bools) -> None: ...

    def get_link_state(self, slot: int) -> list[Array]:
        """Return it as the other end holds it."""

    def restore_links(self, states: dict[int, LinkState], is_unknown: Bools) -> None:
        """Take `states` by slot, and estimate their owners' links that are still unknown."""


@dataclass
class RecoveryState:
    is_unknown: Bools  # (links,)
    is_requested: Bools  # (links,) by the neighbor
    wait_counts: Ints  # (nodes,) rounds spent iterating with an unknown link
    received: dict[int, LinkState]  # by slot, until the owner has every decision


class LinkRecovery:
    def __init__(self, links: Neighborhood) -> None:
        self._links, wait_counts = links, np.zeros(len(links.nodes), dtype=np.int64)
        is_unknown, is_requested = np.zeros((2, len(links)), dtype=bool)
        self.state = RecoveryState(is_unknown, is_requested, wait_counts, {})

    @property
    def needs_state(self) -> Bools:
        needs_state = self.state.is_unknown.copy()
        needs_state[list(self.state.received)] = False
        return needs_state

    def clear_nodes(self, is_crashed: Bools) -> None:
        state, is_lost = self.state, is_crashed[self._links.owner]
        state.is_unknown |= is_lost
        state.is_requested &= ~is_lost
        state.wait_counts[is_crashed] = 0
        state.received = {slot: each for slot, each in state.received.items() if not is_lost[slot]}

    def restore_links(self, rider: Recoverable, is_informed: Bools) -> None:
        state, owner = self.state, self._links.owner
        slots = [slot for slot in sorted(state.received) if is_informed[owner[slot]]]
        states = {slot: state.received.pop(slot) for slot in slots}
        if states := {s: x for s, x in states.items() if x.iteration_index == rider.index}:
            state.is_unknown[list(states)] = False
            rider.restore_links(states, state.is_unknown)

    def create_messages(self, rider: Recoverable, is_iterating: Bools) -> dict[int, LinkState]:
        state, links = self.state, self._links
        unknown_counts = np.bincount(links.owner[state.is_unknown], minlength=len(links.nodes))
        state.wait_counts += is_iterating & (unknown_counts > 0)
        can_estimate = (unknown_counts == 1) & (links.degree.ravel() > 1)
        can_estimate |= state.wait_counts > _MAX_WAIT_ROUNDS
        is_due = state.is_requested & is_iterating[links.owner]
        is_due &= ~state.is_unknown | can_estimate[links.owner]
        return {
            slot: LinkState(rider.index, bool(state.is_unknown[slot]), rider.get_link_state(slot))
            for slot in np.flatnonzero(is_due).tolist()
        }

    def finish_round(
        self, delivery: Delivery, sent: dict[int, LinkState], received: dict[int, LinkState]
    ) -> None:
        state, links = self.state, self._links
        state.is_requested &= ~delivery.is_received
        state.is_requested |= delivery.has_flag(NEEDS_LINK_STATE)
        for slot in sent:
            state.is_requested[slot] &= ~delivery.is_sent[slot]
        for slot, link_state in received.items():
            # Of two estimates that cross, only the lower node accepts the other's.
            is_crossed = link_state.is_estimate and slot in sent
            is_lower = links.nodes[links.owner[slot]] < links.neighbors[slot]
            if state.is_unknown[slot] and (is_lower or not is_crossed):
                state.received[slot] = link_state
