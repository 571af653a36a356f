"""The `Transport` of one node: its rounds, over its ZeroMQ mesh."""

from itertools import compress
from struct import Struct

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.node.mesh import Mesh
from sparsemesh.protocol.frames import compute_frame_sizes
from sparsemesh.protocol.link_header import ACCEPTS_ITERATE, HAS_ITERATE, has_flag
from sparsemesh.protocol.neighborhood import Neighborhood
from sparsemesh.protocol.transport import (
    ATTACHMENT_MARKER,
    ATTACHMENT_OVERHEAD,
    ArrayFormat,
    Exchange,
    Messages,
    Transit,
)

# A frame's arrival time on the virtual clock. It precedes the body, and is not counted.
_TIMESTAMP = Struct("<d")


class MeshTransport:
    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh

    def exchange_arrays(
        self,
        links: Neighborhood,
        round: int,
        values: Floats,
        array_format: ArrayFormat,
        attachments: Messages,
        headers: Array | None,
        transit: Transit | None,
    ) -> Exchange:
        encoding, is_by_link = array_format
        sizes: Ints | int
        # Once it is done, a node's neighbors may have stopped, and could not wait for a rejoin.
        self._mesh.allow_rejoining(headers is not None and not headers["done_age"].any())
        if is_by_link or transit or attachments or headers is not None:
            bodies = list(map(encoding.pack_row, values)) * (1 if is_by_link else len(links))
            bodies = _join_bodies(bodies, attachments, headers)
            outgoing, slots = dict(enumerate(bodies)), np.arange(len(links))
            messages, sizes = self.send_messages(links, round, outgoing, slots, transit)
            bodies = list(messages.values())
        else:
            sizes = self._mesh.send_body(round, links.neighbor_list, encoding.pack_row(values))
            bodies = self._mesh.receive_bodies(round, links.neighbor_list)
        if headers is None:
            attachments = _remove_attachments(bodies)
            return Exchange(
                encoding.unpack_rows(bodies, values.shape[1:]), attachments, None, sizes
            )
        size, rows = headers.itemsize, np.zeros((len(links), *values.shape[1:]), values.dtype)
        body_sizes = np.array(list(map(len, bodies)))
        their_sizes = compute_frame_sizes(links.neighbors, round, body_sizes)
        their_headers = np.frombuffer(
            b"".join(x[:size] or bytes(size) for x in bodies), headers.dtype
        )
        attachments = _remove_attachments(bodies := [body[size:] for body in bodies])
        is_read = has_flag(headers, ACCEPTS_ITERATE) & has_flag(their_headers, HAS_ITERATE)
        rows[is_read] = encoding.unpack_rows(list(compress(bodies, is_read)), values.shape[1:])
        return Exchange(rows, attachments, their_headers, sizes, body_sizes > 0, their_sizes)

    def send_messages(
        self,
        links: Neighborhood,
        round: int,
        messages: Messages,
        expected_slots: Ints,
        transit: Transit | None,
    ) -> tuple[Messages, Ints]:
        mesh, bodies = self._mesh, list(messages.values())
        body_sizes = np.array(list(map(len, bodies)), dtype=np.int64)
        sizes = compute_frame_sizes(mesh.node, round, body_sizes)
        if transit:
            times = transit.send_frames(np.array(list(messages), dtype=np.int64), sizes).tolist()
            bodies = [
                _TIMESTAMP.pack(time) + body for time, body in zip(times, bodies, strict=True)
            ]
        for slot, body in zip(messages, bodies, strict=True):
            mesh.send_body(round, [links.neighbor_list[slot]], body)
        bodies = mesh.receive_bodies(round, links.neighbors[expected_slots].tolist())
        if transit:
            arrival_times = np.array([_TIMESTAMP.unpack_from(x)[0] if x else 0 for x in bodies])
            transit.receive_frames(expected_slots, arrival_times)
            bodies = [body[_TIMESTAMP.size :] for body in bodies]
        return dict(zip(expected_slots.tolist(), bodies, strict=True)), sizes


def _join_bodies(rows: list[bytes], attachments: Messages, headers: Array | None) -> list[bytes]:
    if headers is not None:
        rows = list(map(bytes.__mul__, rows, has_flag(headers, HAS_ITERATE).tolist()))
    for slot, message in attachments.items():
        length = len(message).to_bytes(ATTACHMENT_OVERHEAD - 1)
        rows[slot] = b"".join((ATTACHMENT_MARKER, length, message, rows[slot]))
    if headers is None:
        return rows
    return [header.tobytes() + row for header, row in zip(headers, rows, strict=True)]


def _remove_attachments(bodies: list[bytes]) -> Messages:
    attachments = {}
    for slot, body in enumerate(bodies):
        if body.startswith(ATTACHMENT_MARKER):
            end = ATTACHMENT_OVERHEAD + int.from_bytes(body[1:ATTACHMENT_OVERHEAD])
            attachments[slot], bodies[slot] = body[ATTACHMENT_OVERHEAD:end], body[end:]
    return attachments
