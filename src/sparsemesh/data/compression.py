"""Opens files that may be compressed, as their extension says."""

from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

_MODULE_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _MODULE_BY_SUFFIX else path


def open_decompressed(path: Path) -> BinaryIO:
    """Decompresses into memory, because most readers seek."""
    if module := _MODULE_BY_SUFFIX.get(path.suffix.lower()):
        return BytesIO(import_module(module).decompress(path.read_bytes()))
    return path.open("rb")
