"""Loads a user's class, named as FILE.py:NAME."""

import functools
import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sparsemesh.errors import InputError


def load_user_class(flag: str, text: str, base_class: type, built_in_names: Iterable[str]) -> Any:
    file_name, _, class_name = text.rpartition(":")
    if not file_name.endswith(".py"):
        names = ", ".join(built_in_names)
        raise InputError(f"{flag} must be one of {names} or FILE.py:NAME, not {text!r}")
    try:
        path = Path(file_name).resolve()
        user_class = _run_file(path, Path(file_name).stat().st_mtime_ns).get(class_name)
    except Exception as error:
        raise InputError(f"{flag} {text}: {type(error).__name__}: {error}") from error
    if not (isinstance(user_class, type) and issubclass(user_class, base_class)):
        raise InputError(
            f"{flag} {text}: the file has no {base_class.__name__} subclass of that name"
        )
    if missing := sorted(getattr(user_class, "__abstractmethods__", ())):
        raise InputError(f"{flag} {text}: the class must define {', '.join(missing)}")
    return user_class


@functools.cache
def _run_file(path: Path, modification_time: int) -> dict[str, object]:
    return runpy.run_path(str(path))
