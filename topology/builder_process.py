"""Builds a `GraphSpec` in the calling process, or in a child that was forked early."""

import contextlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from io import BufferedRWPair
from typing import NoReturn

import msgpack

from sparsemesh.config.graph import GraphOptions
from sparsemesh.errors import InputError, RunError, RunWarning
from sparsemesh.topology.spec import GraphSpec

# The signature of `build_graph_spec`.
GraphBuilder = Callable[[GraphOptions, Sequence[str] | None, int, int], GraphSpec]


def build_in_process(
    options: GraphOptions, ids: Sequence[str] | None, node_count: int, seed: int
) -> GraphSpec:
    from sparsemesh.topology.build import build_graph_spec

    return build_graph_spec(options, ids, node_count, seed)


@contextlib.contextmanager
def fork_graph_builder() -> Iterator[GraphBuilder]:
    """Yield a single-use builder whose child process imports networkx while this one imports numpy.

    Node processes that are forked later then do not inherit networkx.
    """
    if sys.platform != "linux":
        yield build_in_process
        return
    parent_socket, child_socket = socket.socketpair()
    if (pid := os.fork()) == 0:
        parent_socket.close()
        _serve_request(child_socket.makefile("rwb"))
    child_socket.close()

    def build_in_child(
        options: GraphOptions, ids: Sequence[str] | None, node_count: int, seed: int
    ) -> GraphSpec:
        values = {field.name: getattr(options, field.name) for field in fields(GraphOptions)}
        parent_socket.sendall(msgpack.packb([values, ids, node_count, seed]))
        parent_socket.shutdown(socket.SHUT_WR)
        with parent_socket.makefile("rb") as stream:
            if not (payload := stream.read()):
                raise RunError("the process that builds the graph died")
        if isinstance(reply := msgpack.unpackb(payload), str):
            raise InputError(reply)
        spec = GraphSpec(*reply)
        return spec._replace(warnings=[RunWarning(*entry) for entry in spec.warnings])

    try:
        yield build_in_child
    finally:
        parent_socket.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _serve_request(stream: BufferedRWPair) -> NoReturn:
    """Reply with a `GraphSpec` or the message of an `InputError`, then exit."""
    try:
        from sparsemesh.topology.build import build_graph_spec

        if not (request := stream.read()):  # the parent needs no graph
            os._exit(0)
        values, *arguments = msgpack.unpackb(request)
        try:
            stream.write(msgpack.packb(build_graph_spec(GraphOptions(**values), *arguments)))
        except InputError as error:
            stream.write(msgpack.packb(str(error)))
        stream.flush()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
