"""The checkpoint format, and each block's latest two files.

Nodes are never a whole interval apart, so one of the two rounds is common to all. After a node is
lost, the others save only their estimates, in files with another suffix.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.data.scaling import Scaling
from sparsemesh.data.transform import FeatureTransform, make_basis
from sparsemesh.errors import InputError
from sparsemesh.fitting.job import JobState
from sparsemesh.protocol.messages import decode, encode
from sparsemesh.protocol.neighborhood import GraphConstants
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.traffic import TrafficCounters, TrafficLog
from sparsemesh.runtime.history import HistorySample
from sparsemesh.runtime.storage import FORMAT_VERSION, check_format, write_atomically

CHECKPOINT_DIRECTORY = "checkpoints"
_WHOLE_SUFFIX, _ESTIMATE_SUFFIX = ".msgpack", ".estimate"


class RunState(NamedTuple):
    """Enough to start a new job from the estimates, whatever release wrote them."""

    coef: Floats  # (nodes, features) in the data's units
    traffic: TrafficLog
    history: list[HistorySample]
    clock_times: Floats | None


class Continuation(NamedTuple):
    """What else is needed to continue the same job exactly."""

    discovered_constants: GraphConstants | None
    decisions: list[bytes]
    job: JobState


class Checkpoint(NamedTuple):
    run: RunState
    continuation: Continuation | None  # None in format 1, or if a node was missing


class CheckpointStore:
    def __init__(self, settings: Settings, first_node: int) -> None:
        self._settings, self._first_node = settings, first_node
        self._directory = Path(settings.out or "", CHECKPOINT_DIRECTORY)
        self._paths = defaultdict[str, list[Path]](list)  # by suffix

    def save_checkpoint(self, round: int, checkpoint: Checkpoint) -> None:
        path = self.get_path(round, _WHOLE_SUFFIX if checkpoint.continuation else _ESTIMATE_SUFFIX)
        run, continuation = (each and encode_record(each) for each in checkpoint)
        content = encode({"format": FORMAT_VERSION, "run": run, "continuation": continuation})
        # A full disk prevents a resume from this round, but must not fail the run.
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, content)
            paths = self._paths[path.suffix]
            paths.append(path)
            while len(paths) > 2:
                paths.pop(0).unlink()

    def load_checkpoint(self, round: int, feature_count: int) -> Checkpoint:
        self._paths[_WHOLE_SUFFIX] = [path := self.get_path(round)]
        with self.annotate_read_errors(round):
            stored = check_format(decode(path.read_bytes()))
            if stored["format"] == 1:
                return Checkpoint(_migrate_format_1(stored, self._settings, feature_count), None)
            run = decode_record(RunState, stored["run"])
            return Checkpoint(run, decode_record(Continuation, stored["continuation"]))

    def load_own_checkpoint(self, round: int, feature_count: int) -> Checkpoint | None:
        """Of either kind. A node that was missing in `round` has its last estimate, if any."""
        if (path := self.get_path(round, _ESTIMATE_SUFFIX)).exists():
            with self.annotate_read_errors(round, _ESTIMATE_SUFFIX):
                stored = check_format(decode(path.read_bytes()))
                return Checkpoint(decode_record(RunState, stored["run"]), None)
        if round in (rounds := self.list_rounds()):
            return self.load_checkpoint(round, feature_count)
        return (
            Checkpoint(self.load_checkpoint(rounds[-1], feature_count).run, None)
            if rounds
            else None
        )

    @contextlib.contextmanager
    def annotate_read_errors(self, round: int, suffix: str = _WHOLE_SUFFIX) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, TypeError, LookupError) as error:
            path = self.get_path(round, suffix)
            raise InputError(f"{path}: the checkpoint cannot be read: {error}") from error

    def list_rounds(self) -> list[int]:
        """Return the rounds of this block's files, in ascending order."""
        paths = self._directory.glob(f"*-{self._first_node}{_WHOLE_SUFFIX}")
        return sorted(int(path.stem.partition("-")[0]) for path in paths)

    def get_path(self, round: int, suffix: str = _WHOLE_SUFFIX) -> Path:
        return self._directory / f"{round}-{self._first_node}{suffix}"


def find_latest_common_round(output_directory: str | Path, block_count: int) -> int:
    """Return the last round that every block saved, or of which most saved an estimate; or 0."""
    paths = Path(output_directory, CHECKPOINT_DIRECTORY).glob("*-*.*")
    counts = Counter((path.stem.partition("-")[0], path.suffix) for path in paths)
    required = {_WHOLE_SUFFIX: block_count, _ESTIMATE_SUFFIX: block_count // 2 + 1}
    rounds = (x for (x, suffix), count in counts.items() if count >= required.get(suffix, np.inf))
    return max(map(int, rounds), default=0)


def _migrate_format_1(stored: dict[str, Any], settings: Settings, feature_count: int) -> RunState:
    """Keep the iterates at the middle λ. The method's other state belongs to the old iteration."""
    beta = stored["job"]["iteration"][1]["beta"]
    beta, transform = (
        beta[:, beta.shape[1] // 2],
        FeatureTransform(make_basis(settings, beta.shape[-1])),
    )
    if summary := stored["job"]["agreed"].get("summary"):
        scaling, (*_, iterated_columns) = summary
        transform = transform._replace(scaling=Scaling(*scaling))
        if beta.shape[1] < feature_count:
            subset, beta = beta, np.zeros((len(beta), feature_count))
            beta[:, iterated_columns] = subset
    names = ("phase", "nodes", "links", "messages", "bytes", "rounds")
    traffic = [
        TrafficCounters(*(counters[name] for name in names)) for counters in stored["ledger"]
    ]
    history = [HistorySample(*sample) for sample in stored["history"]]
    return RunState(transform.to_data(beta), traffic, history, stored["now"])
