"""Runs a node's steps beside its rounds, so that its neighbors need not wait for a slow one."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context

_MAX_WAIT_SECONDS = 0.02  # in each round, before it goes ahead without this node's iterate


class StepRunner:
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._future: Future[None] | None = None

    @property
    def is_running(self) -> bool:
        """As of the last wait."""
        return self._future is not None

    def start_step(self, step: Callable[[], None]) -> None:
        self._future = self._executor.submit(copy_context().run, step)  # with numpy's error state

    def wait_for_step(self, timeout: float | None = _MAX_WAIT_SECONDS) -> None:
        """Raises what the step raised. The coordinator's `--stall-timeout` bounds any wait."""
        if self._future and wait([self._future], timeout).done:
            future, self._future = self._future, None
            future.result()
