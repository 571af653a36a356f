"""The messages between a node and the coordinator. None of them carries an iterate."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from sparsemesh.data.description import TableDescription
from sparsemesh.data.schema import Schema
from sparsemesh.protocol.outages import LinkOutage
from sparsemesh.protocol.traffic import TrafficCounters
from sparsemesh.runtime.block_plan import BlockPlan
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.history import HistorySample


class PeerEndpoint(NamedTuple):
    address: str
    incarnation_id: int  # random, and new each time that the node's process starts
    public_key: str | None


@dataclass
class Directory:
    version: int
    # By neighbor, in ascending order; None if its process is not running.
    endpoints: dict[int, PeerEndpoint | None]


@dataclass
class Start:
    run_id: int
    heartbeat_timeout: float  # seconds
    schema: Schema
    round: int  # of the checkpoint to resume from, or 0
    first_run_id: int  # of the run that began at round 0; differs from `run_id` after a resume
    authorized_keys: dict[str, int]  # the neighbors' node indices, by public key
    directory: Directory
    mask_keys: dict[int, bytes]  # the public keys of the node's mask partners
    has_census: bool  # whether any node has a policy
    is_late: bool = False  # whether the run began before this process


class SavedCheckpoints(NamedTuple):
    """A node's checkpoints of this job and of its current data."""

    first_run_id: int
    schema: Schema
    rounds: list[int]


@dataclass
class PlanRequest:
    """Answered by `PlanReply`. A node of a local launcher already has the plan."""


@dataclass
class Loading:
    """The node is still reading its data."""


@dataclass
class Ready:
    """The node has read its data and bound `address`. Answered by `Start`."""

    address: str
    pid: int
    table: TableDescription
    checkpoints: SavedCheckpoints | None
    mask_key: bytes | None  # public, under `--secure-aggregation`
    needs_census: bool
    # In reply to `RejoinRequest`: what the node was started with, and its current directory.
    start: Start | None = None


@dataclass
class Failure:
    message: str
    is_input_error: bool


@dataclass
class NodeStatus:
    """Sent periodically. It is also the node's heartbeat to the coordinator."""

    view_id: int
    directory_version: int
    has_reported: bool
    round: int
    phase: str
    residual: float | None
    traffic: list[TrafficCounters]
    upkeep: dict[str, int]
    link_outages: list[LinkOutage]


@dataclass
class Report:
    """The node's result for one view. A later view replaces it."""

    status: NodeStatus
    components: list[ComponentResult]
    history: list[HistorySample]
    component_size: int  # 0 if the run was aborted
    failure: str | None


NodeMessage: TypeAlias = PlanRequest | Loading | Ready | Failure | NodeStatus | Report


@dataclass
class Envelope:
    """What a node sends: a message, and the process that it comes from."""

    node_id: str
    incarnation_id: int
    message: NodeMessage
    job_id: str | None = None  # from `PlanReply`


@dataclass
class PlanReply:
    """Also sent to a node that has not started, if it has an earlier coordinator's plan."""

    plan: BlockPlan
    job_id: str
    neighbor_ids: list[str]  # in the order of `plan.links`


@dataclass
class KeepAlive:
    """Resets the node's `join_timeout`."""


@dataclass
class RejoinRequest:
    """The coordinator has restarted, so a running node must send `Ready` again."""


@dataclass
class ReportRequest:
    """The node's `Report` was lost, and must be sent again."""


@dataclass
class Interrupt:
    """The node must abort the run and report its current estimates."""


@dataclass
class Shutdown:
    failure: str | None


Command: TypeAlias = (
    PlanReply | KeepAlive | Directory | Start | RejoinRequest | ReportRequest | Interrupt | Shutdown
)
