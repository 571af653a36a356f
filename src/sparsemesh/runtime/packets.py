"""`--mtu` under loss: each packet of a frame is lost on its own."""

from collections.abc import Mapping

import numpy as np

from sparsemesh.arrays import Bools, Ints
from sparsemesh.topology.counter_rng import draw_uniform
from sparsemesh.topology.faults import FaultSchedule

_PACKET_STREAM, _ATTACHMENT_STREAM = 6, 7


class PacketLoss:
    """One direction of a block's links. Both ends of a link compute the same outcome.

    An iterate needs all its packets in one round. An attachment is the same in the next round, so
    only its missing packets are sent again.
    """

    def __init__(self, faults: FaultSchedule, links: Ints, mtu: int, seed: int) -> None:
        self._links, self._mtu, self._seed = links, mtu, seed
        self._loss = np.broadcast_to(faults.get_loss(links), links.shape)
        self._missing_counts: dict[tuple[int, int], int] = {}  # by slot and attachment size

    def drop_packets(
        self, round: int, is_delivered: Bools, sizes: Ints, attachment_sizes: Mapping[int, int]
    ) -> tuple[Bools, dict[int, int]]:
        """`is_delivered` is the fate of each frame's first packet.

        Returns that of each whole frame, and by slot the bytes of its attachment that were sent.
        """
        sizes = sizes.copy()
        sizes[list(attachment_sizes)] -= np.array(list(attachment_sizes.values()), dtype=int)
        survival = (1 - self._loss) ** ((sizes - 1) // self._mtu)
        draws = draw_uniform(self._seed, _PACKET_STREAM, self._links, round)
        is_whole, sent_sizes = is_delivered & (draws < survival), {}
        for slot, size in attachment_sizes.items():
            count = self._missing_counts.pop((slot, size), -(-size // self._mtu))
            sent_sizes[slot] = min(size, count * self._mtu)
            if is_delivered[slot]:
                packets = (self._links[slot] << 32) + np.arange(count)
                draws = draw_uniform(self._seed, _ATTACHMENT_STREAM, packets, round)
                count = int((draws < self._loss[slot]).sum())
            is_whole[slot] &= not count
            if not is_whole[slot]:
                self._missing_counts[slot, size] = count
        return is_whole, sent_sizes
