import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import wait_until

from sparsemesh.cli.study import command
from sparsemesh.errors import InputError
from sparsemesh.experiments import workers
from sparsemesh.experiments.studies import journal
from sparsemesh.experiments.studies.catalog import BUILTIN_STUDIES
from sparsemesh.experiments.studies.definition import load_study
from sparsemesh.experiments.studies.execution import run_study
from sparsemesh.fitting.job import Job
from sparsemesh.results.findings import Findings

SMALL_OPTIONS = {"nodes": 3, "rows": 60, "features": 8, "sparsity": 2}
SMALL_FLAGS = [f"--set={name}={value}" for name, value in SMALL_OPTIONS.items()]


def load_small_study(repetitions=3, **options):
    return load_study(
        "default", options=SMALL_OPTIONS | options, arms=["default"], repetitions=repetitions
    )


def list_journal_files(output_directory):
    return sorted((output_directory / "repetitions").glob("[0-9]*.json"))


def run_and_count_reused(study, output_directory, **keywords):
    counts = []
    findings = run_study(study, output_directory, jobs=1, on_progress=counts.append, **keywords)
    assert sum(counts) == len(study.seeds)
    return counts[0], findings


def invoke_study(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def expected_findings(tmp_path_factory):
    return run_study(load_small_study(), tmp_path_factory.mktemp("expected_findings"), jobs=1)


def test_an_interrupted_repetition_is_not_journaled(tmp_path, monkeypatch, expected_findings):
    run = Job.run_job

    def interrupt_third_repetition(*arguments):
        if len(list_journal_files(tmp_path)) == 2:
            raise KeyboardInterrupt
        return run(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Job, "run_job", interrupt_third_repetition)
        run_study(load_small_study(), tmp_path, jobs=1)
    assert run_and_count_reused(load_small_study(), tmp_path) == (2, expected_findings)


def test_more_repetitions_reuse_the_valid_journal_files(tmp_path, expected_findings):
    run_study(load_small_study(2), tmp_path, jobs=1)
    list_journal_files(tmp_path)[0].write_text('[{"arm"')
    assert run_and_count_reused(load_small_study(), tmp_path) == (1, expected_findings)


def test_a_format_1_journal_is_resumed(tmp_path, monkeypatch):
    """The definition and the file name are those that version 0.1.0 wrote for this study."""
    monkeypatch.setattr(journal, "__version__", "0.1.0")
    Path("path.edgelist").write_bytes(b"0 1\n1 2\n")
    output_directory = tmp_path / "out"
    (output_directory / "repetitions").mkdir(parents=True)
    (output_directory / "study.json").write_text(
        '{"kind": "recovery", "cases": [[0.1, {"topology": "path.edgelist", "features": 8, '
        '"sparsity": 2, "flip": 0.1}]], "arms": {"pooled": {"method": "pooled", "refit": '
        '"none"}}}'
    )
    (output_directory / "repetitions" / "0-3dfd18c2ce28de652015.json").write_text(
        '[{"arm": "pooled", "at": null, "scores": {"error": 0.25, "f1": 0.5}}]'
    )
    options = {"topology": "path.edgelist", "features": 8, "sparsity": 2}
    study = load_study(
        "flip-rate", options=options, vary={"flip": [0.1]}, arms=["pooled"], repetitions=1
    )
    reused_count, findings = run_and_count_reused(study, output_directory)
    assert reused_count == 1
    assert findings.tables[0].rows == [[0.1, "pooled", 0.25, None, 0.5, None]]


def test_a_changed_study_needs_overwrite(tmp_path, expected_findings):
    run_study(load_small_study(flip=0.3), tmp_path, jobs=1)
    with pytest.raises(InputError, match="holds a different study"):
        run_study(load_small_study(), tmp_path, jobs=1)
    assert run_and_count_reused(load_small_study(), tmp_path, overwrite=True) == (
        0,
        expected_findings,
    )
    assert len(list_journal_files(tmp_path)) == 3


def test_a_changed_graph_file_is_measured_again(tmp_path):
    graph = tmp_path / "graph.edgelist"
    reused_counts = []
    for edges in ("0 1\n1 2\n", "0 1\n1 2\n", "0 1\n0 2\n"):
        graph.write_text(edges)
        reused_counts.append(
            run_and_count_reused(load_small_study(topology=str(graph)), tmp_path / "out")[0]
        )
    assert reused_counts == [0, 3, 0]


def test_unrelated_files_are_preserved(tmp_path):
    (tmp_path / "notes.txt").write_text("unrelated")
    with pytest.raises(InputError, match="holds other files"):
        run_study(load_small_study(), tmp_path, jobs=1)
    with pytest.raises(InputError, match="is not a directory"):
        run_study(load_small_study(), tmp_path / "notes.txt", jobs=1, overwrite=True)
    run_study(load_small_study(), tmp_path, jobs=1, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "unrelated"


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
@pytest.mark.slow
def test_sigint_stops_workers_and_preserves_the_journal(tmp_path, expected_findings):
    arguments = ["study", "default", "--arms=default", "--jobs=2", "--repetitions=2000"]
    process = subprocess.Popen(
        [sys.executable, "-m", "sparsemesh", *arguments, *SMALL_FLAGS, f"--out={tmp_path}"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        wait_until(
            lambda: process.poll() is not None or len(list_journal_files(tmp_path)) >= 200, 300
        )
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 130
    assert "resumes the study in" in stderr
    assert "Traceback" not in stderr
    assert run_and_count_reused(load_small_study(), tmp_path) == (3, expected_findings)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_findings(tmp_path, expected_findings):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert (
            run_study(load_small_study(), tmp_path, scheduler=cluster.scheduler_address)
            == expected_findings
        )
        assert cluster.scheduler.n_tasks >= 3


def test_an_unresponsive_scheduler_is_named(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        with pytest.raises(InputError, match=f"--scheduler {address}: cannot connect"):
            run_study(load_small_study(), tmp_path, scheduler=address)


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\[dask\]"):
        run_study(load_small_study(), tmp_path, scheduler="unused")


def test_the_list_names_every_study_without_loading_numpy():
    script = (
        "import sys; from sparsemesh.cli.study import command; command([], standalone_mode=False)"
    )
    script += "; sys.exit('numpy' in sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert [line.split()[0] for line in process.stdout.splitlines()] == list(BUILTIN_STUDIES)


def test_a_shown_study_runs_as_a_file_and_writes_its_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "custom.toml").write_bytes(invoke_study("flip-rate", "--show").stdout_bytes)
    flags = ["--vary=flip=0,0.2", "--arms=pooled", "--repetitions=2", "--jobs=1", *SMALL_FLAGS]
    invocation = invoke_study("custom.toml", *flags)
    output_directory = tmp_path / "results" / "study-custom"
    assert invocation.stderr == ""
    assert "error se" in invocation.stdout
    assert [row[:2] for row in Findings.from_directory(output_directory).tables[0].rows] == [
        [0, "pooled"],
        [0.2, "pooled"],
    ]
    for name in ("summary.csv", "report.html", "figures/error.png", "figures/f1.png"):
        assert (output_directory / name).stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sample-sise"], "did you mean sample-size"),
        (["default", "--set", "rows"], "--set must be OPTION=VALUE"),
        (["default", "--arms", "best"], "there is no arm 'best'"),
        (["sample-size", "--set", "rows=5"], "--vary rows="),
        (
            ["default", "--jobs", "2", "--scheduler", "unused"],
            "cannot be combined with --scheduler",
        ),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        invoke_study(*arguments)
