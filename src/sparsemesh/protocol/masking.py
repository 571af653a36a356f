"""Pairwise masks that hide each node's part of a sum, and cancel in the total.

Two partners derive a ChaCha20 stream from an X25519 agreement; one adds it and the other subtracts
it. Partners are near each other in the order of node numbers, and need not be neighbors.
"""

import os
from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sparsemesh.protocol.aggregation import Aggregator, ReductionSteps
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.fixed_point import (
    PackedSums,
    add_words,
    merge_packed,
    pack_sums,
    unpack_sums,
)
from sparsemesh.protocol.network import Network

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

# Exposing a node takes all of its partners: twice this many, or every other node.
_PARTNERS_PER_SIDE = 6


class Roster(NamedTuple):
    public_keys: dict[int, bytes]  # by node number


class Stream(NamedTuple):
    sign: int
    key: bytes


def list_partners(node: int, members: Sequence[int]) -> list[int]:
    """`members` is sorted. The relation is symmetric."""
    index, offsets = bisect_left(members, node), range(-_PARTNERS_PER_SIDE, _PARTNERS_PER_SIDE + 1)
    return sorted({members[(index + offset) % len(members)] for offset in offsets} - {node})


class MaskKeys:
    """The key pairs of a block's nodes. They serve one job, so no stream is used twice."""

    def __init__(self, nodes: Sequence[int]) -> None:
        from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

        self._private_keys = {node: X25519PrivateKey.generate() for node in nodes}
        self.own_public_keys = {
            node: key.public_key().public_bytes_raw() for node, key in self._private_keys.items()
        }
        self.known_public_keys = dict(self.own_public_keys)

    def exchange_keys(self, network: Network, phase: str) -> list[int]:
        """Learn every public key in one counted sum. Returns the network's nodes."""
        own_keys = list(self.own_public_keys.items())
        self.known_public_keys = Aggregator(network, DecisionLog()).all_reduce(
            phase,
            lambda index: Roster(dict([own_keys[index]])),
            lambda roster: roster.public_keys,
            dict[int, bytes],
            lambda left, right: Roster(left.public_keys | right.public_keys),
        )
        return sorted(self.known_public_keys)

    def derive_streams(self, members: Sequence[int]) -> list[list[Stream]]:
        """A partner with no key gets a random stream: the sum is then unreadable, not exposed."""
        public_keys = self.known_public_keys
        return [
            [
                Stream(1 if node < other else -1, _derive_stream_key(key, public_keys.get(other)))
                for other in list_partners(node, members)
            ]
            for node, key in self._private_keys.items()
        ]


class PairwiseMasker:
    """A `Masker`. All nodes must call `mask_reduction` in the same order."""

    def __init__(self, streams: list[list[Stream]]) -> None:
        self._streams, self._sum_count = streams, 0

    def mask_reduction(self, reduction: ReductionSteps, bounds: Any) -> ReductionSteps:
        self._sum_count += 1
        template = None

        def contribute_masked(index: int) -> PackedSums:
            nonlocal template
            template = reduction.contribute(index)
            sums = pack_sums(template, bounds)
            mask = self._generate_mask(index, len(sums.words))
            return sums._replace(words=add_words(sums.words, mask))

        def decide_unpacked(total: PackedSums) -> bytes:
            return reduction.decide(unpack_sums(total, template, bounds))

        return ReductionSteps(contribute_masked, merge_packed, decide_unpacked)

    def _generate_mask(self, index: int, byte_count: int) -> int:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

        # The first 4 bytes of this cipher's nonce are its block counter.
        nonce, zeros, mask = bytes(4) + self._sum_count.to_bytes(12), bytes(byte_count), 0
        for sign, key in self._streams[index]:
            stream = Cipher(algorithms.ChaCha20(key, nonce), None).encryptor().update(zeros)
            mask += sign * int.from_bytes(stream, "little")
        return mask


def _derive_stream_key(private_key: "X25519PrivateKey", public_key: bytes | None) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    if public_key is None:
        return os.urandom(32)
    secret = private_key.exchange(X25519PublicKey.from_public_bytes(public_key))
    return HKDF(SHA256(), 32, None, b"sparsemesh mask").derive(secret)
