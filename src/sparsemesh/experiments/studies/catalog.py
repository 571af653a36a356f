"""The built-in studies. This module does not import numpy, so listing them is fast."""

import difflib
from pathlib import Path

from sparsemesh.errors import InputError

BUILTIN_STUDIES = {
    path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))
}


def find_study(name: str) -> Path:
    if name in BUILTIN_STUDIES:
        return BUILTIN_STUDIES[name]
    if Path(name).is_file():
        return Path(name)
    close_matches = difflib.get_close_matches(name, BUILTIN_STUDIES, 1)
    hint = f"did you mean {close_matches[0]}?" if close_matches else "`sparsemesh study` lists them"
    raise InputError(f"{name}: is neither a file nor a built-in study; {hint}")
