"""A run that resumes from any checkpoint ends exactly as an uninterrupted one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import TOL, compute_pooled_distance
from user_methods import read_documented_method

import sparsemesh
from sparsemesh.fitting.refit import Refit
from sparsemesh.protocol.messages import decode, encode
from sparsemesh.runtime.checkpoints import CheckpointStore, find_latest_common_round

BASE_OPTIONS = {"nodes": 4, "rows": 40, "features": 12, "sparsity": 3, "topology": "line"}
BASE_OPTIONS |= {"runtime": "inline", "checkpoint_every": 1}
RESULT_FIELDS = ("status", "lam", "rounds", "phases", "links", "network_seconds", "details")


def record_checkpoints(**options):
    """Return the result, and by round: a copy of `out`, and whether a decision was in flight."""
    checkpoints, save_checkpoint = {}, CheckpointStore.save_checkpoint

    def save_and_copy(store, round, checkpoint):
        save_checkpoint(store, round, checkpoint)
        is_announced = bool(getattr(checkpoint.continuation.job.aggregator, "announcement", None))
        checkpoints[round] = shutil.copytree("out", Path(f"round-{round}")), is_announced

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CheckpointStore, "save_checkpoint", save_and_copy)
        return sparsemesh.run(**BASE_OPTIONS | options, out="out"), checkpoints


def assert_exact_resumption(expected, checkpoints, count=6):
    """Resume from `count` evenly spaced checkpoints, the first and last included."""
    assert len(checkpoints) >= count
    for index in np.linspace(0, len(checkpoints) - 1, count).round().astype(int):
        directory, _ = checkpoints[round := sorted(checkpoints)[index]]
        saved_rounds = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CheckpointStore, "save_checkpoint", record_rounds(saved_rounds))
            resumed = sparsemesh.resume(directory)
        # A run that restarted from round 0 would end the same, but save the earlier rounds again.
        assert saved_rounds == [later for later in checkpoints if later > round]
        for field in (*RESULT_FIELDS, "solved_by", "warnings"):
            assert getattr(resumed, field) == getattr(expected, field), (round, field)
        assert np.array_equal(resumed.coef, expected.coef), round
        assert np.array_equal(resumed.intercept, expected.intercept), round


def record_rounds(rounds):
    return lambda store, round, checkpoint: rounds.append(round)


def test_every_checkpoint_of_the_default_job():
    result, checkpoints = record_checkpoints()
    assert result.details["refit"]
    assert min(checkpoints) < result.rounds - result.phases["refit"]["rounds"] < max(checkpoints)
    assert {is_announced for _, is_announced in checkpoints.values()} == {False, True}
    assert_exact_resumption(result, checkpoints, count=len(checkpoints))


@pytest.mark.parametrize(
    "options",
    [
        {"features": 80, "rows": 100},
        {"intercept": True, "standardize": True, "reversed": 0.25},
        {"correlation": 0.97},
        {"loss": 0.2, "on_loss": "skip"},
        {"lam": "cv"},
        {"tau": "cv"},
        {"fdr": 0.1},
        {"graph_knowledge": "neighbors"},
        {"graph_knowledge": "neighbors", "loss": 0.2, "on_loss": "skip"},
        {"crash": "2@14:30", "on_loss": "retry"},
        {"churn": "0.03:3"},
        {"latency": 5, "jitter": 2, "bandwidth": 1, "loss": 0.1},
        {"method": "my.py:ExactDiffusion", "lam": 0.05},
        {"method": "nids", "compress": "int8"},
        {"objective": "logistic", "lam": 0.03, "intercept": True},
        {"tol": 0, "max_rounds": 40},
    ],
    ids=str,
)
@pytest.mark.slow_cases
def test_checkpoints_throughout_a_run(options):
    Path("my.py").write_text(read_documented_method(), encoding="utf-8")
    assert_exact_resumption(*record_checkpoints(**options))


@pytest.mark.parametrize("is_rejected", [False, True], ids=["rolled back", "rejected"])
def test_checkpoints_around_a_discarded_refit_step(monkeypatch, is_rejected):
    take_step, step_numbers = Refit._take_step, []

    def overstate_first_step(refit, current):
        model = (candidate := take_step(refit, current)).model
        step_numbers.append(2 if current.step else 1)
        if not current.step:
            ratio = model.calibration.log_likelihood_ratio + 100  # the second step then loses
            calibration = model.calibration._replace(log_likelihood_ratio=ratio)
            return candidate._replace(model=model._replace(calibration=calibration))
        return candidate

    monkeypatch.setattr(Refit, "_take_step", overstate_first_step)
    monkeypatch.setattr(Refit, "_is_acceptable", lambda *_: not is_rejected)
    result, checkpoints = record_checkpoints()
    assert step_numbers == [1, 2]
    assert (result.solved_by, result.details["refit"] is None) == ("iterates", is_rejected)
    assert_exact_resumption(result, checkpoints, count=12)


def drop_method_field(continuation):
    (iteration, *_), *_ = continuation[-1]
    iteration[1] = [pair for pair in iteration[1] if pair[0] not in ("dual", "mixed")]


def drop_monitor_field(continuation):
    (_, monitor, _), *_ = continuation[-1]
    monitor.pop()


def drop_decision_field(continuation):
    _, decisions, _ = continuation
    decisions[0] = encode(encode(decode(decode(decisions[0]))[:-1]))


@pytest.mark.parametrize(
    ("method", "drop_field", "cause"),
    [
        ("admm", drop_method_field, "dual"),
        ("my.py:ExactDiffusion", drop_method_field, "mixed"),
        ("admm", drop_monitor_field, "MonitorState"),
        ("admm", drop_decision_field, "GlobalStatistics"),
    ],
)
def test_a_checkpoint_with_a_missing_field_is_refused(method, drop_field, cause):
    Path("my.py").write_text(read_documented_method(), encoding="utf-8")
    _, checkpoints = record_checkpoints(method=method, lam=0.05, intercept=True)
    path = checkpoints[10][0] / "checkpoints" / "10-0.msgpack"
    stored = decode(path.read_bytes())
    continuation = decode(stored["continuation"])
    drop_field(continuation)
    path.write_bytes(encode(stored | {"continuation": encode(continuation)}))
    message = f"10-0.msgpack: the checkpoint cannot be read: .*{cause}"
    with pytest.raises(sparsemesh.InputError, match=message):
        sparsemesh.resume(checkpoints[10][0])


STATEFUL_METHOD_TEMPLATE = """
import collections, itertools, random, types
import numpy as np
from sparsemesh.methods.nids import Nids

