"""A cluster whose links all pass through TCP relays, which record, delay, stall or cut them."""

import contextlib
import queue
import socket
import threading
import time

from support import start_cli

import sparsemesh

# In bytes: ZMTP's greeting, and the greeting plus the READY command of a PUSH socket.
_GREETING_SIZE, _HANDSHAKE_SIZE = 64, 64 + 28
_MAX_STALL_SECONDS = 120


class Relay:
    """Forwards connections to one node. `streams` has the bytes received on each connection.

    `delay` is in seconds. A connection is cut after `cut_after` bytes. After `stall_after`
    bytes on any connection, nothing is forwarded until `resumed` is set.
    """

    def __init__(self, target_port, delay=0.0, cut_after=None, stall_after=None):
        self._listening_socket = socket.create_server(("127.0.0.1", 0))
        self.port, self.streams = self._listening_socket.getsockname()[1], []
        self._target, self._delay = ("127.0.0.1", target_port), delay
        self._cut_after, self._stall_after = cut_after, stall_after
        self.resumed = threading.Event()
        self.first_receive_time = self.last_delivery_time = None
        _start_thread(self._accept_connections)

    def close(self):
        self.resumed.set()
        self._listening_socket.shutdown(socket.SHUT_RDWR)
        self._listening_socket.close()

    def _accept_connections(self):
        while True:
            client, _ = self._listening_socket.accept()
            node = socket.create_connection(self._target, timeout=120)
            for connection in (client, node):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.streams.append(bytearray())
            _start_thread(self._read_stream, client, node, self.streams[-1])
            _start_thread(_copy_stream, node, client)

    def _read_stream(self, client, node, stream):
        in_flight = queue.SimpleQueue()
        _start_thread(self._deliver_chunks, in_flight, node)
        with client:
            while data := client.recv(1 << 16):
                is_handshake = len(stream) < _HANDSHAKE_SIZE
                stream += data
                if self._cut_after and len(stream) > self._cut_after:
                    break
                if not (is_handshake or self.first_receive_time):
                    self.first_receive_time = time.monotonic()
                in_flight.put((time.monotonic() + self._delay * (not is_handshake), data))
            client.shutdown(socket.SHUT_RDWR)
        in_flight.put(None)

    def _deliver_chunks(self, in_flight, node):
        with node:
            for delivery_time, data in iter(in_flight.get, None):
                time.sleep(max(delivery_time - time.monotonic(), 0))
                if self._stall_after and max(map(len, self.streams)) > self._stall_after:
                    self.resumed.wait(_MAX_STALL_SECONDS)
                node.sendall(data)
                self.last_delivery_time = time.monotonic()


def parse_message_sizes(stream):
    """The sizes of the messages in a ZMTP 3 stream, without its greeting, commands and framing."""
    offset, sizes = _GREETING_SIZE, []
    while offset < len(stream):
        is_long, is_command = stream[offset] & 2, stream[offset] & 4
        body_offset = offset + (9 if is_long else 2)
        offset = body_offset + (size := int.from_bytes(stream[offset + 1 : body_offset]))
        sizes += [] if is_command else [size]
    return sizes


@contextlib.contextmanager
def start_relayed_cluster(options, output_directory, relay_options):
    """`relay_options` has the `Relay` arguments of each node. Yields (coordinator, relays)."""
    coordinator_port, *ports = find_free_ports(len(relay_options) + 1)
    address = f"127.0.0.1:{coordinator_port}"
    with contextlib.ExitStack() as stack:
        relays = [
            stack.enter_context(contextlib.closing(Relay(port, **arguments)))
            for port, arguments in zip(ports, relay_options, strict=True)
        ]
        job = ("--bind", address, "--nodes", len(ports), "--out", output_directory, *options)
        coordinator = stack.enter_context(start_cli("coordinator", "--insecure", *job))
        for node, (port, relay) in enumerate(zip(ports, relays, strict=True)):
            addresses = ("--bind", f"127.0.0.1:{port}", "--advertise", f"127.0.0.1:{relay.port}")
            arguments = ("--insecure", "--id", node, "--coordinator", address, *addresses)
            stack.enter_context(start_cli("node", *arguments))
        yield coordinator, relays


def run_through_relays(node_count, options, output_directory, **relay_options):
    """Returns the result and each node's relay."""
    cluster = start_relayed_cluster(options, output_directory, [relay_options] * node_count)
    with cluster as (coordinator, relays):
        _, stderr = coordinator.communicate(timeout=120)
        assert coordinator.returncode == 0, stderr
    return sparsemesh.load(output_directory), relays


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(server).getsockname()[1] for server in servers]


def _copy_stream(source, sink):
    while data := source.recv(1 << 16):
        sink.sendall(data)


def _start_thread(function, *arguments):
    def run_until_closed():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=run_until_closed, daemon=True).start()
