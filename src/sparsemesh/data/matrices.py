"""Validates data that is given as a matrix and a vector, with no column names."""

from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Matrix
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.cells import format_cell
from sparsemesh.data.failures import translate_read_errors
from sparsemesh.data.table import Table, finalize_table, parse_response
from sparsemesh.errors import InputError


class Arrays(NamedTuple):
    """Unvalidated values for the fields of a Table that have these names."""

    source: str
    X: Any
    y: Any
    groups: Any = None
    is_libsvm: bool = False
    thresholds: Any = None


def convert_matrix(X: Any, source: str) -> Matrix:
    """Return a float64 matrix: C-contiguous if `X` is dense, and CSR if it is sparse."""
    is_sparse = hasattr(X, "tocsr")
    with translate_read_errors(f"{source}: X", "a matrix of numbers"):
        X = X if is_sparse else np.asarray(X)
        if X.ndim != 2:
            raise InputError(f"{source}: X must be rows × features, but has shape {X.shape}")
        if X.dtype.kind not in "biufO":
            raise InputError(f"{source}: X must hold real numbers, not {X.dtype}")
        if not is_sparse:
            return np.ascontiguousarray(X, dtype=np.float64)
        from scipy.sparse import csr_array

        if hasattr(X, "check_format"):
            X.check_format()  # Indices out of range would crash scipy's compiled code.
        X = csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        return X


def convert_vector(values: Any, name: str, row_count: int, source: str) -> Array:
    """Return numbers or text of shape (row_count,). Errors call the vector `name`."""
    with translate_read_errors(f"{source}: {name}", "a vector"):
        if hasattr(values, "notna"):
            values = values.astype(object).where(values.notna(), None)
        vector = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if vector.dtype.kind == "S":
            vector = vector.astype(str)
    if vector.shape not in ((row_count,), (row_count, 1), (1, row_count)):
        raise InputError(f"{source}: X has {row_count:,} rows, but {name} has shape {vector.shape}")
    if vector.dtype.kind not in "biufOU":
        raise InputError(f"{source}: {name} must hold real numbers or text, not {vector.dtype}")
    return vector.ravel()


def parse_node_ids(groups: Any, row_count: int, source: str) -> list[str]:
    cells = convert_vector(groups, "the list of nodes", row_count, source)
    if cells.dtype == object:
        ids = list(map(format_cell, cells))
    else:  # Format each distinct value only once.
        values, inverse = np.unique(cells, return_inverse=True)
        ids = np.array(list(map(format_cell, values.tolist())), dtype=object)[inverse].tolist()
    if "" in ids:
        raise InputError(f"{source}: the node id of row {ids.index('') + 1} is missing")
    return ids


def append_thresholds(X: Matrix, arrays: Arrays) -> Matrix:
    column = convert_vector(arrays.thresholds, "the thresholds", X.shape[0], arrays.source)
    column = convert_matrix(column[:, None], arrays.source)
    if isinstance(X, np.ndarray):
        return np.hstack([X, column])
    from scipy import sparse

    return sparse.hstack([X, sparse.csr_array(column)], format="csr")


def convert_arrays(arrays: Arrays, options: ReadingOptions) -> Table:
    source, target = arrays.source, options.target or "y"
    X = convert_matrix(arrays.X, source)
    if arrays.y is None:
        raise InputError(f"{source}: has X but no response named {target!r}")
    if options.drop or options.columns or options.categorical:
        raise InputError(
            f"{source}: --drop, --columns and --categorical apply to tables, not to a matrix"
        )
    if options.node_column and arrays.groups is None:
        raise InputError(f"{source}: has nothing named {options.node_column!r} for --node-column")
    if options.threshold_column:
        if arrays.thresholds is None:
            raise InputError(
                f"{source}: has nothing named {options.threshold_column!r} for "
                "--threshold-column; give a table, or a file with that array"
            )
        X = append_thresholds(X, arrays)
    row_count = X.shape[0]
    row_numbers = np.arange(1, row_count + 1)
    response = convert_vector(arrays.y, target, row_count, source)
    y, class_names = parse_response(response, row_numbers, source, target)
    groups = None if arrays.groups is None else parse_node_ids(arrays.groups, row_count, source)
    table = Table(
        source,
        X,
        y,
        target=target,
        class_names=class_names,
        is_libsvm=arrays.is_libsvm,
        groups=groups,
    )
    return finalize_table(table, row_numbers, options)
