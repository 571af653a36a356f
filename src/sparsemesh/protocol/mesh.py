"""Reliable delivery between one node and its neighbors, as a state machine with no I/O.

An idle link carries heartbeats, each with the sender's view and the last round that it sent.
Links preserve order, so a heartbeat that names a round whose frame has not arrived proves that
frame lost, and the receiver requests it again.
"""

from collections import Counter
from typing import Any, NamedTuple, TypeAlias

from sparsemesh.protocol.buffers import ReorderBuffer, RetransmissionBuffer
from sparsemesh.protocol.failure_detector import FailureDetector
from sparsemesh.protocol.frames import HEARTBEAT_ROUND, get_claimed_sender, pack_frame, unpack_frame
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.rejoin import Proposal, RejoinProtocol
from sparsemesh.protocol.view import Link, View


class Heartbeat(NamedTuple):
    link_counters: dict[Link, int]
    view_id: int
    last_sent_round: int | None
    requested_round: int | None  # asks the receiver to retransmit its frame of this round
    proposal: Proposal | None = None


class SendFrame(NamedTuple):
    neighbor: int
    frame: bytes


class Reconnect(NamedTuple):
    """The neighbor timed out, and its connection may be half-open."""

    neighbor: int


class RejectFrame(NamedTuple):
    """The frame's sender field differs from the node that owns the connection's key."""

    authenticated_sender: int


class Regroup(NamedTuple):
    """The view changed, and all buffered frames were discarded. Always the last instruction."""

    view_id: int


Instruction: TypeAlias = SendFrame | Reconnect | RejectFrame | Regroup


