"""The features and labels that all nodes share, built from their table descriptions."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from sparsemesh.arrays import Matrix
from sparsemesh.data.categorical import (
    Levels,
    are_boolean,
    check_level_count,
    encode_features,
    list_feature_names,
    merge_levels,
)
from sparsemesh.data.description import TableDescription, find_mismatch, require_same
from sparsemesh.data.labels import encode_response, merge_labels
from sparsemesh.data.names import format_names, normalize_name, quote_value
from sparsemesh.data.shard import Shard
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError

# The keys of `result.json` that differ from the field names.
_STORED_KEYS = {"feature_count": "width", "file_column_count": "file_width"}


class Schema(NamedTuple):
    """Plain values only: msgpack delivers a list, and `Schema(*list)` restores it."""

    feature_count: int  # after one-hot encoding, like `features`
    features: list[str] | None = None
    # The responses coded -1 and +1, or None if the response is fitted as numbers.
    labels: list[Any] | None = None
    # The LIBSVM index of the first feature.
    first_index: int = 1
    target: str = "y"
    # The number of columns in the first node's file, used or not.
    file_column_count: int = 0
    # The feature columns before one-hot encoding, and their levels. None if none is categorical.
    columns: list[str] | None = None
    levels: Levels | None = None
    # The labels of a text response. They are coded 0 and 1 if `labels` is None.
    class_names: list[str] | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        """Read the `schema` of `result.json`."""
        field_names = {key: name for name, key in _STORED_KEYS.items()}
        return cls(**{field_names.get(key, key): value for key, value in stored.items()})

    def to_dict(self) -> dict[str, Any]:
        return {_STORED_KEYS.get(name, name): value for name, value in self._asdict().items()}

    @property
    def input_columns(self) -> list[str] | None:
        """The names of the columns that a table must have."""
        return self.columns or self.features

    def list_feature_names(self) -> list[str]:
        """The names in `features`, or x1, x2, ... if the data has none."""
        return self.features or [f"x{i + self.first_index}" for i in range(self.feature_count)]

    def is_compatible(self, other: "Schema") -> bool:
        """Whether both have the same labels and features, in any order and letter case."""
        return (
            (self.feature_count, self.labels) == (other.feature_count, other.labels)
            and _normalize_names(self.features) == _normalize_names(other.features)
            and _get_level_keys(self) == _get_level_keys(other)
        )


def build_schema(descriptions: dict[str, TableDescription]) -> Schema:
    """`descriptions` is keyed by node id. The first node sets the columns' order and spelling."""
    tables = list(descriptions.values())
    first = tables[0]
    if unknown := set.intersection(*(set(table.unknown_drops) for table in tables)):
        raise InputError(
            f"{first.source}: has no column {format_names(sorted(unknown))} for --drop"
        )
    require_same(tables, _describe_layout)
    labels = merge_labels(descriptions)
    if first.is_libsvm:
        first_index = 0 if any(table.uses_index_zero for table in tables) else 1
        feature_count = max(table.column_count for table in tables) - first_index
        if not feature_count:
            raise InputError(f"{first.source}: has no features")
        return Schema(feature_count, None, labels, first_index)
    _require_same_columns(tables)
    require_same(tables, lambda table: f"{table.column_count:,} features")
    schema = Schema(
        first.column_count,
        first.features,
        labels,
        target=first.target,
        class_names=labels if labels and isinstance(labels[0], str) else None,
        file_column_count=first.column_count + len(first.dropped_columns) + 1,
    )
    if not first.features or not (levels := _build_levels(tables, first.features)):
        return schema
    if not (features := list_feature_names(first.features, levels)):
        raise InputError(f"{first.source}: has no features, as every level is too rare to be sent")
    if repeated := [name for name, count in Counter(features).items() if count > 1]:
        raise InputError(
            f"{first.source}: one-hot encoding repeats the column name {format_names(repeated)}; "
            "rename the column"
        )
    return schema._replace(
        feature_count=len(features), features=features, columns=first.features, levels=levels
    )


def apply_schema(table: Table, schema: Schema) -> Shard:
    """Order and encode the table's columns, and code its response, as the schema says."""
    X = align_libsvm_columns(table.X, schema) if table.is_libsvm else table.X
    if table.features and (columns := schema.input_columns):
        if table.features != columns:
            index_by_key = {normalize_name(name): i for i, name in enumerate(table.features)}
            X = X.take([index_by_key[normalize_name(name)] for name in columns], axis=1)
        if table.levels:
            X = encode_features(X, columns, table.levels, schema.levels or {})
    return Shard(X, encode_response(table, schema.labels, schema.class_names))


def align_libsvm_columns(X: Matrix, schema: Schema) -> Matrix:
    X = X[:, schema.first_index :]
    X.resize(X.shape[0], schema.feature_count)
    return X


def group_levels(tables: list[TableDescription]) -> dict[str, dict[int, list[str]]]:
    """Map each categorical column's normalized name to its levels by index into `tables`."""
    grouped: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for index, table in enumerate(tables):
        for column, levels in table.levels.items():
            grouped[normalize_name(column)][index] = levels
    return grouped


def _build_levels(tables: list[TableDescription], columns: list[str]) -> Levels:
    """Return the levels over all nodes of each column that is neither numeric nor boolean."""
    grouped, row_count = group_levels(tables), sum(table.row_count for table in tables)
    levels: Levels = {}
    for column in columns:
        key = normalize_name(column)
        node_levels = grouped.get(key, {})
        merged = merge_levels(list(node_levels.values()))
        redacted = [t for t in tables if key in _normalize_names(t.withheld_level_columns)]
        if are_boolean(merged) and not redacted:
            continue
        if numeric := [table for index, table in enumerate(tables) if index not in node_levels]:
            with_text = [tables[i] for i, names in node_levels.items() if not are_boolean(names)]
            text, name = (with_text + redacted)[0], quote_value(column)
            raise InputError(
                f"{text.source}: has text in column {name}, but {numeric[0].source} has only "
                f"numbers; correct it, --drop the column, or give --categorical {name}"
            )
        check_level_count("all nodes together", column, len(merged), row_count)
        levels[column] = merged
    return levels


def _describe_layout(table: TableDescription) -> str:
    if table.is_libsvm:
        return "LIBSVM indices"
    return "a table of columns" if table.features else "a matrix with no column names"


def _normalize_names(names: list[str] | None) -> frozenset[str]:
    return frozenset(map(normalize_name, names or ()))


def _get_level_keys(schema: Schema) -> dict[str, frozenset[str]]:
    levels = schema.levels or {}
    return {normalize_name(column): _normalize_names(levels[column]) for column in levels}


def _require_same_columns(tables: list[TableDescription]) -> None:
    def format_difference(table: TableDescription, other: TableDescription) -> str:
        keys = _normalize_names(other.features)
        return format_names(n for n in table.features or () if normalize_name(n) not in keys)

    if mismatch := find_mismatch(tables, lambda table: _normalize_names(table.features)):
        outlier, reference = mismatch
        differences = {
            "lacks": format_difference(reference, outlier),
            "adds": format_difference(outlier, reference),
        }
        clauses = [f"{verb} column {names}" for verb, names in differences.items() if names]
        raise InputError(
            f"{outlier.source}: {' and '.join(clauses)}, compared with {reference.source}"
        )
