"""Runs a job, from options to a stored result."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from sparsemesh.config import Settings
from sparsemesh.data.sources import Source
from sparsemesh.errors import InputError
from sparsemesh.results.assemble import assemble_result
from sparsemesh.results.files import read_result
from sparsemesh.results.result import Result
from sparsemesh.results.run_directory import RunDirectory, read_manifest
from sparsemesh.runtime.capacity import check_capacity
from sparsemesh.runtime.checkpoints import find_latest_common_round
from sparsemesh.runtime.interface import RunCallbacks, RuntimeResult
from sparsemesh.runtime.plan import Plan
from sparsemesh.runtime.prepare import IN_MEMORY, PreparedRun, prepare_run

Runtime = Callable[[Plan, Sequence[Source], RunCallbacks, int], RuntimeResult]


def run(X: Any = None, y: Any = None, *, groups: Any = None, **options: Any) -> Result:
    """Run a job. The keywords are the options of `sparsemesh run`.

    Data in memory is `X` and `y`, split by `groups` or into `nodes` equal parts; or `data`, a
    data frame, or a list or dict with each node's `(X, y)` or frame. `topology` may be a networkx
    graph. Nothing is written unless `out` is given.
    """
    return _raise_if_interrupted(
        execute_run(prepare_run(options | {"X": X, "y": y, "groups": groups}))
    )


def resume(folder: str | os.PathLike[str]) -> Result:
    """Continue a run that was interrupted or killed, from its last checkpoint."""
    return _raise_if_interrupted(resume_run(Path(folder)))


def load(folder: str | os.PathLike[str]) -> Result:
    """Read the result that a run wrote to the directory `folder`."""
    return read_result(Path(folder))


def execute_run(
    prepared: PreparedRun,
    callbacks: RunCallbacks | None = None,
    runtime: Runtime | None = None,
    resume_from: int | None = None,
) -> Result:
    """Run a prepared job, and write its result if `settings.out` is set.

    `runtime` replaces the local runtime that the settings select, for remote nodes. `resume_from`
    is the round of the checkpoint to resume from; 0 restarts an unfinished run.
    """
    plan, sources, truth = prepared
    settings, callbacks = plan.settings, callbacks or RunCallbacks()
    start_time = time.perf_counter()
    job_id = plan.job_id if runtime else None
    if runtime is None:
        check_capacity(plan, sources)
        runtime = _import_runtime(settings)
    with contextlib.ExitStack() as stack:
        run_directory = None
        if settings.out is not None:
            is_resumed = resume_from is not None
            directory = RunDirectory(Path(settings.out), settings, is_resumed, job_id)
            run_directory = stack.enter_context(directory.acquire_lock())
            on_start = partial(directory.record_start, fingerprint=_compute_fingerprint(prepared))
            callbacks = replace(callbacks, on_start=on_start)
        stack.enter_context(limit_blas_threads())
        runtime_result = runtime(plan, sources, callbacks, resume_from or 0)
        result = assemble_result(plan, runtime_result, truth, time.perf_counter() - start_time)
        if run_directory:
            run_directory.save_result(result)
    return result


def resume_run(directory: Path, callbacks: RunCallbacks | None = None) -> Result:
    manifest, directory = read_manifest(directory), directory.resolve()
    if IN_MEMORY in (manifest["settings"]["data"], manifest["settings"]["topology"]):
        raise InputError(
            f"{directory}: the run's data or graph was in memory; run it again instead"
        )
    # Relative paths in the settings refer to the original working directory, if it still exists.
    with contextlib.chdir(manifest["directory"] if Path(manifest["directory"]).is_dir() else "."):
        prepared = prepare_run(manifest["settings"] | {"out": directory})
        if _compute_fingerprint(prepared)["files"] != manifest["files"]:
            raise InputError(f"{directory}: the run's data or graph has changed since it started")
        plan = prepared.plan
        file_count = 1 if plan.settings.runtime == "inline" else plan.graph.node_count
        file_count = min(file_count, plan.settings.workers or file_count)
        # Checkpoints hold no trace, so a traced run restarts from round 0.
        checkpoint_round = (
            0 if plan.settings.trace else find_latest_common_round(directory, file_count)
        )
        return execute_run(prepared, callbacks, resume_from=checkpoint_round)


def limit_blas_threads() -> contextlib.AbstractContextManager[Any]:
    """Limit BLAS to one thread, so that every runtime gives bit-identical results."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


def _import_runtime(settings: Settings) -> Runtime:
    if settings.workers:
        from sparsemesh.coordinator.workers import run_workers

        return run_workers
    if settings.runtime == "inline":
        from sparsemesh.runtime.inline import run_inline

        return run_inline
    from sparsemesh.coordinator.local import run_processes

    return run_processes


def _compute_fingerprint(prepared: PreparedRun) -> dict[str, Any]:
    """The working directory, and the size and modification time of each input file."""
    settings = prepared.plan.settings
    inputs = (*prepared.sources, settings.data, settings.topology)
    names = [name for name in inputs if isinstance(name, str)]
    stats = {name: Path(name).stat() for name in names if Path(name).is_file()}
    signatures = {name: [stat.st_size, stat.st_mtime_ns] for name, stat in stats.items()}
    return {"directory": str(Path.cwd()), "files": signatures}


def _raise_if_interrupted(result: Result) -> Result:
    """Propagate Ctrl-C to the caller, now that the partial result is written."""
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result
