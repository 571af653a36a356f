"""Converts a Python caller's arrays and data frames to tables."""

from typing import Any

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.columns import convert_sheet
from sparsemesh.data.matrices import Arrays, convert_arrays, convert_vector
from sparsemesh.data.sheet import build_frame_sheet
from sparsemesh.data.table import Table


def is_data_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def convert_to_table(X: Any, y: Any, source: str, options: ReadingOptions) -> Table:
    """`X` is an array, a list of rows, a sparse matrix, or a data frame that may contain `y`."""
    if not is_data_frame(X):
        return convert_arrays(Arrays(source, X, y), options)
    response = None if y is None else convert_vector(y, "y", len(X), source)
    return convert_sheet(build_frame_sheet(source, X), options, response, detect_index=False)
