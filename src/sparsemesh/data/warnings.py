"""Warnings about the nodes' tables, derived from their descriptions."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

from sparsemesh.data.description import TableDescription
from sparsemesh.data.labels import MIN_ROWS_PER_SHARED_VALUE
from sparsemesh.data.names import deduplicate_names, format_names, normalize_name, quote_value
from sparsemesh.data.schema import Schema, group_levels
from sparsemesh.errors import RunWarning

# If more rows than this have a third value, the response is assumed to be a quantity. Not tuned.
MAX_STRAY_SHARE = 0.1
# Accents, control characters and punctuation, except the signs that distinguish A+ from A-.
_INCIDENTAL_CHARACTERS = re.compile(r"[\u0300-\u036f\x00-\x20\u200b\ufeff.,;:_*'\"]|-(?=[a-z])")


def collect_table_warnings(tables: dict[str, TableDescription], schema: Schema) -> list[RunWarning]:
    """`tables` is keyed by node id."""
    return [
        *(_check_classes(tables) if schema.labels else _check_stray_responses(tables)),
        *_check_dropped_rows(tables),
        *_check_index_columns(tables),
        *_check_level_spellings(tables, schema),
        *_check_similar_levels(schema),
        *_check_withheld_levels(tables),
    ]


def _format_nodes(node_ids: list[str]) -> str:
    return f"node{'s' if len(node_ids) > 1 else ''} {format_names(node_ids)}"


def _check_classes(tables: dict[str, TableDescription]) -> Iterator[RunWarning]:
    node_ids = [
        node_id
        for node_id, table in tables.items()
        if len(table.frequent_responses) == 1
        and table.row_count > 1
        and not table.has_withheld_label
    ]
    if node_ids:
        yield RunWarning(
            "single_class",
            node_ids,
            f"The response has only one class at {_format_nodes(node_ids)}. Check for a stuck "
            "sensor, a coding error, or one file that is sorted by its response.",
        )


def _check_stray_responses(tables: dict[str, TableDescription]) -> Iterator[RunWarning]:
    # Each node votes for its two most frequent values, with the weight of its rows.
    votes: Counter[float] = Counter()
    for table in tables.values():
        votes.update(dict.fromkeys(table.frequent_responses[:2], table.row_count))
    pair = {value for value, _ in votes.most_common(2)}
    # A lower bound, since a description does not count each value.
    stray_count = sum(
        table.other_response_count if pair & {*table.frequent_responses[:1]} else table.row_count
        for table in tables.values()
    )
    node_ids = [
        node_id
        for node_id, table in tables.items()
        if table.other_response_count or {*table.frequent_responses} - pair
    ]
    row_count = sum(table.row_count for table in tables.values())
    strays = sorted({v for table in tables.values() for v in table.frequent_responses} - pair)
    if node_ids and stray_count <= MAX_STRAY_SHARE * row_count:
        values = format_names(f"{value:g}" for value in strays) or "other values"
        yield RunWarning(
            "stray_responses",
            node_ids,
            f"The response is mostly {' or '.join(f'{value:g}' for value in sorted(pair))}, but "
            f"also has {values} at {_format_nodes(node_ids)}, so it was fitted as numbers and not "
            "as two classes. Correct those rows, or give --no-code-labels if it is a quantity.",
        )


def _check_dropped_rows(tables: dict[str, TableDescription]) -> Iterator[RunWarning]:
    affected = {
        node_id: table
        for node_id, table in tables.items()
        if table.dropped_row_count > table.row_count
    }
    if affected:
        dropped_count = sum(table.dropped_row_count for table in affected.values())
        input_count = dropped_count + sum(table.row_count for table in affected.values())
        yield RunWarning(
            "dropped_rows",
            list(affected),
            f"--missing drop removed most rows of {_format_nodes(list(affected))} "
            f"({dropped_count:,} of {input_count:,}). To keep them, --drop the columns that have "
            "the most missing values.",
        )


def _check_index_columns(tables: dict[str, TableDescription]) -> Iterator[RunWarning]:
    nodes_by_column = defaultdict(list)
    for node_id, table in tables.items():
        for column in table.index_columns:
            nodes_by_column[column].append(node_id)
    for column, node_ids in nodes_by_column.items():
        name = quote_value(column)
        subject = f"Column {name}" if column else "The unnamed first column"
        remedy = (
            f"Give --keep {name} if it is a feature, or --drop {name} to confirm."
            if column
            else "Name it if it is a feature."
        )
        yield RunWarning(
            "index_column",
            node_ids,
            f"{subject} was left out as a row index at {_format_nodes(node_ids)}. {remedy}",
        )


def _check_level_spellings(
    tables: dict[str, TableDescription], schema: Schema
) -> Iterator[RunWarning]:
    """Letter case can be significant, as in the genotypes AA, Aa and aa."""
    all_ids, grouped = list(tables), group_levels(list(tables.values()))
    for column, levels in (schema.levels or {}).items():
        level_by_key = {normalize_name(level): level for level in levels}
        variants = {
            all_ids[index]: sorted(set(node_levels) - set(levels))
            for index, node_levels in grouped[normalize_name(column)].items()
        }
        if node_ids := [node_id for node_id, spellings in variants.items() if spellings]:
            example = variants[node_ids[0]][0]
            yield RunWarning(
                "merged_levels",
                node_ids,
                f"Column {quote_value(column)} has levels that differ only in case or spacing at "
                f"{_format_nodes(node_ids)}: {quote_value(example)} was read as "
                f"{quote_value(level_by_key[normalize_name(example)])}. Rename them if they are "
                "different levels.",
            )


def _check_withheld_levels(tables: dict[str, TableDescription]) -> Iterator[RunWarning]:
    if node_ids := [node_id for node_id, table in tables.items() if table.withheld_level_columns]:
        columns = (name for table in tables.values() for name in table.withheld_level_columns)
        yield RunWarning(
            "withheld_levels",
            node_ids,
            f"Column {format_names(deduplicate_names(columns))} has levels that fewer than "
            f"{MIN_ROWS_PER_SHARED_VALUE} rows share at {_format_nodes(node_ids)}, which were not "
            "sent. Unless another node sent the level, those rows are zero in all of the column's "
            "indicators. Merge rare levels, --drop the column if it identifies rows, or give the "
            "sites --allow text,totals.",
        )


def _check_similar_levels(schema: Schema) -> Iterator[RunWarning]:
    for column, levels in (schema.levels or {}).items():
        levels_by_key = defaultdict(list)
        for level in levels:
            decomposed = unicodedata.normalize("NFKD", level.casefold())
            levels_by_key[_INCIDENTAL_CHARACTERS.sub("", decomposed)].append(level)
        if similar := [level for group in levels_by_key.values() if group[1:] for level in group]:
            yield RunWarning(
                "similar_levels",
                [],
                f"Column {quote_value(column)} has separate levels that differ only in accents or "
                f"punctuation: {format_names(similar)}. Spell them alike if they are one level.",
            )
