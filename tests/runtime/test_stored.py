"""Interrupted runs of each released format still open. Never regenerate `tests/stored`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import TOL, compute_distance, fit_reference_lasso, generate_pooled_rows

import sparsemesh
from sparsemesh.report import write_report
from sparsemesh.runtime.checkpoints import find_latest_common_round

STORED = Path(__file__).parents[1] / "stored"
FORMAT_1_CASES = ["standardized", "path", "processes", "wide"]


def copy_stored(name):
    return shutil.copytree(STORED / name, Path("run"))


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_interrupted_run_loads_and_reports(name):
    directory = copy_stored(name)
    interrupted = sparsemesh.load(directory)
    assert (interrupted.status, interrupted.coef.shape) == ("interrupted", (3, 6))
    assert "interrupted" in write_report(directory).read_text(encoding="utf-8").lower()
    assert find_latest_common_round(directory, block_count=1) > 0


@pytest.mark.parametrize(
    "name", ["format-1", *(f"format-1-checkpoints/{case}" for case in FORMAT_1_CASES)]
)
def test_a_format_1_checkpoint_converges_to_the_pooled_lasso(name):
    resumed = sparsemesh.resume(copy_stored(name))
    scaling = resumed.settings["intercept"], resumed.settings["standardize"]
    coef, intercept = fit_reference_lasso(*generate_pooled_rows(resumed), resumed.lam, *scaling)
    assert resumed.status == "converged"
    assert coef.any()
    assert compute_distance(resumed.coef, coef) <= 10 * TOL
    assert resumed.intercept == pytest.approx(intercept, abs=10 * TOL)


@pytest.mark.parametrize("case", FORMAT_1_CASES)
def test_a_format_1_checkpoint_resumes_from_its_iterates(case):
    """`iterates.npz` holds release 0.1.0's estimates in that round; on a path, the middle λ's."""
    directory = copy_stored(f"format-1-checkpoints/{case}")
    checkpoint_round = find_latest_common_round(directory, 3 if case == "processes" else 1)
    manifest = json.loads((directory / "run.json").read_text())
    manifest["settings"]["max_rounds"] = checkpoint_round
    (directory / "run.json").write_text(json.dumps(manifest))
    resumed, expected = sparsemesh.resume(directory), np.load(directory / "iterates.npz")["coef"]
    assert (resumed.status, resumed.rounds) == ("max_rounds", checkpoint_round)
    assert resumed.phases["solve"]["bytes"] > 0
    assert expected.any()
    assert resumed.coef == pytest.approx(expected, abs=1e-12)


def test_a_format_2_checkpoint_continues_its_refit():
    """`completed.npz` holds the estimates of the same run without an interruption."""
    directory = copy_stored("format-2")
    interrupted, resumed = sparsemesh.load(directory), sparsemesh.resume(directory)
    assert interrupted.phases["refit"]["rounds"] > 0
    assert (resumed.status, resumed.solved_by) == ("converged", "iterates")
    assert resumed.details["refit"]
    for phase in ("setup", "solve", "select"):
        assert resumed.phases[phase] == interrupted.phases[phase]
    expected = np.load(directory / "completed.npz")["coef"]
    assert compute_distance(resumed.coef, expected[0]) <= 2 * TOL
