"""A malformed control message is dropped and counted, in either direction."""

import contextlib

import pytest
from support import wait_until

from sparsemesh.coordinator.control_server import ControlServer
from sparsemesh.node import control_messages as control
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.control_client import ControlClient
from sparsemesh.node.sockets import create_context
from sparsemesh.protocol.records import encode_record


@pytest.fixture
def server():
    with contextlib.closing(ControlServer(["a"], "tcp://127.0.0.1:*")) as server:
        yield server


@pytest.fixture
def client(server):
    context = create_context(0)
    yield ControlClient(context, NodeConfig("a", server.address, "unused"))
    context.destroy()


def test_the_server_drops_malformed_messages(server, client, caplog):
    client.socket.send(b"\xc1")
    client.socket.send(encode_record(control.Envelope("unknown", 1, control.Loading())))
    client.send_message(control.Failure("message", is_input_error="yes"))
    client.send_message(control.Loading())
    ((node, envelope),) = wait_until(lambda: list(server.receive_messages(0.1)))
    assert (node, envelope.message) == (0, control.Loading())
    assert server.get_upkeep()["dropped"] == 3
    assert "Failure.is_input_error: expected bool, got str" in caplog.text


def test_the_client_drops_malformed_commands(server, client):
    client.send_message(control.Loading())
    wait_until(lambda: list(server.receive_messages(0.1)))
    server.send_command(0, control.Shutdown(failure=1))
    server.send_command(0, control.Directory(1, {2: None}))
    assert wait_until(lambda: client.poll_commands(0.1)) == [control.Directory(1, {2: None})]
    assert client.dropped.count == 1
