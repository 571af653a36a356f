"""After a permanent change, the nodes that remain continue the default job from its decisions."""

import numpy as np
import pytest
from support import TOL, compute_distance, compute_pooled_distance

import sparsemesh
from sparsemesh.fitting.refit import Refit


def run_inline(**options):
    return sparsemesh.run(runtime="inline", **options)


@pytest.mark.parametrize("node", ["3", "7", "12"])
def test_a_late_loss_repeats_neither_the_path_nor_the_set_up(node):
    quiet = run_inline()
    result = run_inline(crash=f"{node}@{quiet.rounds - 8}")
    assert (result.status, result.lost, result.lam) == ("partial", [node], quiet.lam)
    assert result.details["kept_progress"] and "kept what it had chosen" in str(result)
    assert all(result.phases[phase] == quiet.phases[phase] for phase in ("setup", "select"))
    afresh = run_inline(crash=f"{node}@0")
    assert compute_distance(result.coef, afresh.consensus) < 0.03
    assert compute_distance(result.coef, quiet.consensus) > 100 * TOL  # its rows no longer count


def test_a_cut_that_loses_no_node_ends_on_the_quiet_answer():
    quiet = run_inline()
    result = run_inline(cut=f"{','.join(quiet.edges[0])}@35")
    assert result.status == "converged" and result.details["kept_progress"]
    assert compute_distance(result.coef, quiet.consensus) <= 3 * TOL


def test_a_rejected_refit_gives_the_survivors_lasso(monkeypatch):
    monkeypatch.setattr(Refit, "_is_acceptable", lambda *_: False)
    result = run_inline(crash="3@30")
    assert "kept_progress" not in result.details
    assert compute_pooled_distance(result) <= 10 * TOL


def test_a_small_part_chooses_for_itself():
    result = run_inline(topology="line", nodes=10, crash="1@80")
    large, small = result.parts
    assert result.details["kept_progress"] and small["nodes"] == ["0"]
    assert small["lam"] != large["lam"]


@pytest.mark.parametrize("faults", [{}, {"loss": 0.1}], ids=str)
def test_both_runtimes_keep_the_same_progress(faults):
    options = {"nodes": 10, "features": 30, "edge_prob": 0.6, "crash": ["2@26", "5@44"]} | faults
    inline, processes = run_inline(**options), sparsemesh.run(**options)
    assert inline.details["kept_progress"] and inline.lost == ["2", "5"]
    assert processes.phases == inline.phases
    assert np.array_equal(processes.coef, inline.coef)
