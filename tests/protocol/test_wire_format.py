"""Encodings round-trip, their sizes are known without packing, and corrupt input is rejected."""

import contextlib

import numpy as np
import pytest
from scipy import sparse

from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.frames import compute_frame_sizes, pack_frame, unpack_frame
from sparsemesh.protocol.messages import decode, encode


@pytest.mark.parametrize("dtype", ["<f8", "<f4", "i1"])
@pytest.mark.parametrize("width", [1, 7, 100, 256, 257, 70_000])
def test_rows_round_trip_at_their_predicted_size(dtype, width):
    rng, encoding = np.random.default_rng(width), Encoding(dtype)
    density = np.array([0, 0.002, 0.03, 0.2, 0.9, 0.99, 1] * 3)[:, None]
    rows = rng.standard_normal((len(density), width)) * 10.0 ** rng.integers(-30, 30, density.shape)
    rows *= rng.random(rows.shape) < density
    if dtype != "<f8":
        exact, rows = rows, encoding.quantize(rows)
        assert (np.abs(rows - exact).max(axis=1) <= np.abs(exact).max(axis=1) / 64).all()
    bodies = [encoding.pack_row(row) for row in rows]
    assert np.array_equal(encoding.unpack_rows(bodies, (width,)), rows)
    assert encoding.measure_sizes(rows).tolist() == list(map(len, bodies))
    assert max(map(len, bodies)) <= width * np.dtype(dtype).itemsize + 3


@pytest.mark.parametrize("sender", [0, 127, 128, 255, 256, 65_536])
@pytest.mark.parametrize("round", [0, 127, 128, 70_000])
@pytest.mark.parametrize("size", [0, 255, 256, 65_535, 65_536])
def test_frame_sizes(sender, round, size):
    assert compute_frame_sizes(sender, round, size) == len(
        pack_frame(7, sender, round, bytes(size))
    )


def test_messages_keep_numpy_values_and_are_writable():
    matrix = sparse.random_array((5, 4), density=0.5, format="csr", rng=0)
    sent = {"scalar": np.int64(3), "floats": np.eye(3), "flags": np.array([True]), "X": matrix}
    received = decode(encode(sent))
    assert received["scalar"] == 3
    assert received["flags"].dtype == bool
    assert np.array_equal(received["X"].toarray(), matrix.toarray())
    received["floats"] += 1
    assert np.array_equal(received["floats"], np.eye(3) + 1)


@pytest.mark.parametrize(
    ("limit", "item_size"), [(2**7, 1), (2**7 + 1, 2), (2**15, 2), (2**15 + 1, 4), (2**63, 8)]
)
@pytest.mark.parametrize("is_negative", [False, True])
def test_integer_arrays_use_the_narrowest_dtype(limit, item_size, is_negative):
    values = np.full((10, 100), -limit if is_negative else limit - 1, dtype=np.int64)
    values[0, :2] = 0, -1
    np.testing.assert_array_equal(decode(encode(values)), values, strict=True)
    assert len(encode(values)) // values.size == item_size


@pytest.mark.parametrize("shape", [(0,), (0, 3), (4,)])
def test_empty_and_zero_integer_arrays_round_trip(shape):
    values = np.zeros(shape, dtype=np.int64)
    np.testing.assert_array_equal(decode(encode(values)), values, strict=True)


def test_object_arrays_are_rejected():
    with pytest.raises(ValueError, match="malformed"):
        decode(encode(np.array([object()])))


def generate_corruptions(data, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        corrupted = bytearray(data)
        for index in rng.integers(len(data), size=rng.integers(1, 4)):
            corrupted[index] = rng.integers(256)
        yield bytes(corrupted[: rng.choice([len(data), rng.integers(len(data))])])
        yield rng.bytes(rng.integers(40))


def test_no_corrupted_frame_is_accepted():
    valid = pack_frame(99, 3, 200, b"iterate" * 4)
    original = unpack_frame(valid, 99, 1)
    assert original == (3, 200, b"iterate" * 4)
    assert unpack_frame(valid, 100, 99) is None
    for corrupted in generate_corruptions(valid, 10_000):
        assert unpack_frame(corrupted, 99, 1) in (None, original)


def test_corrupted_messages_raise_only_value_error():
    valid = encode(
        {"a": np.arange(4.0), "b": [np.eye(9), np.arange(3)], "c": sparse.eye_array(2).tocsr()}
    )
    decoded_count = 0
    for corrupted in generate_corruptions(valid, 4_000):
        with contextlib.suppress(ValueError):
            decode(corrupted)
            decoded_count += 1
    assert 0 < decoded_count < 8_000
