"""Declares an option once, for the command line, Python, config files and stored results."""

import math
import numbers
import os
from collections.abc import Collection, Iterable
from dataclasses import Field, dataclass, field, fields
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin

from sparsemesh.errors import InputError


class OptionSpec(NamedTuple):
    help: str
    metavar: str | None = None
    choices: Collection[str] = ()
    minimum: float = -math.inf
    maximum: float = math.inf
    above: float = -math.inf  # exclusive
    below: float = math.inf  # exclusive


def define_option(default: Any, help: str, **constraints: Any) -> Any:
    """A field of an `Options` class. `constraints` are the other fields of `OptionSpec`."""
    return field(default=default, metadata={"spec": OptionSpec(help, **constraints)})


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@cache
def get_field_types(option_field: Field[Any]) -> tuple[Any, ...]:
    """The types that a field admits; `tuple` stands for a repeatable text option."""
    members = (
        get_args(option_field.type)
        if isinstance(option_field.type, UnionType)
        else (option_field.type,)
    )
    return tuple(get_origin(member) or member for member in members)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. Values may arrive as text; they are converted and checked here."""

    def __post_init__(self) -> None:
        for option_field in fields(self):
            if (value := getattr(self, option_field.name)) is not option_field.default:
                object.__setattr__(self, option_field.name, _convert_value(option_field, value))


def _convert_value(option_field: Field[Any], value: Any) -> Any:
    spec: OptionSpec = option_field.metadata["spec"]
    types = get_field_types(option_field)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if value is None and NoneType in types:
        return None
    if tuple in types:
        is_sequence = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(map(str, value if is_sequence else [value]))
    if bool in types and value in (True, False):
        return bool(value)
    if str in types and isinstance(value, str) and (not spec.choices or value in spec.choices):
        return value
    if types[0] in (int, float):
        number = _parse_number(value, types[0])
        if spec.minimum <= number <= spec.maximum and spec.above < number < spec.below:
            return number
    expected = _describe_valid_values(types[0], spec)
    raise InputError(f"{format_flag(option_field.name)} must be {expected}, not {value!r}")


def _parse_number(value: Any, value_type: type) -> float:
    """`value` as a `value_type`, or NaN, which fails every range check, if it is not one."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return math.nan
    try:
        return value_type(value) if float(value_type(value)) == float(value) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def _describe_valid_values(value_type: type, spec: OptionSpec) -> str:
    if value_type is str and spec.choices:
        return "one of " + ", ".join(spec.choices)
    noun = {int: "an integer", float: "a number", bool: "true or false", str: "text"}[value_type]
    bounds = {"≥": spec.minimum, ">": spec.above, "≤": spec.maximum, "<": spec.below}
    limits = " and ".join(f"{op} {bound:,}" for op, bound in bounds.items() if math.isfinite(bound))
    return " or ".join([*spec.choices, f"{noun} {limits}".strip()])
