import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.sparse import csr_array
from sklearn.datasets import dump_svmlight_file

import sparsemesh
from sparsemesh import InputError
from sparsemesh.cli.predict import command
from sparsemesh.results.prediction import compute_scores, predict

FRAME = pd.DataFrame(np.random.default_rng(0).normal(2, 1, (120, 3)), columns=["age", "dose", "bp"])
SIGNAL = FRAME["age"] - 2 * FRAME["dose"] + 2
OPTIONS = {"nodes": 3, "lam": 0.01, "runtime": "inline"}


def fit_frame(y, **options):
    return sparsemesh.run(FRAME, y, **OPTIONS | options)


def compute_expected_scores(result):
    return FRAME.to_numpy() @ result.coef[0] + result.intercept[0]


def run_predict(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def read_predictions(*arguments):
    return pd.read_csv(io.StringIO(run_predict(*arguments)), dtype={"label": str})


@pytest.fixture
def new_rows(tmp_path):
    FRAME.to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def test_frames_match_by_name_and_arrays_by_position():
    result = fit_frame(SIGNAL)
    shuffled = FRAME[["bp", "age", "dose"]].rename(columns=str.upper).assign(note="text")
    for X in (shuffled, FRAME.to_numpy(), FRAME.to_numpy().tolist(), csr_array(FRAME)):
        np.testing.assert_allclose(predict(result, X), compute_expected_scores(result), atol=1e-4)


@pytest.mark.parametrize("labels", [("No", "Yes"), (0, 1), (-1, 1), (0.5, 2.0), (False, True)])
def test_labels_keep_their_type_and_spelling(labels, tmp_path, new_rows):
    y = np.where(SIGNAL > 0, labels[1], labels[0])
    predicted = predict(fit_frame(y, out=tmp_path / "run"), FRAME)
    assert predicted.dtype.kind == y.dtype.kind
    assert (predicted == y).mean() > 0.9
    assert read_predictions(tmp_path / "run", new_rows)["label"].tolist() == list(
        map(str, predicted.tolist())
    )


def test_a_label_that_looks_like_a_formula_stays_text(tmp_path, new_rows):
    fit_frame(np.where(SIGNAL > 0, "=1+1", "none"), out=tmp_path / "run")
    assert set(read_predictions(tmp_path / "run", new_rows)["label"]) == {"'=1+1", "none"}


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME.drop(columns="dose"), "no column 'dose'"),
        (FRAME.to_numpy()[:, :2], "has 2 features, but the fit has 3"),
        (FRAME.assign(bp=np.nan), "row 1, column 'bp'"),
        (FRAME["age"], "rows × features"),
    ],
)
def test_unusable_rows_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        compute_scores(fit_frame(SIGNAL), X)


def test_a_diverged_run_does_not_predict():
    with pytest.raises(InputError, match="diverged"):
        compute_scores(replace(fit_frame(SIGNAL), status="diverged"), FRAME)


def test_the_run_s_reading_options_apply_unless_overridden(tmp_path, new_rows):
    old = tmp_path / "old.csv"
    FRAME.assign(y=SIGNAL).to_csv(old, index=False, encoding="utf-16")
    result = sparsemesh.run(data=old, encoding="utf-16", out=tmp_path / "run", **OPTIONS)
    for arguments in ([old], [new_rows, "--encoding", "utf-8"]):
        written = read_predictions(result.output_directory, *arguments)
        assert list(written) == ["score"]
        np.testing.assert_allclose(written["score"], compute_expected_scores(result), atol=1e-4)


def test_libsvm_rows_may_lack_the_last_features(tmp_path):
    dump_svmlight_file(FRAME, SIGNAL, str(tmp_path / "old.svm"), zero_based=False)
    (tmp_path / "new.svm").write_text("0 1:2\n")
    result = sparsemesh.run(data=tmp_path / "old.svm", out=tmp_path / "run", **OPTIONS)
    (score,) = read_predictions(result.output_directory, tmp_path / "new.svm")["score"]
    assert score == pytest.approx(2 * result.coef[0, 0] + result.intercept[0], abs=1e-4)


def test_out_replaces_a_file_only_when_asked(tmp_path, new_rows):
    result_directory = fit_frame(SIGNAL, out=tmp_path / "run").output_directory
    out = tmp_path / "scores.csv"
    out.write_text("existing content")
    with pytest.raises(InputError, match="--overwrite"):
        run_predict(result_directory, new_rows, "--out", out)
    assert out.read_text() == "existing content"
    run_predict(result_directory, new_rows, "--out", out, "--overwrite")
    assert out.read_text() == run_predict(result_directory, new_rows)
    with pytest.raises(InputError, match="cannot write there"):
        run_predict(result_directory, new_rows, "--out", tmp_path / "no" / "scores.csv")


def test_an_unfinished_result_is_used_with_a_notice(new_rows):
    fit_frame(SIGNAL, out="finished")
    fit_frame(SIGNAL, out="short", max_rounds=4)
    finished, short = (
        CliRunner().invoke(command, [f, str(new_rows)]) for f in ("finished", "short")
    )
    assert (finished.stderr, short.exit_code) == ("", 0)
    assert "out of rounds" in short.stderr


def test_an_unseen_level_needs_the_option(tmp_path):
    frame = FRAME.assign(ward=["east", "north", "west"] * 40)
    y = SIGNAL + frame["ward"].map({"east": 3, "north": 0, "west": -3})
    result = sparsemesh.run(frame, y, out=tmp_path / "run", **OPTIONS)
    new_frame = frame.assign(ward="south")
    new_frame.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="row 1, column 'ward': 'south'"):
        result.predict(new_frame)
    expected = FRAME.to_numpy() @ result.consensus[:3] + result.consensus_intercept
    written = read_predictions(tmp_path / "run", tmp_path / "new.csv", "--unseen-levels", "zero")
    np.testing.assert_allclose(written["score"], expected)
    lenient = sparsemesh.run(frame, y, unseen_levels="zero", **OPTIONS)
    np.testing.assert_allclose(lenient.predict(new_frame), expected)
