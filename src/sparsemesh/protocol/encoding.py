"""Vectors as bytes: dense, or only their non-zeros when that is shorter."""

import math
from operator import itemgetter

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints

_DENSE, _BITMAP, _INDICES = b"\0", b"\1", b"\2"
_MANTISSA_BITS = {"i1": 7, "<f4": 24}
_join_writable, _strip_layout = bytearray().join, itemgetter(slice(1, None))


class Encoding:
    """The format is a layout byte, a shared exponent if quantized, the indices, and the values.

    A quantized `dtype` holds integer multiples of 2^exponent, and reserves the smallest integer
    for NaN.
    """

    def __init__(self, dtype: str = "<f8", is_sparse: bool = True) -> None:
        self._dtype, self.is_quantized = np.dtype(dtype), dtype != "<f8"
        self._is_sparse = is_sparse or self.is_quantized
        self._bits = _MANTISSA_BITS.get(dtype, 0)
        self._header_size = 3 if self.is_quantized else 1

    def quantize(self, values: Floats) -> Floats:
        """Round each `values[i]` to the nearest array that `pack_row` encodes without loss."""
        rows, limit = values.reshape(len(values), -1), 2**self._bits - 1
        exponents = np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1] - self._bits
        mantissas = np.maximum(np.minimum(np.rint(np.ldexp(rows, -exponents)), limit), -limit)
        return np.ldexp(mantissas, exponents).reshape(values.shape)

    def pack_row(self, values: Floats) -> bytes:
        if not self._is_sparse:
            return _DENSE + values.tobytes()
        prefix, row = b"", values.ravel()
        if self.is_quantized:
            exponent = math.frexp(np.fmax.reduce(np.abs(row)))[1] - self._bits
            prefix = exponent.to_bytes(2, "little", signed=True)
            row = np.fmax(np.ldexp(row, -exponent), -(2**self._bits)).astype(self._dtype)
        if np.count_nonzero(row) < len(row):
            is_nonzero = row != 0
            nonzeros, index_type = row[is_nonzero], _get_index_type(len(row))
            if nonzeros.size * index_type.itemsize < (len(row) + 7) // 8:
                layout, indices = _INDICES, is_nonzero.nonzero()[0].astype(index_type)
            else:
                layout, indices = _BITMAP, np.packbits(is_nonzero)
            if indices.nbytes + nonzeros.nbytes < row.nbytes:
                return b"".join((layout, prefix, indices.tobytes(), nonzeros.tobytes()))
        return b"".join((_DENSE, prefix, row.tobytes()))

    def unpack_rows(self, bodies: list[bytes], shape: tuple[int, ...]) -> Floats:
        """Return an array of shape (len(bodies), *shape)."""
        if not self._is_sparse:  # equal lengths, so one call reads all
            joined = _join_writable(map(_strip_layout, bodies))
            return np.ndarray((len(bodies), *shape), float, joined)
        rows = np.zeros((len(bodies), math.prod(shape)))
        for row, body in zip(rows, bodies, strict=True):
            self._unpack_into(row, body)
        if self.is_quantized:
            rows[rows == -(2**self._bits)] = np.nan
            exponents = np.frombuffer(b"".join([body[1:3] for body in bodies]), "<i2")
            np.ldexp(rows, exponents[:, None], out=rows)
        return rows.reshape(len(bodies), *shape)

    def measure_sizes(self, values: Floats) -> Ints:
        """Return `len(pack_row(values[i]))` for each i, without packing."""
        width, item_size = math.prod(values.shape[1:]), self._dtype.itemsize
        sizes = np.full(len(values), width * item_size)
        if self._is_sparse:
            counts = (values.reshape(len(values), width) != 0).sum(axis=1)
            index_sizes = np.minimum(counts * _get_index_type(width).itemsize, (width + 7) // 8)
            sizes = np.minimum(sizes, index_sizes + counts * item_size)
        return sizes + self._header_size

    def _unpack_into(self, row: Floats, body: bytes) -> None:
        layout, offset, width = body[:1], self._header_size, len(row)
        indices: Array | slice = slice(None)
        if layout == _BITMAP:
            bitmap = np.frombuffer(body, np.uint8, (width + 7) // 8, offset)
            indices, offset = np.unpackbits(bitmap, count=width).view(bool), offset + bitmap.nbytes
        elif layout == _INDICES:
            index_type = _get_index_type(width)
            count = (len(body) - offset) // (index_type.itemsize + self._dtype.itemsize)
            indices = np.frombuffer(body, index_type, count, offset)
            offset += count * index_type.itemsize
        row[indices] = np.frombuffer(body, self._dtype, offset=offset)


def _get_index_type(width: int) -> np.dtype:
    return np.dtype("u1" if width <= 2**8 else "<u2" if width <= 2**16 else "<u4")


class OpaqueEncoding(Encoding):
    """For an object array of shape (links, 1, 1), which holds bytes, or 0 for no message."""

    def pack_row(self, values: Array) -> bytes:
        return values.item() or b""

    def unpack_rows(self, bodies: list[bytes], shape: tuple[int, ...]) -> Array:
        return np.array(bodies, dtype=object).reshape(len(bodies), 1, 1)

    def measure_sizes(self, values: Array) -> Ints:
        return np.array([len(body or b"") for body in values.flat], dtype=np.int64)
