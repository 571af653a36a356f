"""Assigns each column of a sheet its role: feature, response, node id, index or dropped."""

from collections.abc import Iterable
from itertools import pairwise

from sparsemesh.arrays import Array
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.cells import detect_decimal_mark, format_cell, is_text
from sparsemesh.data.delimited import SAMPLE_ROW_COUNT
from sparsemesh.data.features import ColumnType, check_level_counts, parse_features
from sparsemesh.data.names import (
    format_location,
    format_names,
    normalize_name,
    quote_value,
    split_names,
)
from sparsemesh.data.sheet import DEFAULT_TARGETS, Sheet
from sparsemesh.data.table import Table, finalize_table, parse_response
from sparsemesh.errors import InputError

# Names that R's packages give to row names.
ROW_NAME_HEADERS = {"", "rownames", "row.names", "row_names", "...1"}
# A leading column with one of these names is an index if it holds distinct keys.
INDEX_NAMES = {"index", "id", "#", "no.", "nr."}
# These also name measurements, such as nitric oxide, so integer keys must be increasing too.
AMBIGUOUS_INDEX_NAMES = {"no", "nr", "row"}
# Fewer rows may count 1, 2, 3 by coincidence.
MIN_COUNTER_LENGTH = 5


class ColumnSelector:
    """Selects a sheet's columns by name.

    `remaining` maps the normalized name of each column that has no role yet to its index.
    """

    def __init__(self, sheet: Sheet, names: list[str], options: ReadingOptions) -> None:
        self.sheet, self.names, self.options = sheet, names, options
        self.remaining: dict[str, int] = {}
        for index, name in enumerate(names):
            if index and not name:
                raise InputError(f"{sheet.source}: column {index + 1} has values but no name")
            if self.remaining.setdefault(normalize_name(name), index) != index:
                raise InputError(
                    f"{sheet.source}: two columns are named {quote_value(name)}, ignoring case; "
                    "rename one, or give --header no if the first row is data"
                )

    def find_column(self, name: str, purpose: str) -> int:
        if normalize_name(name) not in self.remaining:
            available = format_names((self.names[index] for index in self.remaining.values()), 8)
            raise InputError(
                f"{self.sheet.source}: has no column {quote_value(name)} for {purpose}; "
                f"there are {available or 'no others'}"
            )
        return self.remaining[normalize_name(name)]

    def take_column(self, name: str, purpose: str) -> int:
        index = self.find_column(name, purpose)
        del self.remaining[normalize_name(name)]
        return index

    def resolve_names(self, values: Iterable[str]) -> list[str]:
        """Split an option's values at commas, except a value that is a column's whole name."""
        keys = set(map(normalize_name, self.names))
        return [
            name
            for value in values
            for name in ([value] if normalize_name(value) in keys else split_names([value]))
        ]

    def drop_columns(self) -> list[str]:
        """Apply --drop, and return the names that match no column."""
        names = self.resolve_names(self.options.drop)
        unknown = [name for name in names if normalize_name(name) not in self.remaining]
        for name in names:
            self.remaining.pop(normalize_name(name), None)
        return unknown

    def take_target(self) -> int:
        if self.options.target:
            return self.take_column(self.options.target, "--target")
        candidates = [name for name in DEFAULT_TARGETS if name in self.remaining]
        if len(candidates) == 1:
            return self.remaining.pop(candidates[0])
        if self.sheet.names is None and self.remaining and not candidates:
            if self.sheet.has_blank_last_column and not self.options.columns:
                raise InputError(
                    f"{self.sheet.source}: the last column is empty; "
                    f"give --target {len(self.names)} if the one before it is the response"
                )
            return self.remaining.popitem()[1]
        raise InputError(
            f"{self.sheet.source}: give --target to say which column is the response; "
            f"its header has {format_names(candidates or self.names, 8)}"
        )

    def drop_index_columns(self) -> list[str]:
        """Drop the leading columns that only identify rows, and return their names."""
        kept_names = self.resolve_names(self.options.keep + self.options.categorical)
        kept_keys = set(map(normalize_name, kept_names))
        dropped = []
        for key, index in list(self.remaining.items()):
            if key in kept_keys or not self._is_index(key, index):
                break
            dropped.append(self.names[self.remaining.pop(key)])
        return dropped

    def _is_index(self, key: str, index: int) -> bool:
        if key in ROW_NAME_HEADERS or key.startswith("unnamed: 0"):
            return True
        cells = list(map(format_cell, self.sheet.columns[index].tolist()))
        has_fractions = any(("." in cell or "," in cell) and not is_text(cell) for cell in cells)
        if has_fractions or len(set(cells)) < len(cells):
            return False
        if key in INDEX_NAMES:
            return True
        if key in AMBIGUOUS_INDEX_NAMES:
            if all(map(is_text, cells)) or _are_increasing_integers(cells):
                return True
        elif not _is_counter(cells):
            return False
        name = quote_value(self.names[index])
        raise InputError(
            f"{self.sheet.source}: column {name} may be a row index or a feature; "
            f"give --drop {name} or --keep {name}"
        )

    def get_column_types(self) -> dict[int, ColumnType]:
        """Apply --categorical to the remaining columns."""
        names = self.resolve_names(self.options.categorical)
        declared = {self.find_column(name, "--categorical") for name in names}
        return {
            index: "categorical" if index in declared else "auto"
            for index in self.remaining.values()
        }

    def detect_decimal(self, column_types: dict[int, ColumnType]) -> str:
        """Return the decimal mark of the columns that may hold numbers."""
        if self.options.decimal != "auto":
            return self.options.decimal
        if self.sheet.has_decimal_points:
            return "point"
        unparsed = [
            self.sheet.columns[index]
            for index, column_type in column_types.items()
            if column_type != "categorical" and self.sheet.columns[index].dtype == object
        ]
        numeric = [cells for cells in unparsed if not _is_mostly_text(cells[:SAMPLE_ROW_COUNT])]
        return detect_decimal_mark(numeric, self.sheet.source, self.sheet.points_may_group)


