"""The ZeroMQ driver of `MeshProtocol`: its sockets, clock and lock."""

import contextlib
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

import zmq

from sparsemesh.config.limits import MAX_MESSAGE_BYTES
from sparsemesh.errors import RunError
from sparsemesh.node.addresses import resolve_address
from sparsemesh.node.control_messages import PeerEndpoint
from sparsemesh.node.security import KeyPair, ZapAuthenticator, get_authenticated_sender
from sparsemesh.node.sockets import bind_socket, connect_socket, is_readable
from sparsemesh.protocol.mesh import (
    Instruction,
    MeshProtocol,
    Reconnect,
    Regroup,
    RejectFrame,
    SendFrame,
)
from sparsemesh.protocol.view import ViewChanged

_MAX_QUEUED_FRAMES = 64
_MAX_FRAME_HEADER_BYTES = 64
_DONTWAIT = int(zmq.DONTWAIT)
_send = zmq.backend.Socket.send  # bypasses the Python wrapper, whose options are not used here


class Mesh:
    """One bound PULL socket, and a PUSH socket for each neighbor.

    `on_tick` is called at each tick, on the thread that receives. Methods that receive or
    tick raise `ViewChanged`.
    """

    def __init__(
        self,
        context: zmq.Context,
        bind_address: str,
        key_pair: KeyPair | None,
        node_id: str,
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._context, self._key_pair, self._on_tick = context, key_pair, on_tick
        self.authenticator = ZapAuthenticator(context, f"node {node_id}") if key_pair else None
        self.inbound = context.socket(zmq.PULL)
        self.inbound.set(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES + _MAX_FRAME_HEADER_BYTES)
        if key_pair:
            key_pair.configure_server(self.inbound)
        # ZeroMQ closes a connection that sends an oversized frame, and reports it only here.
        self._disconnect_monitor = self.inbound.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self.address = bind_socket(self.inbound, bind_address)
        self.wait_seconds = 0.0  # spent in `receive_bodies`
        self._recv = self.inbound.recv
        self.outbound: dict[int, zmq.Socket] = {}  # by neighbor, if it has an address
        # Guards `outbound` and `protocol`, which the heartbeat thread also uses.
        self._lock = threading.Lock()

    def join_run(
        self,
        node: int,
        endpoints: dict[int, PeerEndpoint | None],
        run_id: int,
        heartbeat_timeout: float,
        incarnation: int | None = None,
        is_late: bool = False,
    ) -> None:
        """`endpoints` has a key for each neighbor, and None for one that is not running.

        This process's `incarnation` id is given if nodes can rejoin.
        """
        self.node, self._endpoints = node, dict(endpoints)
        self.protocol = MeshProtocol(node, list(endpoints), run_id, heartbeat_timeout, monotonic())
        self.inbound.set(zmq.RCVTIMEO, int(1000 * self.protocol.detector.tick_interval))
        if incarnation is not None:
            incarnations = {n: each.incarnation_id for n, each in endpoints.items() if each}
            self.protocol.enable_rejoining(incarnations | {node: incarnation}, is_late)
        for neighbor, endpoint in endpoints.items():
            self._connect_neighbor(neighbor)
            if endpoint is None and not (is_late and self.protocol.rejoin):  # it may be restarting
                self.protocol.handle_neighbor_change(neighbor, is_running=False)

    def allow_rejoining(self, is_allowed: bool) -> None:
        if rejoin := self.protocol.rejoin:
            rejoin.is_allowed = is_allowed

    def wait_for_start_round(self, timeout: float) -> int:
        """For a late node. If no neighbor proposes one in time, all nodes regroup."""
        protocol, deadline = self.protocol, monotonic() + timeout
        while protocol.rejoin is None or protocol.rejoin.start_round is None:
            if monotonic() > deadline:
                with self._lock:
                    protocol.handle_neighbor_change(protocol.neighbors[0], is_running=True)
            if is_readable(self.inbound, protocol.detector.tick_interval):
                self.receive_frame()
            else:
                self.run_tick()
        return protocol.rejoin.start_round

    def get_endpoints(self) -> dict[int, PeerEndpoint | None]:
        return dict(self._endpoints)

    def update_endpoints(self, endpoints: dict[int, PeerEndpoint | None]) -> None:
        with self._lock:
            for neighbor, endpoint in endpoints.items():
                if endpoint != self._endpoints[neighbor]:
                    self._endpoints[neighbor] = endpoint
                    self._connect_neighbor(neighbor)
                    incarnation = endpoint.incarnation_id if endpoint else None
                    instructions = self.protocol.handle_new_endpoint(neighbor, incarnation)
                    self._execute_instructions(instructions)

    def send_body(self, round: int, targets: list[int], body: bytes) -> int:
        """Returns the size of the frame in bytes. Never blocks."""
        if len(body) > MAX_MESSAGE_BYTES:
            raise RunError(f"a message exceeds the limit of {MAX_MESSAGE_BYTES:,} bytes")
        with self._lock:
            frame = self.protocol.create_frame(round, targets, body)
            self._send_frame(targets, frame)
        return len(frame)

    def receive_bodies(self, round: int, senders: list[int]) -> list[bytes]:
        """Blocks until each of `senders` has sent its body for `round`, or the view changes.

        The body is empty if the link is down while a neighbor rejoins.
        """
        protocol, is_plain, ordered_bodies = self.protocol, self.authenticator is None, []
        bodies = protocol.received.open_round(round, senders)
        if (start_time := monotonic()) > protocol.detector.next_tick:
            self.run_tick()
        for sender in senders:
            while sender not in bodies:
                if protocol.is_link_down(sender, round):
                    bodies[sender] = b""
                    break
                try:
                    data = self._recv(0, is_plain)  # only an uncopied frame has a User-Id
                except zmq.Again:  # nothing arrived within the tick interval
                    self.run_tick()
                    continue
                key_owner = None if is_plain else get_authenticated_sender(data)
                if not protocol.store_round_frame(data, key_owner):
                    self._handle_frame(data)
            ordered_bodies.append(bodies[sender])
        protocol.received.close_round()
        self.wait_seconds += monotonic() - start_time
        return ordered_bodies

    def receive_frame(self) -> None:
        """Handles one frame between rounds. `inbound` must be readable."""
        self._handle_frame(self._recv(copy=False))

    def run_tick(self) -> None:
        with self._lock:
            self._execute_instructions(self.protocol.handle_timer(monotonic()))
        while is_readable(self._disconnect_monitor):
            self._disconnect_monitor.recv_multipart()
            self.protocol.counts["broken_connections"] += 1
        self._on_tick()
        self.apply_view()

    def apply_view(self) -> None:
        with self._lock:
            self._execute_instructions(self.protocol.apply_view())

    def send_heartbeats(self) -> None:
        """The only method that another thread may call."""
        with self._lock:
            self._execute_instructions(self.protocol.create_heartbeats())

    def _handle_frame(self, data: Any) -> None:
        key_owner = get_authenticated_sender(data) if self.authenticator else None
        with self._lock:
            self._execute_instructions(self.protocol.handle_frame(data, key_owner))
        # A stream of heartbeats or invalid frames must not postpone the timeouts.
        if monotonic() > self.protocol.detector.next_tick:
            self.run_tick()

    def _execute_instructions(self, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            match instruction:
                case SendFrame(neighbor, frame):
                    self._send_frame([neighbor], frame)
                case Reconnect(neighbor):
                    self._connect_neighbor(neighbor)
                case RejectFrame(sender) if self.authenticator:
                    reason = f"a frame from node index {sender} with a different sender field"
                    self.authenticator.refusals.record_event(reason)
                case Regroup():
                    raise ViewChanged

    def _send_frame(self, targets: list[int], frame: bytes) -> None:
        for target in targets:
            try:
                _send(self.outbound[target], frame, _DONTWAIT)
            except (zmq.Again, KeyError):
                continue  # the queue is full or there is no socket; the frame is retransmitted

    def _connect_neighbor(self, neighbor: int) -> None:
        """Replaces the socket. A host name that does not resolve is retried at the next timeout."""
        with contextlib.suppress(KeyError):
            self.outbound.pop(neighbor).close()
        endpoint = self._endpoints[neighbor]
        if endpoint is None or (address := resolve_address(endpoint.address)) is None:
            return
        socket = self.outbound[neighbor] = self._context.socket(zmq.PUSH)
        socket.set(zmq.SNDHWM, _MAX_QUEUED_FRAMES)
        if self._key_pair:
            self._key_pair.configure_client(socket, endpoint.public_key or "")
        connect_socket(socket, address)