class Stateful(Nids):
    def __init__(self, local, beta):
        super().__init__(local, beta)
        self.links, self.gradient, self.curve = local.links, local.loss.gradient, local.loss.curve
        self.norm, self.halve, self.zero_dimensional = np.linalg.norm, lambda x: x / 2, np.array(1.)
        self.memory = {}
    def receive(self, inbox):
        super().receive(inbox)
        self.beta = self.beta + {} / 100
"""
STATEFUL_OPTIONS = {"method": "my.py:Stateful", "lam": 0.05, "tol": 0, "max_rounds": 14}


@pytest.mark.parametrize(
    ("initial_value", "expression"),
    [
        (
            "{(0, 'a'): [np.float32(1)]}",
            "len(self.memory[0, 'a'].append(None) or self.memory[0, 'a'])",
        ),
        ("collections.deque([0], 3)", "sum(self.memory.append(self.beta) or self.memory)"),
        ("np.random.default_rng(1)", "self.memory.normal()"),
        ("[np.random.RandomState(1)]", "self.memory[0].normal()"),
        ("random.Random(1)", "self.memory.gauss()"),
        ("None", "np.random.normal()"),
    ],
)
def test_a_methods_containers_and_generators_are_restored(initial_value, expression):
    Path("my.py").write_text(STATEFUL_METHOD_TEMPLATE.format(initial_value, expression))
    assert_exact_resumption(*record_checkpoints(**STATEFUL_OPTIONS), count=4)


@pytest.mark.parametrize(
    "initial_value",
    ["itertools.count()", "{'a': types.SimpleNamespace()}", "np.random.default_rng(1).normal"],
)
def test_an_attribute_that_cannot_be_saved_is_refused_by_name(initial_value):
    Path("my.py").write_text(STATEFUL_METHOD_TEMPLATE.format(initial_value, 0))
    result, checkpoints = record_checkpoints(**STATEFUL_OPTIONS)
    assert result.status == "budget"
    with pytest.raises(sparsemesh.InputError, match=r"Stateful\.memory .* could not be saved"):
        sparsemesh.resume(checkpoints[10][0])


@pytest.mark.parametrize("runtime", ["inline", "processes"])
def test_checkpoints_go_on_after_a_node_is_lost(runtime, monkeypatch):
    options = {"method": "linearized-admm", "lam": 0.05, "crash": "3@15", "checkpoint_every": 10}
    with monkeypatch.context() as patch:
        patch.setattr("sparsemesh.api.assemble_result", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            sparsemesh.run(**BASE_OPTIONS | options | {"runtime": runtime}, out="out")
    unbroken = sparsemesh.run(**BASE_OPTIONS | options)
    round = find_latest_common_round("out", 1 if runtime == "inline" else 4)
    assert round >= unbroken.rounds - 20 > 15
    resumed = sparsemesh.resume("out")
    assert (resumed.status, resumed.lost) == ("partial", ["3"]) and resumed.rounds > round
    assert compute_pooled_distance(resumed) <= 10 * TOL


def raise_interrupt(*_):
    raise KeyboardInterrupt
