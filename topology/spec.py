"""A run's graph as plain data, which needs neither numpy nor networkx."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sparsemesh.errors import RunWarning


class GraphSpec(NamedTuple):
    ids: list[str]
    edges: Any  # sorted pairs of indices into `ids`, as a list or an (edge_count, 2) array
    edge_attributes: list[dict[str, str]]  # in the order of `edges`; empty if no edge has any
    positions: list[list[float]] | None  # (node_count, 2)
    warnings: Sequence[RunWarning] = ()
