"""`Result.history` has few samples, and agrees with the traffic counters."""

import pytest

import sparsemesh
from sparsemesh.runtime.history import History

SMALL_OPTIONS = {"lam": 0.035, "rows": 20, "features": 10, "sparsity": 2, "seed": 3}


@pytest.mark.parametrize("runtime", ["inline", "processes"])
def test_every_phase_is_sampled_and_bytes_are_monotonic(runtime):
    result = sparsemesh.run(runtime=runtime, nodes=6, seed=3)
    history = result.history
    assert set(history["phase"]) == {
        name for name, counts in result.phases.items() if counts["rounds"]
    }
    assert history["bytes"] == sorted(history["bytes"])
    assert 0 < history["bytes"][-1] <= result.bytes


def test_the_components_of_a_split_graph_sample_each_round_once(monkeypatch):
    # A sample reads every component's counters, so one per component would be quadratic.
    rounds, take_sample = [], History._take_sample

    def record_sample(history, job):
        rounds.append(job.network.round)
        take_sample(history, job)

    monkeypatch.setattr(History, "_take_sample", record_sample)
    sparsemesh.run(
        runtime="inline", topology="star", nodes=40, crash="0@2", polish=False, **SMALL_OPTIONS
    )
    assert len(rounds) > 2
    assert rounds == sorted(set(rounds))
