"""The transport of a block that holds both ends of every link."""

import sys

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.protocol.discovery import discover_constants
from sparsemesh.protocol.frames import compute_frame_sizes
from sparsemesh.protocol.link_header import HAS_ITERATE, has_flag
from sparsemesh.protocol.neighborhood import LinkTable, Neighborhood
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.transport import (
    ATTACHMENT_OVERHEAD,
    ArrayFormat,
    Exchange,
    Messages,
    Transit,
)


def measure_bodies(
    links: Neighborhood,
    values: Floats,
    array_format: ArrayFormat,
    attachments: Messages,
    headers: Array | None,
) -> Ints:
    """Return the size of each link's frame body, without building it."""
    sizes = array_format.encoding.measure_sizes(values)
    sizes = sizes if array_format.is_by_link else sizes[links.owner]
    if headers is not None:
        sizes = headers.itemsize + sizes * has_flag(headers, HAS_ITERATE)
    for slot, attachment in attachments.items():
        sizes[slot] += ATTACHMENT_OVERHEAD + len(attachment)
    return sizes


class InlineTransport:
    """It computes each frame's size without building the frame."""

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
        body_sizes = measure_bodies(links, values, array_format, attachments, headers)
        headers = None if headers is None else headers[links.reverse]
        received = None
        if array_format.is_by_link or not len(links):
            received = values.take(links.reverse, axis=0)
        sizes = self._send_frames(links, round, slice(None), body_sizes, transit)
        their_sizes = None if headers is None else sizes[links.reverse]
        attachments = self._deliver_messages(links, attachments)
        return Exchange(received, attachments, headers, sizes, True, their_sizes)

    def send_messages(
        self,
        links: Neighborhood,
        round: int,
        messages: Messages,
        expected_slots: Ints,
        transit: Transit | None,
    ) -> tuple[Messages, Ints]:
        slots, body_sizes = np.array([(slot, len(body)) for slot, body in messages.items()]).T
        sizes = self._send_frames(links, round, slots, body_sizes, transit)
        return self._deliver_messages(links, messages), sizes

    def _send_frames(
        self,
        links: Neighborhood,
        round: int,
        slots: Ints | slice,
        body_sizes: Ints,
        transit: Transit | None,
    ) -> Ints:
        sizes = compute_frame_sizes(links.nodes[links.owner[slots]], round, body_sizes)
        if transit:
            slots = np.arange(len(links))[slots]
            transit.receive_frames(links.reverse[slots], transit.send_frames(slots, sizes))
        return sizes

    def _deliver_messages(self, links: Neighborhood, messages: Messages) -> Messages:
        if not messages:
            return {}
        return dict(zip(links.reverse[list(messages)].tolist(), messages.values(), strict=True))


def create_inline_network(table: LinkTable | None = None) -> Network:
    """Return a lossless network with its discovered tree; by default, one node with no link."""
    table = table or LinkTable(np.zeros(1, dtype=np.int64), *np.zeros((3, 0), dtype=np.int64))
    network = Network(InlineTransport(), Neighborhood(table), [], 0, sys.maxsize)
    network.links.constants = discover_constants(network, needs_gap=not table.ids.size)
    return network
