"""Reads one node's file into a table."""

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.columns import convert_sheet
from sparsemesh.data.compression import strip_compression_suffix
from sparsemesh.data.formats import FORMATS, get_declared_format, load_file
from sparsemesh.data.matrices import Arrays, convert_arrays
from sparsemesh.data.table import Table


def read_table(path: Path, options: ReadingOptions) -> Table:
    content = load_file(path, options)
    if isinstance(content, Arrays):
        return convert_arrays(content, options)
    return convert_sheet(content, options)


def preload_readers(paths: Iterable[Path], options: ReadingOptions) -> None:
    """Import these files' readers, for forked nodes to share. Opens none of the files."""
    # Otherwise importing pyarrow, as pandas and scikit-learn do, starts a thread before the fork.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    for path in paths:
        # LIBSVM files usually have no extension.
        default_format = FORMATS["csv" if strip_compression_suffix(path).suffix else "libsvm"]
        for module in (get_declared_format(path, options) or default_format).modules:
            import_module(module)
