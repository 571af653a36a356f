"""Runs an experiment's cases and seeds on a worker pool. Both `compare` and `study` use it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from joblib import Parallel, delayed

from sparsemesh.api import limit_blas_threads
from sparsemesh.arrays import Floats
from sparsemesh.errors import RunError
from sparsemesh.experiments.task import Arms, OptionValues, Task
from sparsemesh.experiments.workers import configure_workers

Measurement = TypeVar("Measurement")
ProgressCallback = Callable[[int], None]  # receives the number of newly completed tasks


class Case(NamedTuple):
    """One cell of a sweep."""

    label: Any  # a number or a string; None if nothing is swept
    options: OptionValues
    seeds: range
    signals: Sequence[Floats] | None = None  # `Task.signals` for each seed


@dataclass(frozen=True)
class Experiment(Generic[Measurement]):
    """Cases × seeds × arms. Construction validates every case, so errors precede the first run.

    `validate_case(options, arms)` raises InputError. `measure_task` runs all arms of a task; it
    must be a module-level function or a partial of one, because workers import it.
    """

    swept_option: str | None  # the heading of the cases' labels
    cases: list[Case]
    arms: Arms
    validate_case: Callable[[OptionValues, Arms], None]
    measure_task: Callable[[Task], Measurement]

    def __post_init__(self) -> None:
        for case in self.cases:
            self.validate_case(case.options, self.arms)

    @property
    def task_count(self) -> int:
        return sum(len(case.seeds) for case in self.cases)

    def iter_tasks(self) -> Iterator[tuple[Any, Task]]:
        """Each task with its case's label, ordered by case and then by seed."""
        for label, options, seeds, signals in self.cases:
            for index, seed in enumerate(seeds):
                yield label, Task(options, self.arms, seed, signals[index] if signals else None)


class MeasurementCache(Protocol[Measurement]):
    def read_measurement(self, task: Task) -> Measurement | None: ...

    def write_measurement(self, task: Task, measurement: Measurement) -> None: ...


def run_experiment(
    experiment: Experiment[Measurement],
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    cache: MeasurementCache[Measurement] | None = None,
    on_progress: ProgressCallback = lambda count: None,
) -> dict[Any, list[Measurement]]:
    """Measure the tasks that `cache` lacks, and write each to it on completion.

    Returns each case's measurements by label, in seed order. `jobs` and `scheduler` are as in
    `configure_workers`. The first call of `on_progress` reports the number of cached tasks.
    """
    labels, tasks = zip(*experiment.iter_tasks(), strict=True)
    measurements: list[Any] = [cache.read_measurement(task) if cache else None for task in tasks]
    pending = [index for index, measurement in enumerate(measurements) if measurement is None]
    on_progress(len(tasks) - len(pending))
    calls = (delayed(_run_task)(experiment.measure_task, tasks[index], index) for index in pending)
    with configure_workers(len(pending), jobs, scheduler):
        try:
            for index, measurement in Parallel(return_as="generator_unordered", batch_size=1)(
                calls
            ):
                measurements[index] = measurement
                if cache:
                    cache.write_measurement(tasks[index], measurement)
                on_progress(1)
        except BrokenExecutor as error:
            raise RunError(
                "a worker process terminated unexpectedly, possibly out of memory; lower --jobs"
            ) from error
    measurements_by_case: dict[Any, list[Measurement]] = {}
    for label, measurement in zip(labels, measurements, strict=True):
        measurements_by_case.setdefault(label, []).append(measurement)
    return measurements_by_case


def _run_task(
    measure_task: Callable[[Task], Measurement], task: Task, index: int
) -> tuple[int, Measurement]:
    """`index` is passed through, because tasks complete in any order."""
    with limit_blas_threads():
        return index, measure_task(task)
