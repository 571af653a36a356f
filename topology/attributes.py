"""Extracts the attributes that a run uses from a networkx graph's nodes and edges."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sparsemesh.config.links import LINK_ATTRIBUTES
from sparsemesh.data.cells import MISSING_TOKENS, is_text
from sparsemesh.data.names import sort_naturally
from sparsemesh.errors import InputError
from sparsemesh.topology.quantities import is_unit, select_slower

_NAME_WITH_UNIT = re.compile(
    rf"({'|'.join(LINK_ATTRIBUTES)})[ _.(\[]*([a-z/]*)[.)\]]?", re.IGNORECASE
)


@lru_cache(maxsize=1024)
def parse_attribute_name(key: object) -> tuple[str, str] | None:
    """("latency", "ms") for "Latency (ms)" or "latency_ms"; None if a run does not use `key`."""
    match = _NAME_WITH_UNIT.fullmatch(str(key))
    return (match[1].lower(), match[2]) if match and is_unit(match[1].lower(), match[2]) else None


def is_missing(value: object) -> bool:
    return value is None or str(value).strip().lower() in MISSING_TOKENS


def merge_link_attributes(merged: dict[str, str], attributes: Mapping[Any, Any]) -> None:
    """Add one edge's `attributes` to `merged`, keeping the slower of two values."""
    for key, value in attributes.items():
        if (parsed := parse_attribute_name(key)) and not is_missing(value):
            name, unit = parsed
            text = str(value) if is_text(str(value)) else f"{value}{unit}"
            merged[name] = select_slower(name, merged[name], text) if name in merged else text


def get_position(attributes: Mapping[Any, Any]) -> list[float] | None:
    """A node's two coordinates, from `pos`, `x` and `y`, or `longitude` and `latitude`."""
    values = {str(key).lower(): value for key, value in attributes.items()}
    pairs = [(values.get(x), values.get(y)) for x, y in (("x", "y"), ("longitude", "latitude"))]
    candidates: list[Any] = [values.get("pos"), *pairs]
    for candidate in candidates:
        if not isinstance(candidate, str):
            with suppress(TypeError, ValueError, LookupError):
                return [float(candidate[0]), float(candidate[1])]
    return None


def find_loss_key(edge_attributes: Sequence[Mapping[Any, Any]]) -> Any:
    """The attribute named loss, if all its values are probabilities below 1; otherwise None."""
    for key in {key for each in edge_attributes for key in each if str(key).lower() == "loss"}:
        values = [each[key] for each in edge_attributes if not is_missing(each.get(key))]
        with suppress(TypeError, ValueError):
            return key if all(0 <= float(value) < 1 for value in values) else None
    return None


def number_graphs(edge_attributes: Sequence[Mapping[Any, Any]], key: str) -> dict[str, int]:
    """Each value of `key`, as text, with its position in the sequence."""
    if any(is_missing(each.get(key)) for each in edge_attributes):
        raise InputError(f"--sequence-attribute {key}: every link needs a value of that attribute")
    labels = sort_naturally({str(each[key]) for each in edge_attributes})
    return {label: index for index, label in enumerate(labels)}
