"""Converts a method's attributes to and from values that a checkpoint can hold, without pickle.

Scalars and arrays are stored as they are. Any other value is the list [tag, content].
"""

import random
from collections import deque
from functools import partial
from types import FunctionType, MethodWrapperType, ModuleType, NoneType
from typing import Any

import numpy as np

from sparsemesh.protocol.neighborhood import Inbox

_COLLECTION_TYPES = {each.__name__: each for each in (list, tuple, set, frozenset)}
_BIT_GENERATOR_NAMES = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_CODE_TYPES = (FunctionType, MethodWrapperType, ModuleType, type, partial, np.ufunc)


def pack_attributes(method: object, names: tuple[str, ...]) -> dict[str, Any]:
    """An unsupported value does not fail the run: `unpack_attributes` refuses it."""
    state = {}
    for name in names:
        value = getattr(method, name)
        try:
            state[name] = pack_value(value)
        except (TypeError, RecursionError):
            tag = "constant" if _is_constant(value, method) else "unsupported"
            state[name] = [tag, type(value).__name__]
    return state


def unpack_attributes(method: object, state: dict[str, Any]) -> dict[str, Any]:
    """`method` is a new instance, which supplies the constants."""
    attributes = {}
    for name, packed in state.items():
        match packed:
            case ["constant", _] if callable(getattr(method, name, None)):
                pass
            case ["constant", type_name] if type(vars(method).get(name)).__name__ == type_name:
                pass
            case ["constant" | "unsupported", type_name]:
                raise ValueError(
                    f"{type(method).__name__}.{name} ({type_name}) could not be saved; keep state "
                    "in arrays, numbers, text, built-in containers and random generators, or set "
                    "state_names to the attributes that change after __init__"
                )
            case _:
                attributes[name] = unpack_value(packed)
    return attributes


def pack_value(value: Any) -> Any:
    """Raises TypeError unless `unpack_value` can restore `value` with its type."""
    value_type = type(value)
    if value_type in (NoneType, bool, float, str, bytes):
        return value
    if value_type is int:
        return value if value.bit_length() < 64 else ["int", hex(value)]
    if value_type is np.ndarray and value.dtype.kind in "biuf":
        return value
    if isinstance(value, np.generic):
        return ["scalar", pack_value(np.array([value]))]
    if value_type in _COLLECTION_TYPES.values():
        return [value_type.__name__, list(map(pack_value, value))]
    if value_type is dict:
        return ["dict", pack_value(list(value.items()))]
    if value_type is deque:
        return ["deque", pack_value((list(value), value.maxlen))]
    if value_type is random.Random:
        return ["Random", pack_value(value.getstate())]
    if value_type is np.random.Generator:
        return ["Generator", pack_value(value.bit_generator.state)]
    if value_type is np.random.RandomState:
        return ["RandomState", pack_value(value.get_state(legacy=False))]
    raise TypeError(f"cannot save a {value_type.__name__}")


def unpack_value(packed: Any) -> Any:
    if not isinstance(packed, list):
        return packed
    tag, content = packed
    if tag in _COLLECTION_TYPES:
        return _COLLECTION_TYPES[tag](map(unpack_value, content))
    content = unpack_value(content)
    match tag:
        case "int":
            return int(content, 16)
        case "scalar":
            return content[0]
        case "dict":
            return dict(content)
        case "deque":
            return deque(*content)
        case "Random":
            generator = random.Random()
            generator.setstate(content)
            return generator
        case "Generator":
            return np.random.Generator(_create_bit_generator(content))
        case "RandomState":
            random_state = np.random.RandomState(_create_bit_generator(content))
            random_state.set_state(content)  # it also holds a cached normal variate
            return random_state
    raise ValueError(f"the method's state has the unknown tag {tag!r}")


def _create_bit_generator(state: dict[str, Any]) -> Any:
    if (name := state["bit_generator"]) not in _BIT_GENERATOR_NAMES:
        raise ValueError(f"the bit generator is {name!r}; expected one of {_BIT_GENERATOR_NAMES}")
    bit_generator = getattr(np.random, name)()
    bit_generator.state = state
    return bit_generator


def _is_constant(value: Any, method: object) -> bool:
    """Return whether `value` is a function, or an object of this package such as `local.links`."""
    owner = getattr(value, "__self__", value)  # a bound method has the state of its object
    if owner is method or isinstance(value, _CODE_TYPES) or isinstance(owner, ModuleType):
        return True
    is_library_function = callable(value) and type(value).__module__ == "numpy"
    is_from_package = type(owner).__module__.startswith("sparsemesh.")
    return is_library_function or (is_from_package and not isinstance(owner, Inbox))
