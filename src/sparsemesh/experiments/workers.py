"""The worker pool of an experiment: local processes, or a Dask cluster."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import cpu_count, parallel_config

from sparsemesh.errors import InputError, RunError

_CONNECT_TIMEOUT_SECONDS, _WORKER_TIMEOUT_SECONDS = 10, 600


@contextmanager
def configure_workers(task_count: int, jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """Set joblib's backend: the Dask cluster at `scheduler`, or else `jobs` local processes.

    `jobs` of None means one for each core. With one job, tasks run in the calling process.
    """
    if scheduler is not None:
        with _connect_to_dask(scheduler), parallel_config("dask", n_jobs=-1):
            yield
        return
    worker_count = max(1, min(jobs or cpu_count(), task_count))
    # Ctrl-C sends SIGINT to the whole process group; only the parent handles it.
    ignore_sigint = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    with parallel_config("loky", n_jobs=worker_count, inner_max_num_threads=1, **ignore_sigint):
        yield


@contextmanager
def _connect_to_dask(scheduler: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: in the checkout, pip install '.[dask]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"--scheduler {scheduler}: cannot connect: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise RunError(
                f"--scheduler {scheduler}: no worker joined within {_WORKER_TIMEOUT_SECONDS} s"
            ) from error
        yield
