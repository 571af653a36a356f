"""The callbacks and the return value of a runtime."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sparsemesh.data.description import TableDescription
from sparsemesh.data.schema import Schema
from sparsemesh.protocol.traffic import TrafficLog
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.history import HistorySample


class Progress(NamedTuple):
    phase: str
    round: int
    residual: float | None
    bytes: int
    lost: int


@dataclass
class RunCallbacks:
    on_start: Callable[[dict[str, int]], None] = lambda pids: None
    # Receives a getter, so that progress is computed only when it is displayed.
    on_progress: Callable[[Callable[[], Progress]], None] = lambda get_progress: None
    on_notice: Callable[[str], None] = lambda text: None


@dataclass
class RuntimeResult:
    schema: Schema
    tables: dict[str, TableDescription]
    components: list[ComponentResult]
    traffic: TrafficLog
    histories: list[list[HistorySample]]
    pids: dict[str, int]
    # Control traffic, and counts of dropped frames and rejected peers.
    upkeep: Counter[str] = field(default_factory=Counter)
    events: list[dict[str, Any]] = field(default_factory=list)
    failure: str | None = None
