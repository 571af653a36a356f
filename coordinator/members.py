"""The coordinator's state for each node, and the result that their reports combine into."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from sparsemesh.data.description import TableDescription
from sparsemesh.data.schema import Schema
from sparsemesh.node.control_messages import (
    NodeStatus,
    PeerEndpoint,
    Report,
    SavedCheckpoints,
    Start,
)
from sparsemesh.protocol.masking import list_partners
from sparsemesh.protocol.outages import LinkOutage, merge_outages
from sparsemesh.protocol.traffic import TrafficLog
from sparsemesh.runtime.interface import RuntimeResult


class _Component(NamedTuple):
    view_id: int
    first_node: int
    node_count: int


@dataclass
class Member:
    endpoint: PeerEndpoint | None = None  # None before `Ready`, and after its process exits
    has_exited: bool = False  # and will not be restarted
    pid: int | None = None
    table: TableDescription | None = None
    last_receive_time: float = field(default_factory=time.monotonic)
    directory_version: int = 0
    statuses: dict[int, NodeStatus] = field(default_factory=dict)  # the latest, by incarnation id
    report: Report | None = None
    checkpoints: SavedCheckpoints | None = None
    mask_key: bytes | None = None
    needs_census: bool = False
    is_late: bool = False
    previous_start: Start | None = None  # if an earlier coordinator started its current process

    def get_known_endpoints(self) -> dict[int, PeerEndpoint | None]:
        """The neighbors' endpoints that the node has from an earlier coordinator."""
        return self.previous_start.directory.endpoints if self.previous_start else {}

    def is_absent(self, timeout: float) -> bool:
        return self.endpoint is None or time.monotonic() - self.last_receive_time > timeout

    def has_report_for(self, view_id: int) -> bool:
        return self.report is not None and self.report.status.view_id == view_id

    def get_final_component(self) -> _Component | None:
        if not self.report or not self.report.components:
            return None
        component = self.report.components[0]
        return _Component(
            self.report.status.view_id, component.first_node, component.component_size
        )


class Members(list[Member]):
    """By node index."""

    def __init__(self, node_ids: list[str]) -> None:
        super().__init__(Member() for _ in node_ids)
        self._by_id = dict(zip(node_ids, self, strict=True))

    def get_completion_mask(self) -> list[bool]:
        """For each node, whether all nodes of its component have reported in the same view."""
        components = [member.get_final_component() for member in self]
        report_counts = Counter(components)
        return [each is not None and report_counts[each] == each.node_count for each in components]

    def find_checkpoint(self, schema: Schema) -> tuple[int, int] | None:
        """Returns the `first_run_id` and the last round that all nodes saved under `schema`."""
        saved = [member.checkpoints for member in self if member.checkpoints]
        run_ids = {each.first_run_id for each in saved}
        if len(saved) < len(self) or len(run_ids) > 1 or any(s.schema != schema for s in saved):
            return None
        rounds = set.intersection(*(set(each.rounds) for each in saved))
        return (run_ids.pop(), max(rounds)) if rounds else None

    def get_tables(self) -> dict[str, TableDescription]:
        return {node_id: member.table for node_id, member in self._by_id.items() if member.table}

    def get_mask_keys(self, node: int) -> dict[int, bytes]:
        partners = list_partners(node, range(len(self)))
        return {other: key for other in partners if (key := self[other].mask_key)}

    def get_pids(self) -> dict[str, int]:
        return {node_id: member.pid for node_id, member in self._by_id.items() if member.pid}

    def collect_traffic(self) -> TrafficLog:
        return [counters for status in self._list_statuses() for counters in status.traffic]

    def collect_link_outages(self) -> list[LinkOutage]:
        statuses = self._list_statuses()
        return merge_outages(outage for status in statuses for outage in status.link_outages)

    def build_result(self, schema: Schema, included: list[bool]) -> RuntimeResult:
        """Has the estimates of the `included` nodes, and the traffic of all nodes."""
        reports = [member.report for member in compress(self, included) if member.report]
        return RuntimeResult(
            schema=schema,
            tables=self.get_tables(),
            components=[component for report in reports for component in report.components],
            traffic=self.collect_traffic(),
            histories=[report.history for report in reports],
            pids=self.get_pids(),
            upkeep=sum((Counter(status.upkeep) for status in self._list_statuses()), Counter()),
        )

    def _list_statuses(self) -> list[NodeStatus]:
        return [status for member in self for status in member.statuses.values()]
