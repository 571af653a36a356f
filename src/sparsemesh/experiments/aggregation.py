"""Statistics over an experiment's seeds, and the tables that show them."""

import math
import statistics
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from sparsemesh.results.findings import Table


class SeedStatistics(NamedTuple):
    """The standard deviation and standard error are None for a single seed."""

    mean: float | None = None
    standard_deviation: float | None = None
    standard_error: float | None = None
    minimum: float | None = None
    maximum: float | None = None


def compute_statistics(values: Iterable[float | None]) -> SeedStatistics:
    """All fields are None if any value is None or not finite.

    Excluding the seeds on which an arm failed would bias the statistics in its favor.
    """
    sample = []
    for value in values:
        if value is None or not math.isfinite(value):
            return SeedStatistics()
        sample.append(value)
    deviation = float(statistics.stdev(sample)) if len(sample) > 1 else None
    error = None if deviation is None else deviation / math.sqrt(len(sample))
    return SeedStatistics(statistics.fmean(sample), deviation, error, min(sample), max(sample))


def build_table(
    name: str, title: str, columns: Sequence[str | None], rows: Iterable[Sequence[Any]]
) -> Table:
    """Omits each column whose heading is None, such as the case's label when nothing is swept."""
    headings = [heading for heading in columns if heading]
    return Table(name, title, headings, [list(compress(row, columns)) for row in rows])
