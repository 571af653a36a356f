"""Serializes dataclasses and NamedTuples as msgpack, and validates them by their annotations.

A record is the list of its field values, so field order is part of the format. Annotations may
be scalars, `Literal`, numpy arrays, records, lists, sets, tuples, dicts, unions and `Any`, but
not recursive. A union of several types other than None is the pair (member index, value). `Any`
is not validated: it takes what `messages.encode` takes, and tuples in it decode as lists.
"""

import dataclasses
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import numpy as np
from numpy.typing import NDArray

from sparsemesh.protocol.messages import decode, encode

Record = TypeVar("Record")

# For each scalar annotation, the classes that select it in a union.
_SCALAR_CLASSES: dict[type, tuple[type, ...]] = {
    NoneType: (NoneType,),
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, np.floating, int, np.integer),
    str: (str,),
    bytes: (bytes,),
}


class _Converter(NamedTuple):
    """Converts between values of one annotation and the plain values that msgpack takes."""

    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]  # raises ValueError on a mismatch
    classes: tuple[type, ...]


def encode_record(record: Any, record_type: Any = None) -> bytes:
    """`record_type` is needed only if the receiver decodes a union or a container."""
    return encode(_get_converter(record_type or type(record)).dump(record))


@overload
def decode_record(record_type: type[Record], data: bytes) -> Record: ...
@overload
def decode_record(record_type: Any, data: bytes) -> Any: ...
def decode_record(record_type: Any, data: bytes) -> Any:
    """Raises ValueError, naming the field, unless `data` encodes a `record_type`."""
    return _get_converter(record_type).load(decode(data))


def compile_records(*record_types: Any) -> None:
    """Read their annotations now; otherwise each process does so on first use."""
    for record_type in record_types:
        _get_converter(record_type)


def _get_converter(annotation: Any) -> _Converter:
    # `A | B` equals `B | A`, but their member indices differ, so the key includes the order.
    return _build_converter(annotation, get_args(annotation) and repr(annotation))


@cache
def _build_converter(annotation: Any, _cache_key: object) -> _Converter:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any:
        return _Converter(_return_unchanged, _return_unchanged, (object,))
    if origin in _SCALAR_CLASSES:
        return _build_scalar_converter(origin)
    if origin is Literal:
        return _build_literal_converter(arguments)
    if origin in (Union, UnionType):
        return _build_union_converter(arguments)
    if origin is np.ndarray or origin is NDArray:
        return _build_array_converter(arguments)
    if arguments and (origin in (list, set, frozenset) or arguments[-1] is ...):
        return _build_collection_converter(origin, arguments[0])
    if origin is tuple and arguments:
        element_types = {str(index): argument for index, argument in enumerate(arguments)}
        return _build_record_converter(tuple, element_types)
    if origin is dict and arguments:
        return _build_dict_converter(*arguments)
    if dataclasses.is_dataclass(origin) and isinstance(origin, type):
        hints = get_type_hints(origin)
        names = [field.name for field in dataclasses.fields(origin) if field.init]
        return _build_record_converter(origin, {name: hints[name] for name in names})
    if hasattr(origin, "_fields"):
        return _build_record_converter(origin, get_type_hints(origin))
    raise TypeError(f"a record cannot have a field of type {annotation}")


def _return_unchanged(value: Any) -> Any:
    return value


def _require_type(value: Any, expected: type) -> Any:
    if type(value) is not expected:
        raise ValueError(f"expected {expected.__name__}, got {type(value).__name__}")
    return value


def _build_scalar_converter(scalar_type: type) -> _Converter:
    def load_scalar(value: Any) -> Any:
        if type(value) is scalar_type:
            return value
        if scalar_type is float and type(value) is int:
            return float(value)
        return _require_type(value, scalar_type)

    return _Converter(_return_unchanged, load_scalar, _SCALAR_CLASSES[scalar_type])


def _build_literal_converter(choices: tuple[Any, ...]) -> _Converter:
    classes = tuple(map(type, choices))

    def load_literal(value: Any) -> Any:
        if type(value) not in classes or value not in choices:
            raise ValueError(f"expected one of {choices}")
        return value

    return _Converter(_return_unchanged, load_literal, classes)


