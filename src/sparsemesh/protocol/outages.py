"""Real link outages: each node's log of them, and the events and warning that they lead to."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from sparsemesh.errors import RunWarning


class LinkOutage(NamedTuple):
    edge: tuple[int, int]  # node indices, ascending
    start_round: int
    end_round: int | None = None  # None while the link is down


class OutageLog:
    """The outages that one node detected by a heartbeat timeout."""

    def __init__(self, node: int) -> None:
        self._node = node
        self.outages: list[LinkOutage] = []
        self._open_indices: dict[int, int] = {}  # into `outages`, by neighbor

    def record_failures(self, timed_out_neighbors: set[int], round: int) -> None:
        for neighbor in sorted(timed_out_neighbors - self._open_indices.keys()):
            self._open_indices[neighbor] = len(self.outages)
            edge = min(self._node, neighbor), max(self._node, neighbor)
            self.outages.append(LinkOutage(edge, round))

    def record_recoveries(self, timed_out_neighbors: set[int], round: int) -> None:
        for neighbor in self._open_indices.keys() - timed_out_neighbors:
            index = self._open_indices.pop(neighbor)
            self.outages[index] = self.outages[index]._replace(end_round=round)


def merge_outages(outages: Iterable[LinkOutage]) -> list[LinkOutage]:
    """Both endpoints may log the same outage, so overlapping outages of an edge become one."""

    def get_end(outage: LinkOutage) -> float:
        return math.inf if outage.end_round is None else outage.end_round

    merged: list[LinkOutage] = []
    for outage in sorted(outages, key=lambda outage: (outage.edge, outage.start_round)):
        if merged and merged[-1].edge == outage.edge and outage.start_round <= get_end(merged[-1]):
            end_round = max(merged[-1], outage, key=get_end).end_round
            merged[-1] = merged[-1]._replace(end_round=end_round)
        else:
            merged.append(outage)
    return merged


def create_regroup_warnings(statuses: Iterable[str], max_rounds: int) -> list[RunWarning]:
    """`statuses` are the nodes' own. A node reports `partial` only in the case described."""
    if "partial" not in statuses:
        return []
    message = (
        f"a link or node failed and returned (see `events`), so the nodes did not run all "
        f"{max_rounds:,} rounds together, and --tol 0 leaves their estimates unchecked; "
        "repeat the run, or give --tol above 0"
    )
    return [RunWarning("rounds_not_shared", [], message)]
