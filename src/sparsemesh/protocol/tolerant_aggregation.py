"""Network-wide decisions while messages are lost and nodes restart.

A lost frame delays only the subtotal or decision that it carried, and pauses only its own link.
A sum waits for a node that is away, so it always covers every row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Bools, Ints
from sparsemesh.protocol import link_header
from sparsemesh.protocol.aggregation import Aggregator, Masker
from sparsemesh.protocol.broadcast import Broadcast, BroadcastState, LogSuffix
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.link_recovery import LinkRecovery, LinkState, Recoverable, RecoveryState
from sparsemesh.protocol.network import LossyRound, Network
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.spanning_tree import Reduction
from sparsemesh.protocol.transport import ArrayFormat
from sparsemesh.protocol.upload import Subtotal, Upload

# After this many, a link's attachments wait until it carries a frame again.
_MAX_MISSED_FRAMES = 2
# Slack delays every decision, but fewer nodes pause. Tuned at 10%, 30% and 50% loss.
_SLACK_PER_MISS_RATE = 4


class Attachment(NamedTuple):
    log_suffix: LogSuffix | None
    subtotal: Subtotal | None
    link_state: LinkState | None


@dataclass
class TolerantState:
    broadcast: BroadcastState
    recovery: RecoveryState
    has_restarted: Bools  # (links,) and the neighbor has not heard so
    missed_counts: Ints  # (links,) consecutive rounds in which nothing crossed
    crash_rounds: Ints  # (nodes,) the last in which each was down, if any


class TolerantAggregator(Aggregator):
    """Nodes apply a decision at different rounds. Inline, the late ones are masked out instead."""

    is_tolerant = True

    def __init__(
        self, network: Network, log: DecisionLog, masker: Masker | None, miss_rate: float
    ) -> None:
        super().__init__(network, log, masker)
        links = self._links = network.links
        delay = self.tree.height + int(_SLACK_PER_MISS_RATE * miss_rate)
        self._broadcast = Broadcast(links, self.tree.root, delay)
        self._recovery = LinkRecovery(links)
        self._has_restarted = np.zeros(len(links), dtype=bool)
        self._missed_counts = np.zeros(len(links), dtype=np.int64)
        self._subtotals: dict[int, Subtotal] = {}  # received, by slot
        self._is_new_process = False
        self._is_busy, self._is_stale, self._was_late = np.zeros((3, len(links.nodes)), dtype=bool)
        self._late_rounds = 0  # since the last decision took effect; they belong to the next phase
        # For each node, the rounds since the last node that it knows of was done.
        self._done_ages = np.zeros(len(links.nodes), dtype=np.int64)

    def rejoin_job(self) -> None:
        """For a process that replaces one that died. It replays the decisions that it is sent."""
        self._is_new_process, self._late_rounds = True, self.network.round

    def get_state(self) -> TolerantState:
        states = self._broadcast.state, self._recovery.state
        return TolerantState(*states, self._has_restarted, self._missed_counts, self.crash_rounds)

    def set_state(self, state: TolerantState) -> None:
        self._broadcast.state, self._recovery.state = state.broadcast, state.recovery
        self._has_restarted, self.crash_rounds = state.has_restarted, state.crash_rounds
        self._missed_counts = state.missed_counts

    def get_decision_counts(self) -> tuple[int, Ints]:
        return self._broadcast.state.applied_count, self._broadcast.state.counts

    def run_unchecked_step(self) -> None:
        self._start_round()
        self._exchange_frames(self._broadcast.is_informed)

    def wait_for_all_nodes(self, is_final: bool) -> None:
        """Serve the late nodes. All return in one round, twice the tree's height after the last.

        If `is_final`, those extra rounds only stop the emulation, and are not counted.
        """
        self.rider, is_done = None, np.zeros(len(self._links.nodes), dtype=bool)
        extra_rounds = 2 * self.tree.height + 1
        while self._done_ages.min() < extra_rounds:
            is_done |= self._broadcast.is_informed
            self._start_round()
            delivery = self._exchange_frames(is_done, is_final=is_final)
            # This field is read even from a lost frame, or the nodes could not stop together.
            ages = np.minimum(self._done_ages, self._links.minimum(delivery.headers["done_age"]))
            self._done_ages = is_done * (ages + 1)
        self._done_ages[:] = 0
        if is_final:
            self.network.discard_rounds(extra_rounds)

    def _run_reduction(
        self, phase: str, reduction: Reduction[Any], decide: Callable[[Any], bytes]
    ) -> bytes:
        broadcast, network = self._broadcast, self.network
        network.set_phase(self.rider.phase if self.rider else phase, phase)
        upload = Upload(self.tree, reduction, broadcast.state.applied_count)
        while (body := self._pop_decision()) is None:
            upload.clear_nodes(self._start_round())
            upload.take_subtotals(self._subtotals)
            upload.add_contributions(broadcast.is_informed & ~self._is_busy, self.crash_rounds >= 0)
            if upload.is_complete and self._can_decide():
                broadcast.announce_decision(network.round, decide(upload.compute_total()))
            self._exchange_frames(broadcast.is_current, upload)
        return body

    def _poll_root(self, poll: Callable[[], bytes | None], on_idle: Callable[[], None]) -> bytes:
        broadcast, network = self._broadcast, self.network
        while True:
            on_idle()
            if (body := self._pop_decision()) is not None:
                return body
            self._start_round()
            if self._can_decide() and (body := poll()) is not None:
                broadcast.announce_decision(network.round, body)
            self._exchange_frames(broadcast.is_current)

    def _can_decide(self) -> bool:
        return self._broadcast.can_decide and not self._is_busy[self.tree.root]

    def _pop_decision(self) -> bytes | None:
        if (decision := self._broadcast.pop_decision(self.network.round)) is None:
            return None
        late_rounds = self.network.round - decision.effective_round
        self.network.adjust_phase_rounds(self._late_rounds - late_rounds)
        self._late_rounds = late_rounds
        return decision.body

    def _start_round(self) -> Bools:
        """Erase what the nodes that are down knew, and return which those are."""
        is_crashed = self.network.find_crashed_nodes() | self._is_new_process
        broadcast, owner, self._is_new_process = self._broadcast, self._links.owner, False
        broadcast.start_round(is_crashed)
        self._update_busy_nodes()
        if is_crashed.any():
            self.crash_rounds[is_crashed] = self.network.round
            self._has_restarted |= is_crashed[owner]
            self._subtotals = {s: x for s, x in self._subtotals.items() if not is_crashed[owner[s]]}
            self._recovery.clear_nodes(is_crashed)
            if isinstance(self.rider, Recoverable):
                self.rider.clear_nodes(is_crashed)
            if self.tree.root is not None and is_crashed[self.tree.root]:
                self.on_root_crash()
        if isinstance(self.rider, Recoverable):
            self._recovery.restore_links(self.rider, broadcast.is_informed)
        return is_crashed

    def _update_busy_nodes(self) -> None:
        """An unusually late iterate is stale, so the node computes another before it sends."""
        is_busy = self.network.find_busy_nodes() | bool(self.rider and self.rider.poll_step())
        is_late = self._is_busy & ~is_busy
        self._is_stale = is_late & ~self._was_late
        self._is_busy, self._was_late = is_busy, np.where(is_busy, self._was_late, is_late)

    def _exchange_frames(
        self, is_iterating: Bools, upload: Upload | None = None, is_final: bool = False
    ) -> link_header.Delivery:
        network = self.network
        broadcast = self._broadcast
        recovery = self._recovery
        rider = self.rider
        parts: list[dict[int, Any]] = [
            broadcast.create_messages(),
            upload.create_messages(is_iterating) if upload else {},
            recovery.create_messages(rider, is_iterating) if isinstance(rider, Recoverable) else {},
        ]
        is_reachable = self._missed_counts < _MAX_MISSED_FRAMES
        parts = [{slot: x for slot, x in part.items() if is_reachable[slot]} for part in parts]
        network.outbox = {
            slot: encode_record(Attachment(*(part.get(slot) for part in parts)))
            for slot in sorted(set().union(*parts))
        }
        owner, headers = self._links.owner, self._create_headers(is_iterating & bool(rider))
        is_silent = is_iterating[owner] & is_final
        is_silent[list(network.outbox)] = False
        network.lossy_round = LossyRound(headers, ~is_iterating, self._is_busy, is_silent)
        network.adjust_phase_rounds(self._late_rounds)
        self._late_rounds = 0
        if rider:
            rider.run_step()
        else:
            network.exchange_arrays(np.zeros((len(is_iterating), 1, 1)), ArrayFormat(Encoding()))
        attachments: dict[int, Any] = {
            s: decode_record(Attachment, body) for s, body in network.received.items()
        }
        suffixes, subtotals, link_states = (
            {slot: each[index] for slot, each in attachments.items() if each[index]}
            for index in range(len(parts))
        )
        delivery = network.delivery
        self._has_restarted &= ~delivery.is_sent
        self._missed_counts = (self._missed_counts + 1) * ~(delivery.is_sent | delivery.is_received)
        broadcast.finish_round(delivery, parts[0], suffixes)
        recovery.finish_round(delivery, parts[2], link_states)
        self._subtotals |= subtotals
        if upload:
            upload.finish_round(delivery, parts[1])
        return delivery

    def _create_headers(self, is_iterating: Bools) -> Array:
        owner, state = self._links.owner, self._broadcast.state
        headers = np.empty(len(owner), link_header.HEADER_DTYPE)
        is_open, is_free = is_iterating[owner] & ~self._recovery.state.is_unknown, ~self._is_busy
        is_accepting = is_free
        if self.rider and self.rider.receives_while_busy:
            is_accepting, is_free = np.ones_like(is_free), is_free & ~self._is_stale
        headers["flags"] = (
            link_header.HAS_ITERATE * (is_open & is_free[owner])
            + link_header.ACCEPTS_ITERATE * (is_open & is_accepting[owner])
            + link_header.HAS_RESTARTED * self._has_restarted
            + link_header.NEEDS_LINK_STATE * self._recovery.needs_state
            + link_header.IS_SYNCING * state.is_syncing[owner]
        )
        headers["decision_count"], headers["lag"] = state.counts[owner], state.lags[owner]
        headers["done_age"] = self._done_ages[owner]
        return headers