def _build_array_converter(arguments: tuple[Any, ...]) -> _Converter:
    """Validates the dtype's kind but not its size: a float32 array is valid as `Floats`."""
    scalar_type = (get_args(arguments[-1]) or arguments)[-1] if arguments else Any
    kinds: str = "biuf" if scalar_type is Any else np.dtype(scalar_type).kind
    kinds = "iu" if kinds in "iu" else kinds

    def load_array(value: Any) -> Any:
        if _require_type(value, np.ndarray).dtype.kind not in kinds:
            raise ValueError(f"expected an array of dtype kind {kinds!r}, got {value.dtype}")
        return value

    return _Converter(_return_unchanged, load_array, (np.ndarray,))


def _build_collection_converter(collection_type: type, element_type: Any) -> _Converter:
    dump, load, _ = _get_converter(element_type)
    return _Converter(
        lambda values: list(map(dump, values)),
        lambda values: collection_type(map(load, _require_type(values, list))),
        (collection_type,),
    )


def _build_dict_converter(key_type: Any, value_type: Any) -> _Converter:
    """A list of pairs, because `messages.decode` accepts only text keys in a map."""
    dump, load, _ = _get_converter(list[tuple[key_type, value_type]])
    return _Converter(
        lambda mapping: dump(mapping.items()), lambda pairs: dict(load(pairs)), (dict,)
    )


def _build_record_converter(record_type: type, field_types: dict[str, Any]) -> _Converter:
    names, is_tuple = list(field_types), issubclass(record_type, tuple)
    converters = list(map(_get_converter, field_types.values()))
    dumps, loads = [each.dump for each in converters], [each.load for each in converters]

    def dump_record(record: Any) -> list[Any]:
        values = record if is_tuple else [getattr(record, name) for name in names]
        return [dump(value) for dump, value in zip(dumps, values, strict=True)]

    def load_record(values: Any) -> Any:
        if type(values) is not list or len(values) != len(names):
            raise ValueError(f"{record_type.__name__}: expected a list of {len(names)} fields")
        fields = {}
        for name, load, value in zip(names, loads, values, strict=True):
            try:
                fields[name] = load(value)
            except ValueError as error:
                raise ValueError(f"{record_type.__name__}.{name}: {error}") from None
        return tuple(fields.values()) if record_type is tuple else record_type(**fields)

    return _Converter(dump_record, load_record, (record_type,))


def _build_union_converter(members: tuple[Any, ...]) -> _Converter:
    converters = [_get_converter(member) for member in members if member is not NoneType]
    dump, load, classes = (
        converters[0] if len(converters) == 1 else _build_tagged_converter(converters)
    )
    if NoneType not in members:
        return _Converter(dump, load, classes)
    return _Converter(
        lambda value: None if value is None else dump(value),
        lambda value: None if value is None else load(value),
        (*classes, NoneType),
    )


def _build_tagged_converter(converters: list[_Converter]) -> _Converter:
    """A value belongs to the member of exactly its class, or else the first that accepts it."""
    index_by_class = {each.classes[0]: index for index, each in enumerate(converters)}
    if len(index_by_class) < len(converters):
        raise TypeError("the members of a union in a record must be of different classes")

    def dump_member(value: Any) -> list[Any]:
        if (index := index_by_class.get(type(value))) is None:
            matches = (i for i, each in enumerate(converters) if isinstance(value, each.classes))
            if (index := next(matches, None)) is None:
                raise TypeError(f"{type(value).__name__} is not a member of the union")
        return [index, converters[index].dump(value)]

    def load_member(pair: Any) -> Any:
        index, value = _require_type(pair, list)
        if not 0 <= _require_type(index, int) < len(converters):
            raise ValueError(f"expected a union member index below {len(converters)}, got {index}")
        return converters[index].load(value)

    return _Converter(dump_member, load_member, sum((each.classes for each in converters), ()))
