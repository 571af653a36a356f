"""When a job is saved, and how it is restored."""

from collections.abc import Callable
from contextlib import ExitStack

from sparsemesh.fitting.job import Job
from sparsemesh.protocol.neighborhood import GraphConstants
from sparsemesh.runtime.checkpoints import Checkpoint, CheckpointStore, Continuation, RunState


class Checkpointer:
    """Serves as a job's `on_idle`. Unless the job `is_whole`, it saves only the estimates."""

    def __init__(
        self,
        store: CheckpointStore,
        job: Job,
        interval: int,
        get_run_state: Callable[[], RunState],
        is_whole: bool,
        discovered_constants: GraphConstants | None,
    ) -> None:
        self._store, self._job, self._interval = store, job, interval
        self._get_run_state, self._is_whole = get_run_state, is_whole
        self._discovered_constants, self._last_round = discovered_constants, job.network.round
        self._replay: tuple[Continuation, ExitStack] | None = None
        job.log.is_recording |= bool(interval and is_whole)

    def restore_job(self, continuation: Continuation, replay: ExitStack) -> None:
        """Until `replay` closes, at the first idle point, the job decodes the checkpoint."""
        self._job.log.load_entries(continuation.decisions)
        replay.enter_context(self._store.annotate_read_errors(self._last_round))
        self._replay = continuation, replay

    def handle_idle(self) -> None:
        job, network, interval = self._job, self._job.network, self._interval
        if self._replay:
            (continuation, replay), self._replay = self._replay, None
            job.set_state(continuation.job)
            replay.close()
        is_due = interval and network.round // interval > self._last_round // interval
        # At its limit the job is over, and the round belongs to the next one.
        if is_due and network.round < network.round_limit:
            self._last_round, rest = network.round, None
            if self._is_whole:
                rest = Continuation(self._discovered_constants, job.log.entries, job.get_state())
            self._store.save_checkpoint(network.round, Checkpoint(self._get_run_state(), rest))
