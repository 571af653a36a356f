import re

import numpy as np
import pytest

import sparsemesh
from sparsemesh.errors import InputError
from sparsemesh.experiments.studies.catalog import BUILTIN_STUDIES
from sparsemesh.experiments.studies.definition import load_study
from sparsemesh.experiments.studies.execution import run_study
from sparsemesh.experiments.studies.scores import Record, score_estimates
from sparsemesh.experiments.studies.summary import summarize_study
from sparsemesh.results.findings import Findings

SMALL_OPTIONS = {"nodes": 3, "rows": 60, "features": 8, "sparsity": 2}
SMALL_OPTIONS_BY_TYPE = {
    "eeg": {"rows": 60, "features": 8},
    "amp-iterations": {"rows": 60, "features": 80},
    "state-evolution": {"rows": 60, "features": 80},
}


def get_table_rows(findings):
    (table,) = findings.tables
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


@pytest.fixture
def load_from_text(tmp_path):
    def write_and_load(text, **overrides):
        (tmp_path / "custom.toml").write_text(text, encoding="utf-8")
        return load_study(str(tmp_path / "custom.toml"), **overrides)

    return write_and_load


@pytest.mark.parametrize("name", BUILTIN_STUDIES)
@pytest.mark.slow_cases
def test_every_built_in_study_runs(name, tmp_path):
    required_options = {}
    if name.startswith("eeg"):
        signals = np.random.default_rng(0).standard_normal((3, 4, 200)).cumsum(axis=-1)
        np.savez(tmp_path / "eeg.npz", signals=signals, channels=["F7", "T7", "CZ", "PZ"])
        required_options = {"recording": str(tmp_path / "eeg.npz")}
    full_study = load_study(name, options=required_options)
    small_options = dict(SMALL_OPTIONS_BY_TYPE.get(full_study.type_name, SMALL_OPTIONS))
    swept_option = full_study.experiment.swept_option
    value = small_options.pop(swept_option, full_study.experiment.cases[0].label)
    vary = None if swept_option in (None, "case") else {swept_option: [value]}
    study = load_study(name, options=small_options | required_options, vary=vary, repetitions=1)
    findings = run_study(study, tmp_path / "out", jobs=1)
    assert Findings.from_directory(tmp_path / "out") == findings
    rows = get_table_rows(findings)
    assert {row["arm"] for row in rows} >= set(study.experiment.arms)
    assert all(np.isfinite(row[score]) for row in rows for score in study.scores)
    assert len(findings.charts) >= len(study.scores)


def test_a_repetition_equals_the_run_with_its_seed(load_from_text, tmp_path):
    text = 'scores = ["error", "rounds"]\n[vary]\nflip = [0.2, 0]\n[arms.a]\n[arms.b]\nlam = 0.1'
    study = load_from_text(text, options=SMALL_OPTIONS, repetitions=3, seed=5)
    rows = get_table_rows(run_study(study, tmp_path / "out", jobs=1))
    assert [(row["flip"], row["arm"]) for row in rows] == [
        (0, "a"),
        (0, "b"),
        (0.2, "a"),
        (0.2, "b"),
    ]
    for row in rows:
        options = (
            SMALL_OPTIONS
            | study.experiment.arms[row["arm"]]
            | {"flip": row["flip"], "runtime": "inline"}
        )
        runs = [sparsemesh.run(seed=seed, **options) for seed in (5, 6, 7)]
        errors = [run.score["error"] for run in runs]
        assert row["error"] == pytest.approx(np.mean(errors))
        assert row["error se"] == pytest.approx(np.std(errors, ddof=1) / np.sqrt(3))
        assert row["rounds"] == pytest.approx(np.mean([run.rounds for run in runs]))


def test_selecting_an_arm_includes_its_lam_from_arm(load_from_text, tmp_path):
    text = 'scores = ["lam"]\nstandard_arms = ["default", "pooled"]\n[arms.a]\nlam_from = "pooled"'
    study = load_from_text(text, options=SMALL_OPTIONS, arms=["a"], repetitions=2)
    source_row, dependent_row = get_table_rows(run_study(study, tmp_path / "out", jobs=1))
    assert (source_row["arm"], dependent_row["arm"]) == ("pooled", "a")
    assert source_row["lam"] == dependent_row["lam"] > 0


def test_an_arm_overrides_options_of_a_standard_arm(load_from_text):
    study = load_from_text('standard-arms = ["pooled"]\n[arms.pooled]\nslope-q = 0.2')
    assert study.experiment.arms == {
        "pooled": {"method": "pooled", "refit": "none", "slope_q": 0.2}
    }


def test_scores_by_round_converge_to_the_pooled_score(tmp_path):
    study = load_study(
        "convergence", options=SMALL_OPTIONS, arms=["linearized-admm"], repetitions=1
    )
    rows = get_table_rows(run_study(study, tmp_path, jobs=1))
    errors = {(row["arm"], row["round"]): row["error"] for row in rows}
    assert errors["linearized-admm", 500] == pytest.approx(errors["pooled", 500], abs=1e-6)
    assert errors["linearized-admm", 5] > errors["linearized-admm", 500] + 0.01


