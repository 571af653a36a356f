"""The frame that carries one message over one link: msgpack of checksum, sender, round and body.

The checksum is seeded with the view id, or for a heartbeat with the run id, so one comparison
rejects both corrupted frames and frames of another view or run. Where nodes can rejoin, the
sender's incarnation id is added as a salt, which rejects the frames of a process that has died.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias
from zlib import crc32

import msgpack
import numpy as np

from sparsemesh.arrays import Ints

_INT_LIMITS, _INT_SIZES = np.array([2**7, 2**8, 2**16, 2**32]), np.array([1, 2, 3, 5, 9])
_BIN_LIMITS, _BIN_SIZES = np.array([2**8, 2**16]), np.array([2, 3, 5])
_ARRAY_HEADER_AND_CHECKSUM_BYTES = 6
HEARTBEAT_ROUND = -1

Frame: TypeAlias = tuple[int, int, bytes]  # sender, round, body
_pack = msgpack.Packer().pack


def pack_frame(checksum_seed: int, sender: int, round: int, body: bytes) -> bytes:
    """Not thread-safe: all calls share one msgpack buffer."""
    return _pack((_compute_checksum(checksum_seed, sender, round, body), sender, round, body))


def unpack_frame(
    data: Any, view_id: int, run_id: int, salts: Mapping[int, int] | None = None
) -> Frame | None:
    """Returns None if the buffer `data` is malformed or its checksum does not match."""
    try:
        checksum, sender, round, body = msgpack.unpackb(data, max_array_len=4)
        seed = run_id if round == HEARTBEAT_ROUND else view_id
        if salts and round != HEARTBEAT_ROUND:
            seed += salts.get(sender, 0)
        # Fields of the wrong type raise TypeError here.
        expected = _compute_checksum(seed, sender, round, body)
    except (ValueError, TypeError):
        return None
    return (sender, round, body) if checksum == expected else None


def get_claimed_sender(data: Any) -> object:
    """Returns the sender field without verifying the checksum, or None if there is none."""
    try:
        return msgpack.unpackb(data, max_array_len=4)[1]
    except (ValueError, TypeError, LookupError):
        return None


def compute_frame_sizes(sender: Ints | int, round: int, body_sizes: Ints | int) -> Ints:
    """Returns the length in bytes of `pack_frame`'s result, without packing."""
    return (
        _INT_SIZES[_INT_LIMITS.searchsorted(sender, "right")]
        + _BIN_SIZES[_BIN_LIMITS.searchsorted(body_sizes, "right")]
        + body_sizes
        + (_ARRAY_HEADER_AND_CHECKSUM_BYTES + len(msgpack.packb(round)))
    )


def _compute_checksum(seed: int, sender: int, round: int, body: bytes) -> int:
    # The top bit is set so that msgpack always encodes the checksum in five bytes.
    return crc32(body, (seed + (sender << 20) + round) & 0xFFFFFFFF) | 1 << 31
