"""A remote node's checkpoints, and the record of the job and data that they belong to."""

import contextlib
import hashlib
from pathlib import Path
from typing import NamedTuple

from sparsemesh.config import USER_CODE_OPTIONS, Settings
from sparsemesh.data.schema import Schema
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError
from sparsemesh.node.control_messages import SavedCheckpoints, Start
from sparsemesh.protocol.messages import encode
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.runtime.checkpoints import CHECKPOINT_DIRECTORY, CheckpointStore
from sparsemesh.runtime.storage import write_atomically

_MANIFEST_FILE = "manifest.msgpack"


class _Manifest(NamedTuple):
    input_digest: bytes  # never sent, since it would confirm a guess of the node's rows
    first_run_id: int
    schema: Schema


class StateDirectory:
    def __init__(self, settings: Settings, node: int, job_id: str, table: Table) -> None:
        """The directory is `settings.out`, which the node has chosen and created itself."""
        assert settings.out
        self._path, self._store = Path(settings.out), CheckpointStore(settings, node)
        files = [getattr(settings, name).rpartition(":")[0] for name in USER_CODE_OPTIONS]
        user_code = [Path(file).read_bytes() for file in files if file]
        inputs = job_id, table._replace(source=""), user_code
        self._input_digest = hashlib.sha256(encode(inputs)).digest()

    def find_checkpoints(self) -> SavedCheckpoints | None:
        """Returns the readable checkpoints, if the job, the table and the method are unchanged."""
        try:
            manifest = decode_record(_Manifest, (self._path / _MANIFEST_FILE).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if manifest.input_digest != self._input_digest:
            return None
        rounds = []
        for round in self._store.list_rounds():
            with contextlib.suppress(InputError):
                self._store.load_checkpoint(round, manifest.schema.feature_count)
                rounds.append(round)
        return SavedCheckpoints(manifest.first_run_id, manifest.schema, rounds)

    def record_start(self, start: Start) -> None:
        """Removes all checkpoints but that of `start.round`, before the manifest changes."""
        self._remove_checkpoints(kept_path=self._store.get_path(start.round))
        manifest = _Manifest(self._input_digest, start.first_run_id, start.schema)
        write_atomically(self._path / _MANIFEST_FILE, encode_record(manifest))

    def remove_state(self) -> None:
        (self._path / _MANIFEST_FILE).unlink(missing_ok=True)
        self._remove_checkpoints()

    def _remove_checkpoints(self, kept_path: Path | None = None) -> None:
        for path in set((self._path / CHECKPOINT_DIRECTORY).glob("*-*.*")) - {kept_path}:
            path.unlink()
