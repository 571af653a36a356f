"""Reads the rows to predict, and matches their columns to a fitted schema."""

from pathlib import Path

import numpy as np

from sparsemesh.arrays import Floats, Ints, Matrix
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.categorical import Levels, encode_features
from sparsemesh.data.columns import ColumnSelector, get_column_names
from sparsemesh.data.features import ColumnType, parse_features
from sparsemesh.data.formats import load_file
from sparsemesh.data.matrices import Arrays, append_thresholds, convert_matrix
from sparsemesh.data.names import format_location, format_names, normalize_name, quote_value
from sparsemesh.data.schema import Schema, align_libsvm_columns
from sparsemesh.data.sheet import Sheet
from sparsemesh.data.table import (
    Table,
    describe_first_missing,
    find_incomplete_rows,
    ignore_imputed,
)
from sparsemesh.errors import InputError


def read_features(path: Path, options: ReadingOptions, schema: Schema) -> Matrix:
    """No row is ever dropped, so the predictions correspond to the file's rows."""
    return extract_features(load_file(path, options), options, schema)


def extract_features(content: Sheet | Arrays, options: ReadingOptions, schema: Schema) -> Matrix:
    """Return X (rows, schema.feature_count). A matrix must already be one-hot encoded."""
    source = content.source
    if isinstance(content, Sheet):
        X = _extract_sheet_features(content, options, schema)
    else:
        X = convert_matrix(content.X, source)
        X = X if content.thresholds is None else append_thresholds(X, content)
        if content.is_libsvm:
            if schema.first_index and (X.indices == 0).any():
                raise InputError(f"{source}: uses index 0, but the fitted data starts at index 1")
            X = align_libsvm_columns(X, schema)
        names = schema.features if X.shape[1] == schema.feature_count else None
        _require_complete_rows(source, X, names, np.arange(1, X.shape[0] + 1), options)
    if X.shape[1] != schema.feature_count:
        raise InputError(
            f"{source}: has {X.shape[1]:,} features, but the fit has {schema.feature_count:,}"
            + (" after one-hot encoding; give a table with column names" if schema.levels else "")
        )
    return X


def _require_complete_rows(
    source: str, X: Matrix, names: list[str] | None, row_numbers: Ints, options: ReadingOptions
) -> None:
    if not len(row_numbers):
        raise InputError(f"{source}: has no rows of data")
    table = ignore_imputed(Table(source, X, np.zeros(len(row_numbers)), names), options)
    if find_incomplete_rows(table).any():
        raise InputError(describe_first_missing(table, row_numbers))


def _extract_sheet_features(sheet: Sheet, options: ReadingOptions, schema: Schema) -> Floats:
    names = _resolve_column_names(sheet, options, schema)
    selector = ColumnSelector(sheet, names, options)
    columns, levels = schema.input_columns, schema.levels or {}
    column_types: dict[int, ColumnType]
    if columns:
        column_types = {
            selector.take_column(name, "the fit"): "categorical" if name in levels else "numeric"
            for name in columns
        }
    else:
        selector.remaining.pop(normalize_name(schema.target), None)
        selector.drop_index_columns()
        column_types = dict.fromkeys(selector.remaining.values(), "numeric")
    decimal = selector.detect_decimal(column_types)
    X, local_levels = parse_features(sheet, names, column_types, decimal)
    local_columns = [names[index] for index in column_types]
    _require_complete_rows(sheet.source, X, local_columns, sheet.row_numbers, options)
    if not (columns and levels):
        return X
    if options.unseen_levels == "refuse":
        for codes, column, local_column in zip(X.T, columns, local_columns, strict=True):
            if column in levels:
                _require_known_levels(
                    sheet, column, codes, local_levels.get(local_column, []), levels
                )
    return encode_features(X, columns, local_levels, levels)


def _require_known_levels(
    sheet: Sheet, column: str, codes: Floats, local_levels: list[str], levels: Levels
) -> None:
    known_keys = set(map(normalize_name, levels[column]))
    for code, level in enumerate(local_levels):
        if normalize_name(level) not in known_keys:
            row_number = sheet.row_numbers[np.argmax(codes == code)]
            raise InputError(
                f"{format_location(sheet.source, row_number, column)}: {quote_value(level)} is "
                f"not among the fitted levels {format_names(levels[column])}; correct it, or give "
                "--unseen-levels zero to set the column's one-hot features to 0"
            )


def _resolve_column_names(sheet: Sheet, options: ReadingOptions, schema: Schema) -> list[str]:
    """Without a header, the columns are the features, or a fitted file's with optional response."""
    column_count, columns = len(sheet.columns), schema.input_columns
    if sheet.names is not None or columns is None:
        return get_column_names(sheet, options, column_count)
    if column_count == len(columns):
        return columns
    if column_count == schema.file_column_count:
        return get_column_names(sheet, options, column_count)
    if column_count == schema.file_column_count - 1:
        names = get_column_names(sheet, options, schema.file_column_count)
        return [name for name in names if name != schema.target]
    raise InputError(
        f"{sheet.source}: has no header and {column_count} columns, "
        f"but the fitted files had {schema.file_column_count}"
    )
