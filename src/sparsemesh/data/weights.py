"""Reads a value for each feature, given as numbers or in a file."""

import re
from pathlib import Path

from sparsemesh.errors import InputError


def read_weights(values: tuple[str, ...], flag: str = "--slope-weights") -> tuple[str, ...]:
    """Expand the values of `flag` to one number each, so that nodes need no file."""
    text = ",".join(values)
    try:
        if len(values) == 1 and not re.fullmatch(r"[-+.,;\deE\s]+", text):
            text = Path(text).read_text(encoding="utf-8-sig")
        if re.search(r"\d,\d", text) and re.search(r"\d(;|\s)+\d", text):
            raise ValueError("write decimal points, and one kind of separator")
        return tuple(repr(float(item)) for item in re.split(r"[,;\s]+", text) if item)
    except (OSError, ValueError) as error:
        raise InputError(f"{flag}: {error}; expected only numbers, one for each feature") from error
