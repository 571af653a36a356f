"""Atomic writes, and the format version of stored files."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2


def write_atomically(path: Path, content: str | bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def check_format(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `record`, or raise `ValueError` if a later release wrote it."""
    if record["format"] > FORMAT_VERSION:
        raise ValueError(f"it has format {record['format']}; upgrade sparsemesh")
    return dict(record)
