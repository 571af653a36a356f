"""A node's connection to the coordinator."""

import contextlib
import os
import threading
import time
from collections import Counter
from typing import TypeVar

import zmq

from sparsemesh.config.limits import MAX_MESSAGE_BYTES
from sparsemesh.errors import RunError
from sparsemesh.node.addresses import replace_wildcard_host, resolve_address
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.control_messages import (
    Command,
    Directory,
    Envelope,
    Failure,
    NodeMessage,
    PlanReply,
    Shutdown,
    Start,
)
from sparsemesh.node.rate_limited_log import RateLimitedLog
from sparsemesh.node.sockets import connect_socket, is_readable
from sparsemesh.protocol.records import decode_record, encode_record

Reply = TypeVar("Reply")

# In seconds.
_REQUEST_RETRY_INTERVAL, _RESOLVE_RETRY_INTERVAL, _FAILURE_LINGER = 2.0, 0.5, 2.0


class ShutdownRequested(Exception):
    """The coordinator ended the run. `failure` is None if the run succeeded."""

    def __init__(self, failure: str | None) -> None:
        self.failure = failure


class CoordinatorTimeoutError(RunError):
    """Not reported, as it would end the run of a coordinator that has just restarted."""


class ControlClient:
    """`send_message` may be called from any thread."""

    def __init__(self, context: zmq.Context, config: NodeConfig) -> None:
        self._config, self._lock = config, threading.Lock()
        self.incarnation_id = int.from_bytes(os.urandom(6))
        self.job_id: str | None = None
        self.sent_counts = Counter[type]()  # by message class
        self.dropped = RateLimitedLog(f"node {config.id} dropped")
        self.socket = context.socket(zmq.DEALER)
        self.socket.set(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
        if config.key_pair:
            config.key_pair.configure_client(self.socket, config.coordinator_key or "")
        self._last_receive_time = time.monotonic()
        while (address := resolve_address(config.coordinator_address)) is None:
            self._check_timeout()
            time.sleep(_RESOLVE_RETRY_INTERVAL)
        self.address = address
        connect_socket(self.socket, address)

    def send_message(self, message: NodeMessage) -> None:
        """Drops the message if the queue is full; requests and reports are retried."""
        data = encode_record(Envelope(self._config.id, self.incarnation_id, message, self.job_id))
        if len(data) > MAX_MESSAGE_BYTES:
            raise RunError(f"its report exceeds {MAX_MESSAGE_BYTES:,} bytes; run without --trace")
        with self._lock, contextlib.suppress(zmq.Again):
            self.socket.send(data, zmq.DONTWAIT)
            self.sent_counts[type(message)] += 1

    def send_request(self, request: NodeMessage, reply_type: type[Reply]) -> Reply | PlanReply:
        """Retries until the reply arrives, because a broken connection loses messages.

        Returns early with the plan of any job other than `job_id`.
        """
        while True:
            self.send_message(request)
            retry_time = time.monotonic() + _REQUEST_RETRY_INTERVAL
            while (timeout := retry_time - time.monotonic()) > 0:
                for command in self.poll_commands(timeout):
                    if isinstance(command, PlanReply) and command.job_id == self.job_id:
                        continue
                    if isinstance(command, (reply_type, PlanReply)):
                        return command

    def send_failure(self, failure: Failure) -> None:
        """Blocks briefly, because exiting at once would discard the queued message."""
        self.send_message(failure)
        with self._lock:
            deadline = time.monotonic() + _FAILURE_LINGER
            while is_readable(self.socket, deadline - time.monotonic()):
                self.socket.recv()

    def poll_commands(self, timeout: float = 0) -> list[Command]:
        """Waits up to `timeout` seconds for the first command. Raises `ShutdownRequested`."""
        frames: list[bytes] = []
        with self._lock:
            while is_readable(self.socket, 0 if frames else timeout):
                frames.append(self.socket.recv())
        commands: list[Command] = []
        for frame in frames:
            try:
                commands.append(decode_record(Command, frame))
            except ValueError as error:
                self.dropped.record_event("a malformed command", error)
        for command in commands:
            self._last_receive_time = time.monotonic()
            if isinstance(command, Shutdown):
                raise ShutdownRequested(command.failure)
            directory = command.directory if isinstance(command, Start) else command
            if isinstance(directory, Directory):
                self._replace_wildcard_hosts(directory)
        self._check_timeout()
        return commands

    def _replace_wildcard_hosts(self, directory: Directory) -> None:
        for neighbor, endpoint in directory.endpoints.items():
            if endpoint:
                address = replace_wildcard_host(endpoint.address, self.address)
                directory.endpoints[neighbor] = endpoint._replace(address=address)

    def _check_timeout(self) -> None:
        config, idle_seconds = self._config, time.monotonic() - self._last_receive_time
        # A local launcher is monitored through `parent_pipe` instead.
        if config.plan is None and idle_seconds > config.join_timeout:
            raise CoordinatorTimeoutError(
                f"node {config.id} received no message from the coordinator at "
                f"{config.coordinator_address} within {config.join_timeout:g} s; "
                "check the address, the id and the keys"
            )
