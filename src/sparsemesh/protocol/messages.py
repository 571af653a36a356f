"""Plain values and arrays as msgpack. Decoding never runs code."""

import math
from typing import Any, TypeAlias

import msgpack
import numpy as np

from sparsemesh.arrays import Array
from sparsemesh.config.limits import MAX_MESSAGE_BYTES
from sparsemesh.protocol.encoding import Encoding

Message: TypeAlias = dict[str, Any]

# msgpack extension codes. `_NARROWED` is an int64 array stored in the smallest dtype that holds it.
_ARRAY, _CSR, _NARROWED = 1, 2, 3
_FLOAT_ENCODING = Encoding()


def encode(message: Any) -> bytes:
    return msgpack.packb(message, default=_encode_extension)


def decode(data: bytes) -> Any:
    """Raises ValueError, and nothing else, for bytes that `encode` did not write."""
    try:
        return msgpack.unpackb(data, ext_hook=_decode_extension)
    except (TypeError, IndexError, OverflowError, SyntaxError, RecursionError) as error:
        raise ValueError(f"malformed message: {error}") from error


def _encode_extension(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        code, array = (_NARROWED, _to_narrowest(value)) if value.dtype == "i8" else (_ARRAY, value)
        body = _FLOAT_ENCODING.pack_row(array) if array.dtype == float else array.tobytes()
        return msgpack.ExtType(code, msgpack.packb([array.dtype.str, array.shape, body]))
    if getattr(value, "format", None) == "csr":
        return msgpack.ExtType(_CSR, encode([value.data, value.indices, value.indptr, value.shape]))
    raise TypeError(f"cannot encode a {type(value).__name__}")


def _to_narrowest(values: Array) -> Array:
    return values.astype(np.min_scalar_type(min(values.min(initial=0), ~values.max(initial=0))))


def _decode_extension(code: int, data: bytes) -> Any:
    if code == _CSR:
        from scipy.sparse import csr_array

        *arrays, shape = decode(data)
        matrix = csr_array(tuple(arrays), shape=shape)
        matrix.check_format()
        return matrix
    dtype, shape, body = msgpack.unpackb(data)
    dtype, size = np.dtype(dtype), math.prod(map(int, shape))
    # The size limit stops a short body from claiming to be a huge array of zeros.
    if code not in (_ARRAY, _NARROWED) or dtype.kind not in "biuf" or size > MAX_MESSAGE_BYTES:
        raise ValueError("malformed array")
    if dtype == np.float64:
        return _FLOAT_ENCODING.unpack_rows([body], (size,)).reshape(shape)
    return np.frombuffer(body, dtype).reshape(shape).astype("i8" if code == _NARROWED else dtype)
