"""Outputs that release 0.1.0 wrote in format 1 still load. Never regenerate `format-1/`."""

import csv
import html
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import sparsemesh
from sparsemesh.cli.study import command
from sparsemesh.experiments.studies import journal
from sparsemesh.report import write_report
from sparsemesh.results.findings import Findings

STORED = Path(__file__).parent / "format-1"
STUDY_COMMAND = (
    "study flip-rate --repetitions 2 --vary flip=0,0.1 --set nodes=3 --set rows=30 "
    "--set features=6 --set sparsity=2 --set topology=ring --jobs 1 --no-plots --out study"
)


def copy_stored(name):
    return shutil.copytree(STORED / name, Path(name))


def read_format_1(path):
    record = json.loads(path.read_text(encoding="utf-8"))
    assert record.pop("format") == 1
    return record


def test_a_run_loads_every_field():
    record, result = read_format_1(STORED / "run/result.json"), sparsemesh.load(STORED / "run")
    assert {name: getattr(result, name) for name in record} == record
    assert (result.solved_by, result.warnings, result.feature_scales) == (None, [], None)
    with (STORED / "run/coefficients.csv").open() as file:
        coefficients = {row["feature"]: float(row["coefficient"]) for row in csv.DictReader(file)}
    assert dict(zip(result.features, result.consensus, strict=True)) == coefficients
    assert result.decision_function(np.eye(6)).tolist() == list(coefficients.values())
    assert "x5 -0.183, x4 -0.174, x1 -0.0436\n" in repr(result)
    assert "solved by" not in repr(result)


def test_the_settings_of_a_run_still_start_a_run():
    stored = sparsemesh.load(STORED / "run")
    result = sparsemesh.run(**stored.settings | {"out": None})
    assert (result.status, result.edges) == ("converged", stored.edges)
    np.testing.assert_array_equal(result.truth, stored.truth)


def test_a_run_has_a_full_report():
    page = write_report(copy_stored("run")).read_text(encoding="utf-8")
    for title in ("Recovered signal", "Network", "Sensors", "Convergence", "Choice of λ"):
        assert f"<h2>{title}</h2>" in page
    assert "Sensors that look broken or reversed" in page


@pytest.mark.parametrize("name", ["comparison", "study"])
def test_findings_load_every_field_and_have_a_full_report(name):
    record = read_format_1(STORED / name / "findings.json")
    for chart in record["charts"]:  # later fields take their defaults
        chart |= {"x_limits": None, "y_limits": None}
        chart["series"] = [series | {"kind": "curve"} for series in chart["series"]]
    assert asdict(Findings.from_directory(STORED / name)) == record
    page = html.unescape(write_report(copy_stored(name)).read_text(encoding="utf-8"))
    assert page.count("<svg") == len(record["charts"]) > 0
    for section in record["tables"] + record["charts"]:
        assert f"<h2>{section['title']}</h2>" in page


def test_a_study_continues_from_its_journal_without_recomputing(monkeypatch):
    """A journal is reused only by the version that wrote it, so that results are never mixed."""
    monkeypatch.setattr(journal, "__version__", "0.1.0")
    directory = copy_stored("study")
    (directory / "summary.csv").unlink()
    outcome = CliRunner().invoke(command, STUDY_COMMAND.split()[1:])
    assert outcome.exit_code == 0, outcome.output
    assert len(list((directory / "repetitions").iterdir())) == 4
    expected = read_format_1(STORED / "study/findings.json")["tables"][0]["rows"]
    for row, expected_row in zip(
        Findings.from_directory(directory).tables[0].rows, expected, strict=True
    ):
        assert row == pytest.approx(expected_row)
    assert (directory / "summary.csv").exists()
