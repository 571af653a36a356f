"""Sorts, matches and quotes the names of nodes, columns and levels."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

_MAX_QUOTED_LENGTH = 40


def sort_naturally(names: Iterable[str]) -> list[str]:
    """Sort digit sequences by value, so that node2 precedes node10."""

    def build_key(name: str) -> tuple[list[Any], str]:
        tokens = re.split(r"(\d+)", name.casefold())
        return [int(token) if index % 2 else token for index, token in enumerate(tokens)], name

    return sorted(names, key=build_key)


def normalize_name(name: str) -> str:
    """Return a key that ignores letter case, repeated whitespace and Unicode composition."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return the first spelling of each normalized name, in order of first occurrence."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(normalize_name(name), name)
    return list(spellings.values())


def format_names(names: Iterable[Any], max_count: int = 4) -> str:
    """Quote the first `max_count` names, and count the others."""
    all_names = list(names)
    omitted_count = len(all_names) - max_count
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(quote_value, all_names[:max_count])) + suffix


def quote_value(value: Any) -> str:
    text = str(value)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[:_MAX_QUOTED_LENGTH] + "…")


def format_location(source: str, row_number: Any, column: Any) -> str:
    return f"{source}: row {row_number}, column {quote_value(column)}"


def split_names(values: Iterable[str]) -> list[str]:
    """Return the names in the comma-separated values of a repeatable option."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]
