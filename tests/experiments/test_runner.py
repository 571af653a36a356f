import os

import numpy as np
import pytest

from sparsemesh.errors import InputError, RunError
from sparsemesh.experiments.aggregation import compute_statistics
from sparsemesh.experiments.runner import Case, Experiment, run_experiment
from sparsemesh.experiments.sweep import Sweep, expand_sweep, parse_sweep

CASES = [Case("a", {"scale": 1}, range(3, 6)), Case("b", {"scale": 10}, range(2))]


def validate_scale(options, arms):
    if options["scale"] <= 0:
        raise InputError("scale must be positive")


def define_experiment(measure_task=lambda task: task.options["scale"] * task.seed, cases=CASES):
    return Experiment("case", cases, {}, validate_scale, measure_task)


class MemoryCache:
    def __init__(self, by_seed):
        self.by_seed = by_seed

    def read_measurement(self, task):
        return self.by_seed.get(task.seed)

    def write_measurement(self, task, measurement):
        self.by_seed[task.seed] = measurement


@pytest.mark.parametrize("jobs", [1, 2])
def test_measurements_are_grouped_by_case_in_seed_order(jobs):
    assert run_experiment(define_experiment(), jobs=jobs) == {"a": [3, 4, 5], "b": [0, 10]}


def test_only_uncached_tasks_are_measured():
    cache, progress = MemoryCache({4: -1, 0: -2}), []
    measurements = run_experiment(define_experiment(), cache=cache, on_progress=progress.append)
    assert measurements == {"a": [3, -1, 5], "b": [-2, 10]}
    assert cache.by_seed == {3: 3, 4: -1, 5: 5, 0: -2, 1: 10}
    assert progress == [2, 1, 1, 1]


def test_the_last_case_is_validated_on_construction():
    with pytest.raises(InputError, match="scale must be positive"):
        define_experiment(cases=[*CASES, Case("c", {"scale": 0}, range(1))])


def test_a_terminated_worker_is_reported():
    with pytest.raises(RunError, match="lower --jobs"):
        run_experiment(define_experiment(lambda task: os._exit(1)), jobs=2)


def test_numeric_sweep_values_are_sorted_and_strings_keep_their_order():
    assert list(expand_sweep({}, Sweep("tau", [3, 0.5, 3]))) == [0.5, 3]
    cases = expand_sweep({"nodes": 4}, parse_sweep("--sweep", "--tau=3, 0.5,3"))
    assert list(cases.items()) == [(tau, {"nodes": 4, "tau": tau}) for tau in ("3", "0.5")]


def test_statistics_match_numpy():
    values = [4, 1, 9, 2.5]
    deviation = np.std(values, ddof=1)
    assert compute_statistics(values) == pytest.approx((4.125, deviation, deviation / 2, 1, 9))
    assert compute_statistics([7]) == (7, None, None, 7, 7)
