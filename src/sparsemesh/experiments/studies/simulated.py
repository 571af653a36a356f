"""Measurements on generated 1-bit problems."""

import math

import numpy as np

from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard
from sparsemesh.experiments.studies.arms import run_arms
from sparsemesh.experiments.studies.scores import Record, score_estimates, score_run
from sparsemesh.experiments.task import Task


def measure_recovery(task: Task) -> list[Record]:
    runs = run_arms(task.run_options, task.arms)
    return [Record(arm, None, score_run(result, truth)) for arm, result, truth in runs]


def measure_scores_by_round(task: Task) -> list[Record]:
    """For rounds after an arm has stopped, its final estimates are scored."""
    rounds = _select_sampled_rounds(Settings.from_options(task.options).max_rounds)
    records = []
    for arm, result, truth in run_arms(task.run_options | {"trace": True}, task.arms):
        assert result.trace is not None
        for round_number in rounds:
            if round_number < result.rounds:
                coef = result.trace[round_number - 1]
                is_alive = ~np.isnan(coef).any(axis=1)
                scores = score_estimates(coef[is_alive], truth)
            else:
                scores = score_run(result, truth)
            records.append(Record(arm, round_number, scores))
    return records


def measure_eigenvalues(task: Task) -> list[Record]:
    X, _ = generate_shard(Settings.from_options(task.run_options), 0)
    smallest, largest = np.linalg.eigvalsh(X.T @ X / len(X))[[0, -1]].clip(0).tolist()
    return [Record("first node", None, {"smallest": smallest, "largest": largest})]


def _select_sampled_rounds(max_rounds: int) -> list[int]:
    """Approximately log-spaced round numbers, ending at `max_rounds`."""
    decades = range(math.ceil(math.log10(max_rounds)))
    candidates = (digit * 10**decade for decade in decades for digit in (1, 2, 3, 5, 7))
    return [*(number for number in candidates if number < max_rounds), max_rounds]
