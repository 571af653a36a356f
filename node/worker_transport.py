"""The `Transport` of a worker that runs many nodes. A round is one frame to each other one."""

from typing import Any

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.node.mesh import Mesh
from sparsemesh.protocol.frames import compute_frame_sizes
from sparsemesh.protocol.inline_transport import measure_bodies
from sparsemesh.protocol.messages import decode, encode
from sparsemesh.protocol.neighborhood import Neighborhood
from sparsemesh.protocol.transport import ArrayFormat, Exchange, Messages, Transit


class WorkerTransport:
    """It counts each message as the frame that a node of its own would send."""

    def __init__(self, mesh: Mesh, first_nodes: Ints) -> None:
        """`first_nodes` has each worker's; `mesh` links this worker to all others."""
        self._mesh, self._first_nodes = mesh, first_nodes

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
        slots = np.arange(len(links))
        body_sizes = measure_bodies(links, values, array_format, attachments, headers)
        sizes = compute_frame_sizes(links.nodes[links.owner], round, body_sizes)
        columns = {
            "values": values if array_format.is_by_link else values[links.owner],
            "attachments": np.full(len(links), None),
            "sizes": sizes,
        }
        columns["attachments"][list(attachments)] = np.array([*attachments.values()], object)
        columns |= {} if headers is None else {"headers": headers}
        theirs = self._exchange_columns(links, round, slots, slots, columns, transit)
        received = {
            slot: x for slot, x in enumerate(theirs["attachments"].tolist()) if x is not None
        }
        return Exchange(
            theirs["values"], received, theirs.get("headers"), sizes, True, theirs["sizes"]
        )

    def send_messages(
        self,
        links: Neighborhood,
        round: int,
        messages: Messages,
        expected_slots: Ints,
        transit: Transit | None,
    ) -> tuple[Messages, Ints]:
        slots, body_sizes = (
            np.array(list(x), int) for x in (messages, map(len, messages.values()))
        )
        sizes = compute_frame_sizes(links.nodes[links.owner[slots]], round, body_sizes)
        columns = {"bodies": np.array([*messages.values()], object), "sizes": sizes}
        theirs = self._exchange_columns(links, round, slots, expected_slots, columns, transit)
        return dict(zip(expected_slots.tolist(), theirs["bodies"].tolist(), strict=True)), sizes

    def _exchange_columns(
        self,
        links: Neighborhood,
        round: int,
        slots: Ints,
        expected_slots: Ints,
        columns: dict[str, Array],
        transit: Transit | None,
    ) -> dict[str, Array]:
        """`columns` have a row for each of `slots`; the result has one for each expected slot."""
        if transit:
            columns["times"] = transit.send_frames(slots, columns["sizes"])
        outgoing = self._group_by_worker(links, slots, is_outgoing=True)
        incoming = self._group_by_worker(links, expected_slots, is_outgoing=False)
        theirs = {
            name: np.empty((len(expected_slots), *column.shape[1:]), column.dtype)
            for name, column in columns.items()
        }
        for worker, rows in outgoing.items():
            if worker != self._mesh.node:
                body = encode([_pack_column(column[rows]) for column in columns.values()])
                self._mesh.send_body(round, [worker], body)
        if (own_rows := incoming.pop(self._mesh.node, None)) is not None:
            for name, column in columns.items():
                theirs[name][own_rows] = column[outgoing[self._mesh.node]]
        bodies = self._mesh.receive_bodies(round, list(incoming))
        for rows, body in zip(incoming.values(), bodies, strict=True):
            for column, packed in zip(theirs.values(), decode(body), strict=True):
                column[rows] = _unpack_column(packed, column.dtype).reshape(-1, *column.shape[1:])
        if transit:
            transit.receive_frames(expected_slots, theirs["times"])
        return theirs

    def _group_by_worker(
        self, links: Neighborhood, slots: Ints, is_outgoing: bool
    ) -> dict[int, Ints]:
        """Return indices into `slots`, ordered by sender and receiver at both ends."""
        ends = links.neighbors[slots], links.nodes[links.owner[slots]]
        order = np.lexsort(ends if is_outgoing else ends[::-1])
        workers = np.searchsorted(self._first_nodes, ends[0][order], "right") - 1
        return {worker: order[workers == worker] for worker in np.unique(workers).tolist()}


def _pack_column(column: Array) -> Any:
    return column.ravel().tolist() if column.dtype == object else column.tobytes()


def _unpack_column(packed: Any, dtype: np.dtype) -> Array:
    return np.array(packed, object) if dtype.hasobject else np.frombuffer(packed, dtype)
