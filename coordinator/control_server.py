"""The coordinator's socket: it authenticates, validates and counts control messages."""

import socket
from collections import Counter
from collections.abc import Iterator, Sequence

import zmq

from sparsemesh.config.limits import MAX_MESSAGE_BYTES
from sparsemesh.errors import InputError
from sparsemesh.node.control_messages import Command, Envelope, Shutdown
from sparsemesh.node.rate_limited_log import RateLimitedLog
from sparsemesh.node.security import KeyPair, ZapAuthenticator, get_authenticated_sender
from sparsemesh.node.sockets import bind_socket
from sparsemesh.protocol.records import decode_record, encode_record

_MAX_BATCH_SIZE = 1000
_SHUTDOWN_LINGER_MS = 2000


class ControlServer:
    def __init__(
        self,
        node_ids: Sequence[str],
        address: str,
        key_pair: KeyPair | None = None,
        public_keys: Sequence[str] = (),
        listening_socket: socket.socket | None = None,
    ) -> None:
        """`public_keys` is by node index. `listening_socket` is already bound to `address`."""
        self._node_ids, self.public_keys = node_ids, public_keys
        self._node_indices = {node_id: index for index, node_id in enumerate(node_ids)}
        self._traffic, self._dropped = Counter[str](), RateLimitedLog("the coordinator dropped")
        self._routing_ids: dict[int, bytes] = {}
        self._context = zmq.Context()
        self._context.linger = 0
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.set(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
        self._socket.set(zmq.BACKLOG, socket.SOMAXCONN)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._authenticator = None
        if key_pair:
            key_pair.configure_server(self._socket)
            self._authenticator = ZapAuthenticator(self._context, "the coordinator")
            self._authenticator.authorized_keys = {key: i for i, key in enumerate(public_keys)}
            self._poller.register(self._authenticator.socket, zmq.POLLIN)
        if listening_socket:
            self._socket.set(zmq.USE_FD, listening_socket.detach())
        try:
            self.address = bind_socket(self._socket, address)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"the coordinator cannot bind {address}: {error}") from error

    def receive_messages(self, timeout: float) -> Iterator[tuple[int, Envelope]]:
        """Yields (node index, envelope). Waits up to `timeout` seconds, for the first only."""
        for index in range(_MAX_BATCH_SIZE):
            readable = dict(self._poller.poll(0 if index else int(1000 * timeout)))
            if not readable:
                return
            if self._authenticator and self._authenticator.socket in readable:
                self._authenticator.handle_request()
            if self._socket in readable and (received := self._receive_message()):
                yield received

    def send_command(self, node: int, command: Command) -> None:
        """Does nothing if `node` has not yet sent a message."""
        if node in self._routing_ids:
            data = encode_record(command, Command)
            self._traffic.update(coordinator_messages=1, coordinator_bytes=len(data))
            self._socket.send_multipart([self._routing_ids[node], data], zmq.DONTWAIT)

    def remove_route(self, node: int) -> None:
        """No command, not even `Shutdown`, is sent to `node` until its next message."""
        del self._routing_ids[node]

    def get_upkeep(self) -> Counter[str]:
        """The coordinator's contribution to `Result.upkeep`."""
        refused = self._authenticator.refusals.count if self._authenticator else 0
        return self._traffic + Counter(dropped=self._dropped.count, refused=refused)

    def shut_down_nodes(self, failure: str | None) -> None:
        """Sends `Shutdown` to every node, and closes the socket once it is flushed."""
        for node in self._routing_ids:
            self.send_command(node, Shutdown(failure))
        self._socket.close(linger=_SHUTDOWN_LINGER_MS)
        self.close()

    def close(self) -> None:
        self._context.destroy()

    def _receive_message(self) -> tuple[int, Envelope] | None:
        routing_id, frame, *_ = self._socket.recv_multipart(copy=False)
        self._traffic.update(coordinator_messages=1, coordinator_bytes=len(frame))
        try:
            envelope = decode_record(Envelope, frame.bytes)
        except ValueError as error:
            self._dropped.record_event("a malformed message", error)
            return None
        if (node := self._node_indices.get(envelope.node_id)) is None:
            self._dropped.record_event("a message from a node id that is not in this run")
            return None
        if self._authenticator and (sender := get_authenticated_sender(frame)) != node:
            reason = f"node {self._node_ids[sender]} claiming to be node {envelope.node_id}"
            self._authenticator.refusals.record_event(reason)
            return None
        self._routing_ids[node] = routing_id.bytes
        return node, envelope
