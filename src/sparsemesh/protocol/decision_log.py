"""The outcomes of a job's communicating steps, from which a resumed job finds its position."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sparsemesh.arrays import Floats, Ints
from sparsemesh.protocol.records import decode_record, encode_record

Value = TypeVar("Value")


class Milestone(NamedTuple):
    """A position from which other nodes, or fewer, can continue."""

    entry_count: int
    decision_count: int  # see `Aggregator.get_decision_counts`


class DecisionLog:
    """A job's control flow depends only on its data, its settings and these entries.

    So a job that replays them reaches the step in which they were saved, with no communication.
    """

    def __init__(self, is_recording: bool = False) -> None:
        self.is_recording = is_recording
        self.entries: list[bytes] = []
        self._to_replay: deque[bytes] = deque()
        self.milestones: list[Milestone] = []
        self._inherited_rows: Ints | None = None

    def load_entries(self, entries: list[bytes]) -> None:
        self.entries, self._to_replay = list(entries), deque(entries)

    @property
    def is_inherited(self) -> bool:
        return self._inherited_rows is not None

    def inherit_entries(self, other: "DecisionLog", milestone_count: int, rows: Ints) -> None:
        """Replay `other` up to a milestone. `rows` are this block's nodes in the other's."""
        self.load_entries(other.entries[: other.milestones[milestone_count - 1].entry_count])
        self._inherited_rows = rows

    def clear_entries(self) -> None:
        self.entries, self.milestones, self._inherited_rows = [], [], None

    def add_milestone(self, decision_count: int) -> None:
        self.milestones.append(Milestone(len(self.entries) - len(self._to_replay), decision_count))

    def run_node_step(self, step: Callable[[], Floats]) -> Floats:
        """As `run_step`, for an array with a row for each node."""
        index = -len(self._to_replay)
        values = self.run_step(Floats, step)
        if index and self.is_inherited:
            values = values[self._inherited_rows]
            self.entries[index] = encode_record(values, Floats)
        return values

    def run_step(self, value_type: Any, step: Callable[[], Value]) -> Value:
        """Return `step()`, or its logged value. Once it ends, nested entries are dropped."""
        if self._to_replay:
            return decode_record(value_type, self._to_replay.popleft())
        entry_count, value = len(self.entries), step()
        if self.is_recording:
            self.entries[entry_count:] = [encode_record(value, value_type)]
        return value
