"""`admm` goes on through lost messages and restarts, and ends on the quiet run's answer."""

import numpy as np
import pytest
from support import TOL, compute_distance, compute_pooled_distance, list_overlapping_crashes

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.fitting.recoverable_iteration import RecoverableIteration
from sparsemesh.topology.churn import Churn

SMALL_OPTIONS = {"nodes": 8, "rows": 80, "features": 30, "sparsity": 3, "edge_prob": 0.5}


def run_inline(**options):
    return sparsemesh.run(runtime="inline", **options)


def assert_same_answer(result, quiet):
    assert (result.status, result.lost) == ("converged", [])
    assert result.lam == pytest.approx(quiet.lam)
    assert "restarted" not in str(result)
    assert compute_distance(result.coef, quiet.consensus) <= 3 * TOL


@pytest.mark.parametrize("seed", range(3))
def test_a_network_that_is_never_whole_converges(seed):
    result = run_inline(nodes=50, seed=seed, crash=list_overlapping_crashes(50, seed))
    assert_same_answer(result, run_inline(nodes=50, seed=seed))
    assert result.solved_by == "iterates" and result.rounds < 150


def test_a_fixed_lam_matches_scikit_learn_in_a_network_that_is_never_whole():
    result = run_inline(nodes=50, lam=0.02, crash=list_overlapping_crashes(50, 0))
    assert result.status == "converged" and compute_pooled_distance(result) <= 10 * TOL


@pytest.mark.parametrize("nodes", ["0", "1", "0,1", "0,1,2,3"], ids="nodes {}".format)
@pytest.mark.slow_cases
def test_a_restart_in_any_round_of_the_default_job(nodes):
    options = SMALL_OPTIONS | {"nodes": 4, "topology": "star"}  # node 0 is the root
    quiet = run_inline(**options)
    for round in range(0, quiet.rounds, 2):
        assert_same_answer(run_inline(**options, crash=f"{nodes}@{round}:{round + 3}"), quiet)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": "cv"},
        {"fdr": 0.1},
        {"objective": "logistic", "lam": 0.03, "intercept": True},
        {"compress": "none", "lam": 0.05},
        {"graph_knowledge": "neighbors"},
        {"topology": "ring"},
    ],
    ids=str,
)
def test_churn_with_loss(options):
    options = SMALL_OPTIONS | options
    assert_same_answer(run_inline(**options, churn="0.01:3", loss=0.1), run_inline(**options))


def test_a_restarted_node_depends_on_its_neighbors_state(monkeypatch):
    options = SMALL_OPTIONS | {"lam": 0.05, "polish": False, "crash": "2@15:18", "max_rounds": 300}
    assert run_inline(**options).status == "converged"
    monkeypatch.setattr(RecoverableIteration, "restore_links", lambda *_: None)
    assert run_inline(**options).status == "max_rounds"


@pytest.mark.parametrize(("loss", "max_ratio"), [(0.01, 1.15), (0.1, 1.5)])
@pytest.mark.slow_cases
def test_loss_costs_few_rounds_by_default(loss, max_ratio):
    quiet, lossy = ([run_inline(seed=seed, loss=x) for seed in range(50, 55)] for x in (0, loss))
    assert sum(each.rounds for each in lossy) <= max_ratio * sum(each.rounds for each in quiet)
    for pair in zip(lossy, quiet, strict=True):
        assert_same_answer(*pair)


def test_processes_go_through_the_same_churn():
    options = SMALL_OPTIONS | {"churn": "0.02:4", "loss": 0.05}
    inline, processes = run_inline(**options), sparsemesh.run(**options)
    assert_same_answer(processes, inline)
    assert (processes.rounds, processes.messages) == (inline.rounds, inline.messages)


@pytest.mark.parametrize(
    ("options", "churn"),
    [({"method": "nids"}, "0.002:4"), ({"secure_aggregation": True}, "0.005:4")],
)
def test_other_jobs_restart_and_say_so(options, churn):
    result = run_inline(**SMALL_OPTIONS, **options, crash="2@3:9")
    assert "the job restarted when the network changed" in str(result)
    options = SMALL_OPTIONS | options | {"lam": 0.05, "churn": churn}
    inline, processes = run_inline(**options), sparsemesh.run(**options)
    assert inline.status == "converged" and "the job restarted" in str(inline)
    assert compute_pooled_distance(inline) <= 10 * TOL
    assert (processes.rounds, processes.bytes) == (inline.rounds, inline.bytes)


def test_churn_has_the_given_rate_and_duration():
    churn = Churn(Settings(churn="0.02:5"), 500)
    is_down = np.array([churn.find_down_nodes(round) for round in range(400)])
    # A cycle has 5 rounds down and, on average, 49 up.
    assert is_down.mean() == pytest.approx(5 / 54, rel=0.05)
    assert np.array_equal(churn.find_down_nodes(7), is_down[7])


@pytest.mark.parametrize("text", ["0.1", "1:4", "0.1:0", "-0.1:4", "often:4"])
def test_malformed_churn_is_refused(text):
    with pytest.raises(sparsemesh.InputError, match="write P:ROUNDS"):
        run_inline(churn=text)