class MeshProtocol:
    """Not thread-safe. `node` and `neighbors` are node indices; times are in seconds."""

    def __init__(
        self, node: int, neighbors: list[int], run_id: int, heartbeat_timeout: float, now: float
    ) -> None:
        self.node, self.neighbors, self._run_id = node, neighbors, run_id
        self.view = View(run_id)
        self.detector = FailureDetector(neighbors, heartbeat_timeout, now)
        # Neighbors whose links went down by a timeout, and have not come back up.
        self.timed_out_neighbors = set[int]()
        # Keys of `Result.upkeep`: dropped frames, and heartbeats as pings.
        self.counts = Counter[str]()
        # By neighbor: retransmissions, requests for them, and the frames of abandoned rounds.
        self.repair_messages = dict.fromkeys(neighbors, 0)
        self.repair_bytes = dict.fromkeys(neighbors, 0)
        self._is_running = dict.fromkeys(neighbors, True)
        self._recent_targets = set[int]()  # since the last `create_heartbeats`
        self.rejoin: RejoinProtocol | None = None  # until the view first changes
        self._salts: dict[int, int] = {}
        self._reset_buffers()

    def enable_rejoining(self, incarnations: dict[int, int], is_late: bool) -> None:
        """`incarnations` has this node's and its neighbors'."""
        self._salts = dict(incarnations)
        self.rejoin = RejoinProtocol(incarnations.pop(self.node), incarnations, is_late)

    def is_link_down(self, neighbor: int, round: int) -> bool:
        """Whether `round` goes ahead without a neighbor that is rejoining."""
        return self.rejoin is not None and self.rejoin.is_down(neighbor, round)

    def create_frame(self, round: int, targets: list[int], body: bytes) -> bytes:
        """Returns the frame that the caller must send to each of `targets`."""
        frame = pack_frame(self.view_id + self._salts.get(self.node, 0), self.node, round, body)
        self._sent.store_frame(targets, round, frame)
        self._recent_targets.update(targets)
        return frame

    def create_heartbeats(self) -> list[Instruction]:
        """A heartbeat for each neighbor that was sent nothing since the previous call."""
        idle_neighbors = [each for each in self.neighbors if each not in self._recent_targets]
        heartbeats = list(map(self._create_heartbeat, idle_neighbors))
        self._recent_targets.clear()
        for heartbeat in heartbeats:
            self.counts.update(ping_messages=1, ping_bytes=len(heartbeat.frame))
        return [*heartbeats]

    def store_round_frame(self, data: Any, authenticated_sender: int | None = None) -> bool:
        """The fast path of `handle_frame`, which must be called if this returns False.

        It shares no mutable state with `create_heartbeats`, so it needs no lock.
        """
        if frame := unpack_frame(data, self.view_id, self._run_id, self._salts):
            sender, round, body = frame
            if (
                round >= 0
                and sender in self._is_running
                and (authenticated_sender is None or authenticated_sender == sender)
                and self.received.store_body(sender, round, body)
            ):
                self.detector.active_neighbors.add(sender)
                return True
        return False

    def handle_frame(self, data: Any, authenticated_sender: int | None = None) -> list[Instruction]:
        """`data` is any received buffer. The body of a round's frame goes into `received`."""
        if self.store_round_frame(data, authenticated_sender):
            return []
        claimed_sender = get_claimed_sender(data)
        if authenticated_sender is not None and claimed_sender not in (authenticated_sender, None):
            return [RejectFrame(authenticated_sender)]
        match unpack_frame(data, self.view_id, self._run_id):
            case sender, round, body if round == HEARTBEAT_ROUND and sender in self._is_running:
                return self._handle_heartbeat(sender, body)
        self.counts["dropped"] += 1
        return []

    def handle_timer(self, now: float) -> list[Instruction]:
        """Call once `detector.next_tick` has passed, and then call `apply_view`."""
        instructions: list[Instruction] = []
        for neighbor in self.detector.detect_timeouts(now):
            if not self.view.is_down((self.node, neighbor)):
                self.view.mark_link((self.node, neighbor), down=True)
                self.timed_out_neighbors.add(neighbor)
            instructions.append(Reconnect(neighbor))
        return instructions + self._request_lost_frames()

    def handle_neighbor_change(self, neighbor: int, is_running: bool) -> None:
        """The neighbor's process started or exited after this node joined, or never started."""
        self._is_running[neighbor] = is_running
        self.detector.reset_timer(neighbor)
        if is_running:
            self._mark_link_up(neighbor)
        else:
            self.view.mark_link((self.node, neighbor), down=True)

    def handle_new_endpoint(self, neighbor: int, incarnation: int | None) -> list[Instruction]:
        """As `handle_neighbor_change`, but if the job allows it, waits for a rejoin instead."""
        if incarnation is not None and self._salts:
            self._salts[neighbor] = incarnation
        if not (self.rejoin and self.rejoin.is_allowed):
            self.handle_neighbor_change(neighbor, incarnation is not None)
            return []
        self.detector.reset_timer(neighbor)
        if incarnation is None:
            return []
        self.rejoin.incarnations[neighbor] = incarnation
        self.rejoin.handle_new_process(neighbor, self.received.discard_early_bodies(neighbor))
        return [self._count_repair(self._create_heartbeat(neighbor))]

    def apply_view(self) -> list[Instruction]:
        """If the view changed, abandons the open round and sends the view to every neighbor."""
        if self.view.id == self.view_id:
            return []
        if self.received.expected_senders is not None:
            for neighbor in self.neighbors:
                if frame := self._sent.find_frame(neighbor, self.received.round):
                    self._count_repair(SendFrame(neighbor, frame))
        self.rejoin = None
        self._reset_buffers()
        heartbeats = map(self._create_heartbeat, self.neighbors)
        return [*map(self._count_repair, heartbeats), Regroup(self.view_id)]

    def _reset_buffers(self) -> None:
        # The view of the buffered frames. It lags `view.id` until `apply_view`.
        self.view_id = self.view.id
        self.received, self._sent = ReorderBuffer(), RetransmissionBuffer(self.neighbors)
        # By neighbor, from its last heartbeat; removed when a retransmission is requested.
        self._last_sent_rounds: dict[int, int] = {}

    def _mark_link_up(self, neighbor: int) -> None:
        self.view.mark_link((self.node, neighbor), down=False)
        self.timed_out_neighbors.discard(neighbor)

    def _create_heartbeat(self, neighbor: int, requested_round: int | None = None) -> SendFrame:
        last_sent_round = self._sent.get_last_round(neighbor)
        proposal = self.rejoin.create_proposal(neighbor) if self.rejoin else None
        heartbeat = Heartbeat(
            self.view.counters, self.view_id, last_sent_round, requested_round, proposal
        )
        self._recent_targets.add(neighbor)
        body = encode_record(heartbeat)
        return SendFrame(neighbor, pack_frame(self._run_id, self.node, HEARTBEAT_ROUND, body))

    def _handle_heartbeat(self, sender: int, body: bytes) -> list[Instruction]:
        try:
            heartbeat = decode_record(Heartbeat, body)
        except ValueError:
            self.counts["dropped"] += 1
            return []
        self.detector.active_neighbors.add(sender)
        self.view.merge_counters(heartbeat.link_counters)
        if self._is_running[sender] and self.view.is_down((self.node, sender)):
            self._mark_link_up(sender)
        instructions = self.apply_view()
        if instructions or heartbeat.view_id != self.view_id:
            return instructions
        proposal = heartbeat.proposal
        if proposal and self.rejoin and self.rejoin.handle_proposal(sender, proposal):
            heartbeats = map(self._create_heartbeat, self.neighbors)
            instructions += map(self._count_repair, heartbeats)
        if heartbeat.last_sent_round is not None:
            self._last_sent_rounds[sender] = heartbeat.last_sent_round
        round = heartbeat.requested_round
        if round is not None and (frame := self._sent.find_frame(sender, round)):
            self._recent_targets.add(sender)
            instructions.append(self._count_repair(SendFrame(sender, frame)))
        return instructions + self._request_lost_frames()

    def _request_lost_frames(self) -> list[Instruction]:
        round, requests = self.received.round, list[Instruction]()
        for sender in self.received.list_missing_senders():
            if self._last_sent_rounds.get(sender, HEARTBEAT_ROUND) >= round:
                del self._last_sent_rounds[sender]
                requests.append(self._count_repair(self._create_heartbeat(sender, round)))
        return requests

    def _count_repair(self, instruction: SendFrame) -> SendFrame:
        self.repair_messages[instruction.neighbor] += 1
        self.repair_bytes[instruction.neighbor] += len(instruction.frame)
        return instruction