def test_eigenvalues_converge_to_the_population_values(tmp_path):
    study = load_study("eigenvalues", vary={"rows": [50, 20_000]}, repetitions=3)
    small_sample, large_sample = get_table_rows(run_study(study, tmp_path, jobs=1))
    expected = np.linalg.eigvalsh(0.1 ** np.abs(np.subtract.outer(range(10), range(10))))
    assert [large_sample["smallest"], large_sample["largest"]] == pytest.approx(
        expected[[0, -1]], rel=0.03
    )
    assert (
        small_sample["smallest"]
        < large_sample["smallest"]
        < large_sample["largest"]
        < small_sample["largest"]
    )


def test_amp_has_the_lowest_iteration_count(tmp_path):
    study = load_study("amp-iterations", repetitions=2)
    rows = get_table_rows(run_study(study, tmp_path, jobs=1))
    counts = {row["arm"]: row["iterations"] for row in rows if row["mean squared distance"] == 1e-6}
    assert counts["AMP"] < counts["FISTA with restarts"] < min(counts["FISTA"], counts["ISTA"])


@pytest.mark.parametrize("kind", ["recovery", "convergence"])
def test_an_arm_that_diverges_has_no_score(kind, load_from_text, tmp_path):
    text = f'kind = "{kind}"\n[arms.unstable]\nmethod = "nids"\nlam = 0.01\nstep = 1000'
    study = load_from_text(text, options=SMALL_OPTIONS, repetitions=1)
    assert get_table_rows(run_study(study, tmp_path / "out", jobs=1))[-1]["error"] is None


def test_predicted_error_matches_the_observed(tmp_path):
    rows = get_table_rows(run_study(load_study("state-evolution", repetitions=8), tmp_path, jobs=1))
    observed, predicted = np.reshape([row["mse"] for row in rows], (2, -1))
    np.testing.assert_allclose(predicted, observed, rtol=0.15)


def test_scores_of_a_known_estimate():
    coef = np.array([[1.0, 1, 0, 0], [1, 0, 1, 1], [0, 0, 0, 0]])
    scores = score_estimates(coef, np.array([1.0, 1, 0, 0]))
    assert (scores["fdr"], scores["power"]) == pytest.approx((2 / 9, 1 / 2))
    assert scores["worst_error"] == pytest.approx(np.sqrt(2 - 2 / np.sqrt(6)))
    assert (scores["f1"], scores["worst_f1"]) == pytest.approx((1.4 / 3, 0))


@pytest.mark.parametrize("missing", [None, np.nan, np.inf])
def test_one_missing_score_leaves_the_mean_empty(load_from_text, missing):
    repetitions = [[Record("a", None, {"error": error, "f1": 1.0})] for error in (0.1, missing)]
    (row,) = get_table_rows(
        summarize_study(load_from_text("repetitions = 2\n[arms.a]"), {None: repetitions})
    )
    assert (row["error"], row["f1"]) == (None, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repetitions = ", "Invalid value"),
        ("repeats = 3", "there is no key 'repeats'"),
        ("repetitions = 0", "repetitions must be from 1"),
        ("repetitions = true", "repetitions must be an integer"),
        ("seed = -1", "seed must be from 0"),
        ('kind = "other"', "there is no kind 'other'"),
        ('scores = [["f1"]]', "there is no score"),
        ('standard_arms = ["best"]', "there is no standard arm 'best'"),
        ("standard_arms = []", "there are no arms"),
        ('standard_arms = ["subgradient"]', "lam_from must name an earlier arm"),
        ("[options]\nrow = 5", "did you mean rows?"),
        ("[options]\nseed = 5", "--seed"),
        ('[options]\ndata = "x.csv"', "data is not supported in a study"),
        ("[vary]\nrows = 5", "vary.rows must be a list"),
        ("[vary]\nrows = [5, -1]", "--rows must be"),
        ("[vary]\nrows = [5]\nflip = [0]", "vary one option"),
        ("[cases]\na = 1", "cases.a must be a table"),
        ("[arms.a]\nrows = 5", "arms share the data and graph"),
        ('[arms.a]\nmethod = "best"', "--method must be one of"),
        ('kind = "eigenvalues"\n[arms.a]', "are fixed"),
        ('kind = "eeg"', "--recording"),
        ('kind = "state-evolution"\n[options]\nnodes = 3', "there is no option 'nodes'"),
        ('kind = "state-evolution"\n[options]\nthreshold = 0.01', "alpha"),
    ],
)
def test_an_invalid_file_is_rejected_with_the_cause(load_from_text, text, message):
    with pytest.raises(InputError, match=f"custom.toml: .*{re.escape(message)}"):
        load_from_text(text)
