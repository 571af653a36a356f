"""The ZeroMQ driver over real sockets: lost, oversized and early frames, and exact counts."""

import contextlib
import socket
import threading

import numpy as np
import pytest
import zmq
from relay import parse_message_sizes, run_through_relays
from support import wait_until

import sparsemesh
from sparsemesh.coordinator.local import raise_file_limit
from sparsemesh.node import addresses, mesh
from sparsemesh.node.control_messages import PeerEndpoint
from sparsemesh.node.sockets import create_context
from sparsemesh.protocol.view import ViewChanged
from sparsemesh.topology.graph import Graph

PAIR = Graph.from_edges(2, np.array([[0, 1]]))
RUN_ID = 12345


@pytest.fixture
def context():
    context = zmq.Context()
    context.linger = 0
    yield context
    context.destroy()


def create_mesh(context, node, address="tcp://127.0.0.1:*"):
    return mesh.Mesh(context, address, None, str(node))


def join_pair(local, node, neighbor_address, heartbeat_timeout=60):
    endpoints = {1 - node: PeerEndpoint(neighbor_address, 1, None)}
    local.join_run(node, endpoints, RUN_ID, heartbeat_timeout)
    return local


@contextlib.contextmanager
def serve_in_background(local):
    """Sends heartbeats and handles frames, as a waiting node does."""
    stop = threading.Event()

    def serve_until_stopped():
        while not stop.wait(0.01):
            local.send_heartbeats()
            while local.inbound.poll(0):
                local.receive_frame()

    thread = threading.Thread(target=serve_until_stopped)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_traffic_counts_equal_those_of_a_relay():
    options = ("--features", 40, "--patience", 600)
    result, relays = run_through_relays(5, options, "out")
    for node, relay in enumerate(relays):
        observed = sorted(
            (len(stream), sum(stream)) for stream in map(parse_message_sizes, relay.streams)
        )
        counted = zip(*(result.links[key] for key in ("target", "messages", "bytes")), strict=True)
        assert observed == sorted(tuple(counts) for target, *counts in counted if target == node)
    assert result.bytes == sum(
        sum(parse_message_sizes(stream)) for relay in relays for stream in relay.streams
    )


def test_cut_connections_do_not_change_the_result():
    options = {"method": "linearized-admm", "features": 30, "lam": 0.05, "patience": 3}
    arguments = [argument for name, value in options.items() for argument in (f"--{name}", value)]
    result, relays = run_through_relays(3, arguments, "out", cut_after=12_000)
    fault_free = sparsemesh.run(nodes=3, runtime="inline", **options)
    assert sum(len(relay.streams) for relay in relays) > 2 * len(result.edges)
    assert result.phases["repair"]["messages"] > 0
    assert result.phases["solve"] == fault_free.phases["solve"]
    assert np.array_equal(result.coef, fault_free.coef)


def test_an_oversized_frame_costs_only_a_retransmission(context, monkeypatch):
    monkeypatch.setattr(mesh, "MAX_MESSAGE_BYTES", 1000)
    receiver, sender = create_mesh(context, 0), create_mesh(context, 1)
    join_pair(receiver, 0, sender.address)
    join_pair(sender, 1, receiver.address)
    sender.outbound[0].send(bytes(5000))
    sender.send_body(0, [0], b"valid")
    with serve_in_background(sender):
        assert receiver.receive_bodies(0, [1]) == [b"valid"]
    wait_until(lambda: receiver.run_tick() or receiver.protocol.counts["broken_connections"])


def test_a_frame_sent_before_its_receiver_binds_arrives(context, tmp_path_factory):
    address = f"ipc://{tmp_path_factory.mktemp('s')}/late"
    sender = join_pair(create_mesh(context, 1), 1, address)
    sender.send_body(0, [0], b"early")
    receiver = join_pair(create_mesh(context, 0, address), 0, sender.address)
    assert receiver.receive_bodies(0, [1]) == [b"early"]


def test_an_absent_neighbor_blocks_neither_sending_nor_receiving_nor_closing(
    context, tmp_path_factory
):
    unbound_address = f"ipc://{tmp_path_factory.mktemp('s')}/unbound"
    local = join_pair(create_mesh(context, 0), 0, unbound_address, heartbeat_timeout=0.5)
    for round in range(3000):
        local.send_body(round, [1], b"body")
    with pytest.raises(ViewChanged):
        local.receive_bodies(0, [1])
    assert local.protocol.view.list_down_links() == [(0, 1)]


def test_a_blocked_name_lookup_times_out(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(addresses, "_RESOLVE_TIMEOUT", 0.05)
    records = socket.getaddrinfo("127.0.0.1", None)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: release.wait(30) and records)
    assert addresses.resolve_address("tcp://stuck.invalid:1") is None
    release.set()
    assert addresses.resolve_address("tcp://stuck.invalid:1") == "tcp://127.0.0.1:1"


def test_a_caller_that_already_uses_zeromq(context):
    caller_socket = context.socket(zmq.PULL)
    caller_socket.bind("inproc://callers-own")
    assert sparsemesh.run(nodes=3, lam=0.1).status == "converged"


def test_a_hub_with_more_sockets_than_zeromq_allows_by_default():
    raise_file_limit()
    context = create_context(max_neighbors=1100)
    try:
        assert len([context.socket(zmq.PUSH) for _ in range(1100)]) == 1100
    finally:
        context.destroy()
