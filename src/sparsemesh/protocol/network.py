"""Synchronous rounds between neighbors, each one counted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats, Ints
from sparsemesh.protocol.link_header import ACCEPTS_ITERATE, HAS_ITERATE, Delivery, has_flag
from sparsemesh.protocol.neighborhood import Inbox, Neighborhood
from sparsemesh.protocol.traffic import TrafficCounters, TrafficLog
from sparsemesh.protocol.transport import (
    ATTACHMENT_OVERHEAD,
    ArrayFormat,
    Exchange,
    Messages,
    Transit,
    Transport,
)


class RoundLimitReached(Exception):
    """The budget is spent, or the topology is about to change."""


class TreeHop(NamedTuple):
    """The tree links between the nodes at `depth` and their parents, in one direction."""

    depth: int
    is_upward: bool


@dataclass(slots=True)
class Step:
    """How one exchange goes on emulated links. Arrays are by slot; None means no loss."""

    round_count: int = 1
    transmissions: Ints | None = None
    is_sent: Bools | None = None  # whether the outgoing message was delivered
    is_received: Bools | None = None
    transit: Transit | None = None

    def get_transmissions(self) -> Ints | int:
        return 1 if self.transmissions is None else self.transmissions

    def get_outcomes(self, link_count: int) -> tuple[Bools, Bools]:
        if self.is_sent is None or self.is_received is None:
            return (np.ones(link_count, dtype=bool),) * 2
        return self.is_sent, self.is_received


class LossyRound(NamedTuple):
    """An exchange in which nothing is retransmitted."""

    headers: Array  # (links,)
    is_paused: Bools  # (nodes,)
    is_busy: Bools  # (nodes,) still computing their last step
    is_silent: Bools  # (links,) these only keep the emulation in step, and are not counted


class PacketEmulator(Protocol):
    def drop_packets(
        self, round: int, is_delivered: Bools, sizes: Ints, attachment_sizes: Mapping[int, int]
    ) -> tuple[Bools, dict[int, int]]: ...


class LinkEmulator(Protocol):
    packet_losses: tuple[PacketEmulator, ...]  # outgoing and incoming, or none

    def find_busy_nodes(self, round: int) -> Bools:
        """Call once in each round. The other nodes start a step."""

    def plan_step(
        self, hop: TreeHop | None, round: int, deadline: int, is_silent: Bools | None
    ) -> Step:
        """Lost messages are resent in each round before `deadline`. No `hop` means all links."""

    def find_crashed_nodes(self, round: int) -> Bools: ...


_LOSSLESS_STEP = Step()


class Network:
    """All nodes of a component call `exchange_arrays` and `send_messages` in the same order."""

    def __init__(
        self,
        transport: Transport,
        links: Neighborhood,
        traffic: TrafficLog,
        start_round: int,
        round_limit: int,
        emulator: LinkEmulator | None = None,
    ) -> None:
        self.links, self.traffic, self.emulator = links, traffic, emulator
        self.start_round, self.round, self.round_limit = start_round, start_round, round_limit
        self._transport = transport
        self.mtu: int | None = None
        self.is_directed = False
        self.is_false: Bools | None = None  # (nodes,) see `--false-nodes`
        self.is_free_running = False  # whether a step is computed beside the rounds
        # These two apply to the next `exchange_arrays` only.
        self.outbox: Messages = {}
        self.lossy_round: LossyRound | None = None
        self.received: Messages = {}
        self.delivery: Delivery  # of the last lossy round
        # Called with the length in rounds of the next step. It returns the round at which to call
        # it again, unless the phase changes first.
        self.on_step: Callable[[int], int] = lambda round_count: round_limit
        self._counters_by_phase: dict[str, TrafficCounters] = {}
        self.set_phase("setup")

    def set_phase(self, phase: str, attachment_phase: str | None = None) -> None:
        """Count what follows under `phase`, and the bytes of `outbox` under `attachment_phase`."""
        self.phase, self._counters = phase, self._get_counters(phase)
        self._attachment_counters = self._get_counters(attachment_phase or phase)
        self._next_notification = self.round

    def exchange_arrays(self, values: Floats, array_format: ArrayFormat) -> Inbox:
        """Send each row of `values` to the neighbors, with `outbox` attached."""
        attachments, lossy = self.outbox, self.lossy_round
        step, self.outbox, self.lossy_round = self._start_step(None, lossy), {}, None
        headers = lossy.headers if lossy else None
        exchange = self._transport.exchange_arrays(
            self.links, self.round, values, array_format, attachments, headers, step.transit
        )
        # A copy, so that a method which updates in place cannot change what it has sent.
        inbox = Inbox(self.links, values.copy(), exchange.values)
        self.received = exchange.attachments
        if lossy:
            self._finish_lossy_round(
                lossy, step, exchange, _measure_attachments(attachments), inbox
            )
            return inbox
        if values.dtype == object:  # an empty frame only keeps the nodes in step
            is_sent = values.ravel().astype(bool)
            is_sent[list(attachments)] = True
            step = replace(step, transmissions=is_sent * step.get_transmissions())
        if attachments:
            self._count_attachments(_measure_attachments(attachments), step.transmissions)
        self._finish_step(step, slice(None), exchange.sizes)
        if self.is_directed and (routes := self.links.constants.routes):
            inbox.keep_messages(routes.is_incoming)
        return inbox

    def send_messages(self, hop: TreeHop, messages: Messages, expected_slots: Ints) -> Messages:
        """Run one round in which only the links of `hop` carry messages."""
        step, slots = self._start_step(hop), np.array(list(messages), dtype=np.int64)
        received: Messages = {}
        sizes = slots
        if messages or expected_slots.size:
            received, sizes = self._transport.send_messages(
                self.links, self.round, messages, expected_slots, step.transit
            )
        self._finish_step(step, slots, sizes)
        return received

    def find_crashed_nodes(self) -> Bools:
        if self.emulator:
            return self.emulator.find_crashed_nodes(self.round)
        return np.zeros(len(self.links.nodes), dtype=bool)

    def find_busy_nodes(self) -> Bools:
        if self.emulator:
            return self.emulator.find_busy_nodes(self.round)
        return np.zeros(len(self.links.nodes), dtype=bool)

    def adjust_phase_rounds(self, count: int) -> None:
        self._counters.rounds += count

    def discard_rounds(self, count: int) -> None:
        """Stop counting the last `count` rounds. No round may follow before they have passed."""
        self.adjust_phase_rounds(-count)
        self.round -= count

    def skip_remaining_rounds(self) -> None:
        self.set_phase("idle")
        self._counters.rounds += self.round_limit - self.round
        self.round = self.round_limit

    def _get_counters(self, phase: str) -> TrafficCounters:
        if phase not in self._counters_by_phase:
            counters = TrafficCounters.create_empty(phase, self.links.nodes, self.links.ids)
            self._counters_by_phase[phase] = counters
            self.traffic.append(counters)
        return self._counters_by_phase[phase]

    def _start_step(self, hop: TreeHop | None, lossy: LossyRound | None = None) -> Step:
        round, step = self.round, _LOSSLESS_STEP
        if round >= self.round_limit:
            raise RoundLimitReached
        if self.emulator:
            deadline, is_silent = (round, lossy.is_silent) if lossy else (self.round_limit, None)
            step = self.emulator.plan_step(hop, round, deadline, is_silent)
        if round >= self._next_notification:
            self._next_notification = self.on_step(step.round_count)
        return step

    def _count_attachments(self, sizes: dict[int, int], transmissions: Ints | None) -> None:
        """Move the attachments' bytes to their own phase."""
        slots = list(sizes)
        moved = np.array(list(sizes.values()), int) * (
            1 if transmissions is None else transmissions[slots]
        )
        self._counters.unicast_bytes[slots] -= moved
        self._attachment_counters.unicast_bytes[slots] += moved

    def _finish_lossy_round(
        self,
        lossy: LossyRound,
        step: Step,
        exchange: Exchange,
        attached: dict[int, int],
        inbox: Inbox,
    ) -> None:
        their_headers, sizes = exchange.headers, np.array(exchange.sizes)
        assert their_headers is not None and exchange.their_sizes is not None
        is_sent, is_received = (exchange.is_up & x for x in step.get_outcomes(len(self.links)))
        if self.emulator and (packet_losses := self.emulator.packet_losses):
            theirs = exchange.their_sizes, _measure_attachments(exchange.attachments)
            is_received, _ = packet_losses[1].drop_packets(self.round, is_received, *theirs)
            is_sent, resent = packet_losses[0].drop_packets(self.round, is_sent, sizes, attached)
            sizes[list(resent)] -= np.array([attached[x] - resent[x] for x in resent], int)
            attached = resent
        # A paused node may not know the current phase, so its frames count as repair.
        sent = ~lossy.is_silent * step.get_transmissions()
        paused, repair = sent * lossy.is_paused[self.links.owner], self._get_counters("repair")
        repair.unicast_messages += paused * self._count_packets(sizes)
        repair.unicast_bytes += paused * sizes
        self._count_attachments(attached, sent - paused)
        self._finish_step(Step(transmissions=sent - paused), slice(None), sizes)
        self.delivery = Delivery(their_headers, is_sent, is_received)
        self.received = {slot: body for slot, body in self.received.items() if is_received[slot]}
        is_read = has_flag(lossy.headers, ACCEPTS_ITERATE) & has_flag(their_headers, HAS_ITERATE)
        inbox.keep_messages(is_read & is_received)
        is_read = has_flag(their_headers, ACCEPTS_ITERATE) & has_flag(lossy.headers, HAS_ITERATE)
        inbox.delivered = is_read & is_sent

    def _count_packets(self, sizes: Any) -> Any:
        return -(-sizes // self.mtu) if self.mtu else 1

    def _finish_step(self, step: Step, slots: Ints | slice, sizes: Ints | int) -> None:
        counters = self._counters
        if step.transmissions is None and isinstance(sizes, int):
            counters.broadcast_messages += self._count_packets(sizes)
            counters.broadcast_bytes += sizes
        else:
            transmissions = 1 if step.transmissions is None else step.transmissions[slots]
            counters.unicast_messages[slots] += transmissions * self._count_packets(sizes)
            counters.unicast_bytes[slots] += transmissions * sizes
        counters.rounds += step.round_count
        self.round += step.round_count
        if step.is_received is not None:
            raise RoundLimitReached  # retransmission went on until the limit


def _measure_attachments(attachments: Messages) -> dict[int, int]:
    return {slot: len(body) + ATTACHMENT_OVERHEAD for slot, body in attachments.items()}
