"""A run's output directory: locked during the run, and updated only with a complete result."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparsemesh.config import Settings
from sparsemesh.errors import InputError, RunError
from sparsemesh.results import files
from sparsemesh.results.output_directory import check_output_directory
from sparsemesh.results.result import Result
from sparsemesh.runtime import checkpoints
from sparsemesh.runtime.storage import FORMAT_VERSION, check_format, write_atomically

PIDS_FILE = "pids.json"
MANIFEST_FILE = "run.json"
_STAGING_DIRECTORY = ".writing"


class RunDirectory:
    def __init__(
        self, path: Path, settings: Settings, is_resumed: bool, job_id: str | None = None
    ) -> None:
        """A coordinator gives `job_id`, and may then continue an unfinished run of that job."""
        self._job_id = job_id
        self._path, self._settings, self._is_resumed = path, settings, is_resumed
        self._checkpoint_directory = path / checkpoints.CHECKPOINT_DIRECTORY
        self._has_manifest = is_resumed

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator["RunDirectory"]:
        """Create, lock and check the directory. If it is new and stays empty, remove it again."""
        try:
            created = [path for path in (self._path, *self._path.parents) if not path.exists()]
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out {self._path}: cannot write there: {error}") from error
        with _lock_directory(self._path):
            try:
                self._check_existing_files()
                yield self
            finally:
                for path in created:
                    with contextlib.suppress(OSError):
                        path.rmdir()

    def record_start(self, pids: dict[str, int], fingerprint: dict[str, Any]) -> None:
        """Write the manifest once, and `pids` at every call.

        `fingerprint` lets a resumed run check that its input files are unchanged.
        """
        # A full disk is not fatal yet: there may be space by the time the result is written.
        with contextlib.suppress(OSError):
            if not self._has_manifest:
                shutil.rmtree(self._checkpoint_directory, ignore_errors=True)
                manifest = {"format": FORMAT_VERSION, "settings": vars(self._settings)}
                manifest |= fingerprint | {"job_id": self._job_id}
                write_atomically(self._path / MANIFEST_FILE, json.dumps(manifest, indent=1))
                self._has_manifest = True
            write_atomically(self._path / PIDS_FILE, json.dumps(pids, indent=1))

    def save_result(self, result: Result) -> None:
        """`result.json` is renamed last, so if it exists the other files belong to the same run."""
        staging = self._path / _STAGING_DIRECTORY
        try:
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            files.write_result(result, staging)
            for name in (files.RESULT_FILE, files.TRACE_FILE):
                (self._path / name).unlink(missing_ok=True)
            for file in sorted(staging.iterdir(), key=lambda file: file.name == files.RESULT_FILE):
                file.replace(self._path / file.name)
        except OSError as error:
            backup = _save_backup(result)
            hint = f"; it is in {backup}" if backup else ""
            raise RunError(f"cannot write the result in {self._path}: {error}{hint}") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if result.status != "interrupted":
            shutil.rmtree(self._checkpoint_directory, ignore_errors=True)
            (self._path / MANIFEST_FILE).unlink(missing_ok=True)
        result.output_directory = self._path

    def _check_existing_files(self) -> None:
        outputs = dict.fromkeys(files.ALL_FILES, "a result")
        outputs |= dict.fromkeys((MANIFEST_FILE, self._checkpoint_directory.name), "a run")
        is_resumable = (self._path / MANIFEST_FILE).exists()
        command = "its original command" if self._job_id else f"sparsemesh resume {self._path}"
        check_output_directory(
            self._path,
            outputs,
            overwrite=self._is_resumed or self._settings.overwrite or self._has_unfinished_job(),
            hint=f", or continue with: {command}" if is_resumable else "",
        )

    def _has_unfinished_job(self) -> bool:
        """A finished result may be beside a manifest, if a run with --overwrite was killed."""
        try:
            if not self._job_id or read_manifest(self._path).get("job_id") != self._job_id:
                return False
            has_result = (self._path / files.RESULT_FILE).exists()
            return not has_result or files.read_result(self._path).status == "interrupted"
        except InputError:
            return False


def read_manifest(directory: Path) -> dict[str, Any]:
    """The settings, working directory and input files with which an unfinished run started."""
    path = directory / MANIFEST_FILE
    if not path.exists():
        is_finished = (directory / files.RESULT_FILE).exists()
        reason = "the run has finished" if is_finished else "holds no run"
        raise InputError(f"{directory}: {reason}")
    try:
        return check_format(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path}: {error}") from error


def _save_backup(result: Result) -> Path | None:
    """Write the result to a temporary directory, which may be on another disk."""
    try:
        directory = Path(tempfile.mkdtemp(prefix="sparsemesh-result-"))
        files.write_result(result, directory)
    except OSError:
        return None
    return directory


@contextlib.contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"--out {directory}: another run is writing there") from None
        except OSError:
            pass  # some network file systems do not support locks
        yield
    finally:
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
