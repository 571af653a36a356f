"""Packs a record of sums into one big integer, so that records add exactly and can be masked.

Each number takes a slot of fixed width. A field with a bound takes as many bits as its dtype, and
one without takes 256. The last slot is a linear checksum, which any overflow breaks.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array
from sparsemesh.errors import RunError

WIDE_FRACTION_BITS = 128
_WIDE_BYTES, _CHECKSUM_BYTES = 32, 8
_CHECKSUM_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_EXTREME_SIGNS = {"max_": 1, "min_": -1}
OVERFLOW_ERROR = "a masked sum left its fixed-point range; rescale the data, or raise --lam"


class PackedSums(NamedTuple):
    words: bytes  # a little-endian integer, modulo 256^len
    maxima: list[Array]  # the `max_…` and negated `min_…` fields, which cannot be masked


class _Field(NamedTuple):
    values: Array  # of dtype object for integers that are already in wide fixed point
    bound: Any
    extreme_sign: int

    @property
    def slot_bytes(self) -> int:
        kind = self.values.dtype.kind
        if kind in "biu":
            return 8 if self.bound is None else max(np.min_scalar_type(-self.bound).itemsize, 2)
        return _WIDE_BYTES if self.bound is None else self.values.itemsize

    @property
    def unit(self) -> Any:
        """The value of 1 in a slot for a bounded float. One bit is spare, for rounding."""
        return np.where(self.bound > 0, self.bound, 1) / 2.0 ** (8 * self.slot_bytes - 2)


def pack_sums(record: Any, bounds: Any) -> PackedSums:
    """`bounds` mirrors `record` with limits on the magnitudes of the totals, or None."""
    fields = list(_iterate_fields(record, bounds))
    summed = [field for field in fields if not field.extreme_sign]
    integers = list(map(_to_integers, summed))
    chunks = [_to_biased_bytes(*pair) for pair in zip(summed, integers, strict=True)]
    words = b"".join([*chunks, _compute_checksum(integers).to_bytes(_CHECKSUM_BYTES, "little")])
    maxima = [np.asarray(x.extreme_sign * x.values) for x in fields if x.extreme_sign]
    return PackedSums(add_words(words, -_compute_bias(summed)), maxima)


def merge_packed(left: PackedSums, right: PackedSums) -> PackedSums:
    words = add_words(left.words, int.from_bytes(right.words, "little"))
    pairs = zip(left.maxima, right.maxima, strict=True)
    return PackedSums(words, [np.asarray(np.maximum(*pair)) for pair in pairs])


def unpack_sums(total: PackedSums, template: Any, bounds: Any) -> Any:
    """`template` is any one contribution; it gives the types and shapes."""
    fields = list(_iterate_fields(template, bounds))
    words = add_words(total.words, _compute_bias([x for x in fields if not x.extreme_sign]))
    offset, maxima, integers, leaves = 0, iter(total.maxima), [], []
    for field in fields:
        if field.extreme_sign:
            leaves.append(field.extreme_sign * next(maxima))
            continue
        end = offset + field.slot_bytes * field.values.size
        integers.append(_from_biased_bytes(field, words[offset:end]))
        leaves.append(_from_integers(field, integers[-1]).reshape(field.values.shape))
        offset = end
    if _compute_checksum(integers) != int.from_bytes(words[offset:], "little"):
        raise RunError(OVERFLOW_ERROR)
    return _rebuild_record(template, iter(leaves))


def add_words(words: bytes, value: int) -> bytes:
    total = (int.from_bytes(words, "little") + value) & ((1 << 8 * len(words)) - 1)
    return total.to_bytes(len(words), "little")


def _iterate_fields(record: Any, bounds: Any, name: str = "") -> Iterator[_Field]:
    if isinstance(record, tuple | list):
        names = getattr(record, "_fields", [""] * len(record))
        for index, value in enumerate(record):
            yield from _iterate_fields(value, bounds and bounds[index], names[index])
    elif record is not None:
        yield _Field(np.asarray(record), bounds, _EXTREME_SIGNS.get(name[:4], 0))


def _rebuild_record(template: Any, leaves: Iterator[Array]) -> Any:
    if isinstance(template, tuple | list):
        values = [_rebuild_record(value, leaves) for value in template]
        return values if isinstance(template, list) else type(template)(*values)
    if template is None:
        return None
    return next(leaves) if isinstance(template, np.ndarray) else np.asarray(next(leaves)).item()


def _to_integers(field: _Field) -> Array:
    values, bits = field.values, 8 * field.slot_bytes
    if values.dtype.kind == "f":
        is_wide = field.slot_bytes == _WIDE_BYTES
        values = values.astype(float)
        values = np.rint(np.ldexp(values, WIDE_FRACTION_BITS) if is_wide else values / field.unit)
    if not np.abs(values * 1).max(initial=0) < math.ldexp(1, bits - 1):  # also true for NaN
        raise RunError(OVERFLOW_ERROR)
    if field.slot_bytes == _WIDE_BYTES:
        return np.array(list(map(int, values.flat)), dtype=object)
    return values.astype(np.int64).ravel()


def _from_integers(field: _Field, integers: Array) -> Array:
    if field.values.dtype.kind != "f":
        return integers
    if field.slot_bytes == _WIDE_BYTES:
        return np.ldexp(integers.astype(float), -WIDE_FRACTION_BITS)
    return integers.reshape(field.values.shape) * field.unit


def _to_biased_bytes(field: _Field, integers: Array) -> bytes:
    """Return each integer plus half its slot's range, which makes it unsigned."""
    size, bias = field.slot_bytes, 1 << (8 * field.slot_bytes - 1)
    if size == _WIDE_BYTES:
        return b"".join((value + bias).to_bytes(size, "little") for value in integers)
    return (integers.astype(f"<u{size}") ^ bias).tobytes()


def _from_biased_bytes(field: _Field, data: bytes) -> Array:
    size, bias = field.slot_bytes, 1 << (8 * field.slot_bytes - 1)
    if size == _WIDE_BYTES:
        slots = (data[start : start + size] for start in range(0, len(data), size))
        return np.array([int.from_bytes(slot, "little") - bias for slot in slots], dtype=object)
    return (np.frombuffer(data, f"<u{size}") ^ bias).view(f"<i{size}").astype(np.int64)


def _compute_bias(fields: list[_Field]) -> int:
    slots = ((bytes(field.slot_bytes - 1) + b"\x80") * field.values.size for field in fields)
    return int.from_bytes(b"".join(slots), "little")


def _compute_checksum(integers: list[Array]) -> int:
    """Return a weighted sum modulo 2⁶⁴. Overflow carries into the next slot, which changes it."""
    low_words = [x % 2**64 if x.dtype == object else x for x in integers]
    words = np.concatenate([np.zeros(0, np.uint64), *(x.astype(np.uint64) for x in low_words)])
    weights = np.arange(2, len(words) + 2, dtype=np.uint64) ** 2 * _CHECKSUM_MULTIPLIER
    return int(words @ weights)
