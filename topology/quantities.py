"""Parses durations to seconds, and rates to bytes per second.

`context` names the option or attribute in error messages.
"""

import math
import re

from sparsemesh.errors import InputError

_SECONDS = {"": 1e-3, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_BYTES_PER_SECOND = {"": 1e6 / 8} | {
    prefix + unit: 10**power / 8
    for prefix, power in (("", 0), ("k", 3), ("m", 6), ("g", 9))
    for unit in ("bit", "bit/s", "bps")
}


def parse_duration(text: object, context: str) -> float:
    return 0.0 if text is None else _parse_quantity(text, _SECONDS, context, "a time such as 20ms")


def parse_rate(text: object, context: str) -> float:
    if text is None:
        return math.inf
    if rate := _parse_quantity(
        text, _BYTES_PER_SECOND, context, "a rate such as 250kbit or 10mbit"
    ):
        return rate
    raise InputError(f"{context} must be above zero")


def parse_link_attribute(name: str, text: object, context: str = "") -> float:
    parse = parse_rate if name == "bandwidth" else parse_duration
    return parse(text, context or f"the graph's edge attribute {name}")


def is_unit(name: str, unit: str) -> bool:
    """Whether `unit` is a unit of the link attribute `name`. "" is the default unit."""
    return _normalize_unit(unit) in (_BYTES_PER_SECOND if name == "bandwidth" else _SECONDS)


def _normalize_unit(unit: str) -> str:
    """Units ignore case, except that "Bps" means bytes and must not match "bps"."""
    return unit if unit.endswith("Bps") else unit.lower()


def select_slower(name: str, first: str, second: str) -> str:
    """The lower of two bandwidths, or the higher of two latencies or jitters."""
    select = min if name == "bandwidth" else max
    return select(first, second, key=lambda text: parse_link_attribute(name, text))


def _parse_quantity(text: object, units: dict[str, float], context: str, expected: str) -> float:
    match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)", str(text).strip())
    if not match or (unit := _normalize_unit(match[2])) not in units:
        raise InputError(f"{context} must be {expected}, not {text!r}")
    return float(match[1]) * units[unit]
