"""Every round's estimates, for `--trace`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints

UNCHANGED = np.inf  # in place of a paused node's estimate


class Costs(NamedTuple):
    """A block's totals so far."""

    messages: int
    bytes: int
    network_seconds: float | None


class Trace:
    """Keeps every λ that is iterated on, since which one matters is known only at the end."""

    def __init__(self) -> None:
        # For each job in turn: first round, last round, values of λ, the features that
        # are not zero everywhere, and their estimates.
        self._spans_by_job: list[list[tuple[int, int, Floats, Ints, Floats]]] = []
        self._current_nodes: Ints | None = None
        self.costs: list[Costs] = []  # after each round
        # Each node's jobs and its row in them, so that one component need not search the others.
        self._rows_by_node = defaultdict[int, list[tuple[int, int]]](list)

    def record_span(self, first: int, last: int, nodes: Ints, lams: Floats, coef: Floats) -> None:
        """Record the estimates after each of the rounds `first` to `last`, counted from 1."""
        if nodes is not self._current_nodes:
            for row, node in enumerate(nodes.tolist()):
                self._rows_by_node[node].append((len(self._spans_by_job), row))
            self._spans_by_job.append([])
            self._current_nodes = nodes
        columns = np.flatnonzero(coef.any(axis=(0, 1)))
        self._spans_by_job[-1].append((max(first, 1), last, lams, columns, coef[..., columns]))

    def record_costs(self, last_round: int, costs: Costs) -> None:
        self.costs += [costs] * (last_round - len(self.costs))

    def build_array(self, nodes: Ints, rounds: int, lam: float | None, final: Floats) -> Floats:
        """Return (rounds, nodes, features) at the λ nearest `lam`; NaN while a node was down."""
        rows_by_job = defaultdict[int, list[tuple[int, int]]](list)
        for index, node in enumerate(nodes.tolist()):
            for job, row in self._rows_by_node[node]:
                rows_by_job[job].append((index, row))
        trace = np.full((rounds, *final.shape), np.nan)
        for job in sorted(rows_by_job):
            indices, rows = np.transpose(rows_by_job[job])
            for first, last, lams, columns, coef in self._spans_by_job[job]:
                nearest = int(np.abs(lams - (lam or 0)).argmin())
                estimates = np.zeros((len(rows), final.shape[1]))
                estimates[:, columns] = coef[rows, nearest]
                trace[first - 1 : last, indices] = estimates
        for round, index in np.argwhere(trace[..., 0] == UNCHANGED).tolist():
            trace[round, index] = np.nan_to_num(trace[round - 1, index]) if round else 0
        trace[-1:] = final
        return trace
