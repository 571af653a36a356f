"""Decides whether the nodes' responses are two class labels, and codes them as −1 and +1."""

from collections import Counter
from typing import Any

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.description import TableDescription, require_same
from sparsemesh.data.names import format_names, normalize_name, quote_value
from sparsemesh.data.table import Table, sort_class_names
from sparsemesh.errors import InputError

# A small node has only one or two values of a continuous response too, but they seldom repeat.
MIN_ROWS_PER_LABEL = 2
# A site that redacts text sends a label or level only if this many rows have it. A policy limit.
MIN_ROWS_PER_SHARED_VALUE = 3


def encode_response(
    table: Table, labels: list[Any] | None, class_names: list[str] | None
) -> Floats:
    """Code `labels` as −1 and +1. Without labels, code `class_names` as 0 and 1, or keep `y`."""
    if table.class_names and class_names:
        positive_key = normalize_name(class_names[1])
        is_positive = [normalize_name(name) == positive_key for name in table.class_names]
        return np.where(is_positive, 1.0, -1.0 if labels else 0.0)[table.y.astype(int)]
    return table.y if labels is None else np.where(table.y == labels[1], 1.0, -1.0)


def merge_labels(descriptions: dict[str, TableDescription]) -> list[Any] | None:
    """Return the negative and the positive label, or None if the response is not binary."""
    # A node that withheld all its responses checks them against the labels itself.
    tables = [t for t in descriptions.values() if t.frequent_responses or not t.has_withheld_label]
    if tables:
        require_same(
            tables, lambda t: f"{'words' if _has_class_names(t) else 'numbers'} as responses"
        )
    if any(table.other_response_count for table in tables):
        return None
    values = [value for table in tables for value in table.frequent_responses]
    _require_shared_labels(descriptions, values)
    if not _has_class_names(tables[0]):
        _require_same_coding(descriptions)
        return sorted(set(values)) if len(set(values)) == 2 else None
    class_names = sort_class_names(values)
    if len(class_names) == 2:
        return class_names
    node_counts = Counter(map(normalize_name, values))
    outlier = min(
        reversed(tables),
        key=lambda table: min(node_counts[normalize_name(v)] for v in table.frequent_responses),
    )
    raise InputError(
        f"{outlier.source}: has the response {format_names(outlier.frequent_responses)}, and all "
        f"nodes together have {format_names(class_names)}; there must be two words in all"
    )


def _has_class_names(table: TableDescription) -> bool:
    return any(isinstance(value, str) for value in table.frequent_responses)


def _require_shared_labels(descriptions: dict[str, TableDescription], values: list[Any]) -> None:
    """`values` are the responses that the nodes sent."""
    node_ids = [node_id for node_id, table in descriptions.items() if table.has_withheld_label]
    if node_ids and len({normalize_name(str(value)) for value in values}) < 2:
        raise InputError(
            f"node {format_names(node_ids)} withheld a response that fewer than "
            f"{MIN_ROWS_PER_SHARED_VALUE} of its rows have, and the nodes did not send two labels; "
            "code the response as numbers, and give --positive-above or --no-code-labels"
        )


def _require_same_coding(descriptions: dict[str, TableDescription]) -> None:
    """Refuse numeric responses that are binary at every node, but not with the same values."""
    node_values = {
        node_id: tuple(sorted(table.frequent_responses)) for node_id, table in descriptions.items()
    }
    pairs = Counter(values for values in node_values.values() if len(values) == 2)
    row_count = sum(table.row_count for table in descriptions.values())
    if not pairs or row_count < MIN_ROWS_PER_LABEL * sum(map(len, node_values.values())):
        return
    common_pair = pairs.most_common(1)[0][0]
    for node_id, values in node_values.items():
        if set(values) <= set(common_pair):
            continue
        threshold = max(low for low, _ in pairs)
        highs = [high for _, high in pairs]
        separates_all = threshold < min(highs) and max(values) <= max(highs)
        remedy = f"give --positive-above {threshold:.15g}" if separates_all else "code them alike"
        actual, expected = (" and ".join(f"{v:g}" for v in pair) for pair in (values, common_pair))
        raise InputError(
            f"{descriptions[node_id].source}: node {quote_value(node_id)} has the response "
            f"{actual}, but others have {expected}; {remedy} if these are two labels, "
            "or give --no-code-labels to fit the numbers"
        )
