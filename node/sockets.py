"""Creates ZeroMQ contexts, and binds, connects and polls sockets."""

import math

import zmq

from sparsemesh.node.addresses import is_ipv6_address


def create_context(max_neighbors: int) -> zmq.Context:
    context = zmq.Context()
    context.linger = 0
    # Doubled, because ZeroMQ frees a closed socket's slot asynchronously.
    context.set(zmq.MAX_SOCKETS, 2 * max_neighbors + 64)
    return context


def bind_socket(socket: zmq.Socket, address: str) -> str:
    """Returns the bound address, with the port that the system chose if `address` has port 0."""
    # Not set for IPv4, where ZeroMQ would bind and report an IPv4-mapped IPv6 address.
    socket.set(zmq.IPV6, is_ipv6_address(address))
    socket.bind(address)
    return socket.get_string(zmq.LAST_ENDPOINT)


def connect_socket(socket: zmq.Socket, address: str) -> None:
    socket.set(zmq.IPV6, is_ipv6_address(address))
    socket.connect(address)


def is_readable(socket: zmq.Socket, timeout: float = 0) -> bool:
    """Waits up to `timeout` seconds. Unlike `socket.poll`, it constructs no Poller."""
    return bool(zmq.zmq_poll([(socket, zmq.POLLIN)], math.ceil(1000 * max(timeout, 0))))
