"""The check that every command makes before it writes to an output directory."""

import os
from collections.abc import Mapping
from pathlib import Path

from sparsemesh.errors import InputError


def check_output_directory(
    directory: Path,
    outputs: Mapping[str, str],
    *,
    overwrite: bool = False,
    exclusive: bool = False,
    hint: str = "",
) -> None:
    """Raise `InputError` unless a command may write to `directory`, which need not exist.

    `outputs` maps the glob pattern of each file that only `overwrite` may replace to a description
    for the error message, to which `hint` is appended. With `exclusive`, a directory that matches
    none of the patterns must be empty, even with `overwrite`.
    """
    existing = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"--out {directory}: cannot write there: {existing} is not a directory")
    if not os.access(existing, os.W_OK):
        raise InputError(f"--out {directory}: cannot write there: {existing} is read-only")
    for pattern, description in outputs.items():
        if path := next(directory.glob(pattern), None):
            if overwrite:
                return
            raise InputError(
                f"--out {directory} already holds {description} ({path.name}); "
                f"choose another directory or add --overwrite{hint}"
            )
    if exclusive and any(directory.glob("*")):
        raise InputError(f"--out {directory} is not empty; choose another directory")
