"""Records round-trip by their annotations, and anything else raises ValueError."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import msgpack
import numpy as np
import pytest

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.protocol.messages import encode
from sparsemesh.protocol.records import decode_record, encode_record


class Point(NamedTuple):
    index: int
    weight: float


@dataclass
class Empty:
    pass


@dataclass(frozen=True, kw_only=True)
class Nested:
    points: list[Point]
    by_link: dict[tuple[int, int], Point | None]
    names: tuple[str, ...]
    members: set[int]
    choice: Point | Empty | float | str | None
    mode: Literal["sum", "max"] = "sum"
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass
class Arrays:
    values: Floats
    indices: Ints | None
    mask: Array


NESTED = Nested(
    points=[Point(1, 0.5)],
    by_link={(0, 1): None, (1, 0): Point(2, 3.0)},
    names=("a", "b"),
    members={3, 4},
    choice=None,
    extra={"key": [1, "two"]},
)


@pytest.mark.parametrize("choice", [None, Point(7, 1.0), Empty(), 2.5, np.float64(1), 3, "bic"])
def test_nested_records_round_trip(choice):
    record = replace(NESTED, choice=choice)
    decoded = decode_record(Nested, encode_record(record))
    assert decoded == record
    assert type(decoded.points[0]) is Point


def test_fields_are_positional():
    assert encode_record(Point(np.int64(1), 0.5)) == msgpack.packb([1, 0.5])


def test_union_indices_follow_the_declared_order():
    assert encode_record(Empty(), Point | Empty) == msgpack.packb([1, []])
    assert encode_record(Empty(), Empty | Point) == msgpack.packb([0, []])
    assert decode_record(Point | Empty, msgpack.packb([0, [1, 2]])) == Point(1, 2.0)


def test_arrays_keep_their_shape_and_dtype():
    record = Arrays(np.eye(3, dtype="f4"), np.arange(2, dtype="u1"), np.array([True]))
    decoded = decode_record(Arrays, encode_record(record))
    for name, expected in vars(record).items():
        np.testing.assert_array_equal(getattr(decoded, name), expected, strict=True)


@pytest.mark.parametrize(
    ("record_type", "value", "message"),
    [
        (Point, [1], "list of 2 fields"),
        (Point, {"index": 1, "weight": 2.0}, "list of 2 fields"),
        (Point, [True, 1.0], "Point.index: expected int, got bool"),
        (Point, [1, None], "Point.weight: expected float"),
        (list[str], "ab", "expected list"),
        (Point | Empty, [-1, []], "member index"),
        (Literal["sum"], "max", "one of"),
        (Arrays, [np.arange(2), None, np.eye(1)], "Arrays.values"),
        (Arrays, [np.eye(1), np.eye(1), np.eye(1)], "Arrays.indices"),
    ],
)
def test_a_mismatch_names_the_field(record_type, value, message):
    with pytest.raises(ValueError, match=message):
        decode_record(record_type, encode(value))


def test_corrupted_records_raise_only_value_error():
    rng, data, decoded_count = np.random.default_rng(0), encode_record(NESTED), 0
    for _ in range(5000):
        corrupted = bytearray(data)
        corrupted[rng.integers(len(data))] = rng.integers(256)
        with contextlib.suppress(ValueError):
            decode_record(Nested, bytes(corrupted))
            decoded_count += 1
    assert 0 < decoded_count < 5000