def _is_mostly_text(cells: Array) -> bool:
    return 2 * sum(map(is_text, cells)) > len(cells)


def _are_increasing_integers(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and all(a < b for a, b in pairwise(map(int, cells)))


def _is_counter(cells: list[str]) -> bool:
    return len(cells) >= MIN_COUNTER_LENGTH and any(
        all(cell == str(count) for count, cell in enumerate(cells, start)) for start in (0, 1)
    )


def get_column_names(sheet: Sheet, options: ReadingOptions, column_count: int) -> list[str]:
    """Return the names from --columns, else from the header, else 1, 2, 3, ..."""
    given = split_names(options.columns)
    if given and len(given) != column_count:
        raise InputError(
            f"{sheet.source}: has {column_count} columns, but --columns names {len(given)}"
        )
    return given or sheet.names or [str(index + 1) for index in range(column_count)]


def convert_sheet(
    sheet: Sheet, options: ReadingOptions, response: Array | None = None, detect_index: bool = True
) -> Table:
    """`response` (rows,) is for a sheet that has no response column."""
    if not len(sheet.row_numbers):
        raise InputError(f"{sheet.source}: has no rows of data")
    names = get_column_names(sheet, options, len(sheet.columns))
    selector = ColumnSelector(sheet, names, options)
    groups = _take_node_ids(selector, options.node_column) if options.node_column else None
    unknown_drops = selector.drop_columns()
    target = "y"
    target_type: dict[int, ColumnType] = {}
    if response is None:
        index = selector.take_target()
        target, response, target_type = names[index], sheet.columns[index], {index: "auto"}
    elif options.target:
        raise InputError(f"{sheet.source}: give either y or --target, not both")
    threshold_type: dict[int, ColumnType] = {}
    if options.threshold_column:  # it is fitted as the last feature
        threshold_type[selector.take_column(options.threshold_column, "--threshold-column")] = (
            "numeric"
        )
    index_columns = selector.drop_index_columns() if detect_index else []
    feature_types = selector.get_column_types() | threshold_type
    used_types = feature_types | target_type
    decimal = selector.detect_decimal(used_types)
    features = [names[index] for index in feature_types]
    X, levels = parse_features(sheet, names, feature_types, decimal)
    check_level_counts(sheet.source, X, features, levels)
    y, class_names = parse_response(response, sheet.row_numbers, sheet.source, target, decimal)
    table = Table(
        sheet.source,
        X,
        y,
        features=features,
        target=target,
        class_names=class_names,
        groups=groups,
        dropped_columns=[name for index, name in enumerate(names) if index not in used_types],
        unknown_drops=unknown_drops,
        levels=levels,
        index_columns=index_columns,
    )
    return finalize_table(table, sheet.row_numbers, options)


def _take_node_ids(selector: ColumnSelector, name: str) -> list[str]:
    sheet = selector.sheet
    cells = sheet.columns[selector.take_column(name, "--node-column")]
    node_ids = list(map(format_cell, cells.tolist()))
    if "" in node_ids:
        location = format_location(sheet.source, sheet.row_numbers[node_ids.index("")], name)
        raise InputError(f"{location}: the node id is missing")
    return node_ids
