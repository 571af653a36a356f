"""What a `sparsemesh node` logs: its job, what it sent to whom, and the outcome."""

from collections import Counter, defaultdict

from sparsemesh.data.description import TableDescription
from sparsemesh.data.table import Table
from sparsemesh.fitting.site_policy import SitePolicy
from sparsemesh.node import control_messages as control
from sparsemesh.node.config import NodeConfig

# What the coordinator learns from each class of message. The others have no content.
_CONTENTS: dict[type, str] = {
    control.Ready: "address, process id, checkpoint rounds, public mask key and table description",
    control.NodeStatus: "progress (round, residual and traffic counts)",
    control.Report: "estimate and fit statistics",
    control.Failure: "error message",
}


class SiteLog:
    """A node of a local launcher logs nothing. Text from another party is logged with `%r`."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        self._neighbor_ids: dict[int, str] = {}  # by link index
        self._network_size = 0

    def log_line(self, message: str, *arguments: object) -> None:
        if self._config.plan is None:
            import logging  # if imported earlier, its at-fork hooks would run in every local node

            logging.getLogger(__name__).info(f"node %s: {message}", self._config.id, *arguments)

    def log_job(self, reply: control.PlanReply, table: Table) -> None:
        options, links = reply.plan.options, reply.plan.links.ids.tolist()
        self._neighbor_ids = dict(zip(links, reply.neighbor_ids, strict=True))
        self._network_size = reply.plan.network_size
        self.log_line(
            "joining job %r of %d nodes at %s: method %r, lambda %r, data %r (%d rows, "
            "%d feature columns), neighbors %r",
            reply.job_id,
            self._network_size,
            self._config.coordinator_address,
            options["method"],
            options["lam"],
            table.source,
            *table.X.shape,
            reply.neighbor_ids,
        )

    def log_description(self, description: TableDescription) -> None:
        self.log_line(
            "table description for the coordinator: source %r, row counts, %s, responses %r, "
            "levels %r",
            description.source,
            "column names" if description.features else "column count",
            description.frequent_responses,
            description.levels,
        )

    def log_policy(self, policy: SitePolicy) -> None:
        restriction = policy.restriction and f"; sends only masked sums, as {policy.restriction}"
        allowed = ", ".join(sorted(policy.allowed)) or "nothing more"
        self.log_line("policy: allows %s%s", allowed, restriction or "")

    def log_neighbor_traffic(self, status: control.NodeStatus) -> None:
        totals = defaultdict[int, dict[str, tuple[int, int]]](dict)  # by link index, then phase
        for counters in status.traffic:
            rows = zip(counters.links.tolist(), counters.messages, counters.bytes, strict=True)
            for link, message_count, byte_count in rows:
                previous = totals[link].get(counters.phase, (0, 0))
                totals[link][counters.phase] = previous[0] + message_count, previous[1] + byte_count
        for link, neighbor_id in self._neighbor_ids.items():
            phases = [
                f"{phase} {message_count} messages, {byte_count} bytes"
                for phase, (message_count, byte_count) in totals[link].items()
                if byte_count
            ]
            self.log_line("sent to neighbor %r: %s", neighbor_id, "; ".join(phases) or "nothing")
        self.log_line("sent to all neighbors: %d heartbeats", status.upkeep.get("ping_messages", 0))

    def log_coordinator_traffic(self, sent_counts: Counter[type]) -> None:
        contents = [content for kind, content in _CONTENTS.items() if sent_counts[kind]]
        self.log_line("sent to the coordinator: %s", "; ".join(contents) or "no content")

    def log_outcome(self, report: control.Report | None, error: BaseException | None) -> None:
        if report and report.components:
            result = report.components[0]
            self.log_line(
                "outcome: %s after %d rounds among %d of %d nodes, lambda %s, %d non-zeros",
                result.fit.status,
                result.rounds,
                result.component_size,
                self._network_size,
                result.fit.lam,
                (result.fit.coef != 0).sum(),
            )
        if error:
            self.log_line("outcome: failed: %r", str(error) or type(error).__name__)
        elif not report:
            self.log_line("outcome: the coordinator ended the run before this node finished")
