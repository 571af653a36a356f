"""The command line: output files, input validation and cleanup."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.shell_completion import ShellComplete
from support import run_cli

import sparsemesh
from sparsemesh.cli import run
from sparsemesh.config.solver import SOLVERS
from sparsemesh.results import tables

SMALL_JOB = ("--nodes", 3, "--features", 12, "--lam", 0.1)


def test_default_run_writes_a_result():
    process = run_cli("run")
    assert (process.returncode, process.stderr) == (0, "")
    (directory,) = Path("results").iterdir()
    assert str(directory) in process.stdout
    names = {"result.json", "estimates.npz", "coefficients.csv", "pids.json"}
    assert {path.name for path in directory.iterdir()} == names
    record = json.loads((directory / "result.json").read_text())
    assert (record["format"], record["status"], record["lost"]) == (2, "converged", [])
    assert record["score"]["error"] < 0.15
    pids = json.loads((directory / "pids.json").read_text())
    assert pids == {node["id"]: node["pid"] for node in record["nodes"]}
    assert len(set(pids.values())) == 20
    with np.load(directory / "estimates.npz") as estimates:
        assert estimates["node"].tolist() == [str(node) for node in range(20)]
        with (directory / "coefficients.csv").open() as file:
            written = [float(row["coefficient"]) for row in csv.DictReader(file)]
        assert written == pytest.approx(estimates["coef"].mean(axis=0), abs=1e-15)


def test_options_override_the_config_file_and_json_is_printed():
    Path("job.toml").write_text('nodes = 4\nlam = 0.2\nmax-rounds = 3\nruntime = "inline"\n')
    process = run_cli("run", "--config", "job.toml", "--lam", 0.1, "--json")
    record = json.loads(process.stdout)
    assert (process.returncode, record["status"]) == (3, "max_rounds")
    assert (len(record["nodes"]), record["lam"], record["rounds"]) == (4, 0.1, 3)


def write_bad_inputs():
    Path("apart.edgelist").write_text("0 1\n2 3\n")
    for name in ("widths", "nan", "inf"):
        Path(name).mkdir()
        for node in "abc":
            np.savez(f"{name}/{node}.npz", X=np.eye(4), y=np.arange(4.0))
    np.savez("widths/b.npz", X=np.ones((4, 5)), y=np.arange(4.0))
    np.savez("nan/c.npz", X=np.full((4, 4), np.nan), y=np.arange(4.0))
    np.savez("inf/a.npz", X=np.eye(4), y=np.full(4, np.inf))


@pytest.mark.parametrize(
    ("arguments", "expected_name"),
    [
        ("--topology apart.edgelist", "apart.edgelist"),
        ("--data widths", "b.npz"),
        ("--data widths --runtime inline", "b.npz"),
        ("--data nan", "c.npz"),
        ("--data inf", "a.npz"),
        ("--data nowhere", "nowhere"),
        ("--data widths --out ./widths/ --overwrite", "--out"),
        ("--nodes 0", "--nodes"),
        ("--no-such-option", "--no-such-option"),
        ("--slope-weights 3,2,1", "--slope-weights"),
    ],
)
def test_bad_input_prints_one_line_and_writes_nothing(arguments, expected_name):
    write_bad_inputs()
    process = run_cli("run", *arguments.split())
    assert process.returncode == 2
    assert len(process.stderr.splitlines()) == 1
    assert expected_name in process.stderr
    assert not Path("results").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"lam": -1},
        {"lam": "nan"},
        {"lam": "aic"},
        {"tol": "inf"},
        {"rows": 2.5},
        {"sparsity": 101},
        {"edge_prob": 0.001},
        {"topology": "torus"},
        {"method": "newton"},
        {"method": "missing.py:Mine"},
        {"method": "nids", "on_loss": "skip"},
        {"churn": "often"},
        {"loss": 1},
        {"crash": "99@5"},
        {"crash": "3"},
        {"sleep": "3@9:2"},
        {"latency": "soon"},
        {"bandwidth": "0kbit"},
        {"slow": "3"},
        {"fdr": 0.1, "lam": 0.1},
        {"features": 10**7},
        {"nodes": 5000, "topology": "ring"},
        {"topology": "complete", "nodes": 50_000},
        {"rows": 10**12},
    ],
    ids=str,
)
def test_an_invalid_option_is_named_in_the_error(options):
    with pytest.raises(sparsemesh.InputError, match="--" + next(iter(options)).replace("_", "-")):
        sparsemesh.run(**options)


def test_a_misspelled_keyword_gets_a_suggestion():
    with pytest.raises(sparsemesh.InputError, match="did you mean nodes"):
        sparsemesh.run(node=3)


def test_replacing_a_result_requires_overwrite():
    assert run_cli("run", *SMALL_JOB, "--out", "out", "--trace").returncode == 0
    before = Path("out/result.json").read_bytes()
    rejected = run_cli("run", *SMALL_JOB, "--out", "out")
    assert rejected.returncode == 2
    assert "--overwrite" in rejected.stderr
    assert run_cli("run", "--data", "nowhere", "--out", "out", "--overwrite").returncode == 2
    assert Path("out/result.json").read_bytes() == before
    assert run_cli("run", *SMALL_JOB, "--seed", 1, "--out", "out", "--overwrite").returncode == 0
    replaced = sparsemesh.load("out")
    assert (replaced.settings["seed"], replaced.trace) == (1, None)


def test_a_full_disk_keeps_the_earlier_result_and_saves_the_new_one_elsewhere(
    monkeypatch, tmp_path
):
    options = {"nodes": 3, "runtime": "inline", "out": "out", "overwrite": True}
    first, write_csv = sparsemesh.run(**options), tables.write_csv

    def write_csv_to_full_disk(path, *arguments):
        if "out" in path.parts:
            raise OSError(28, "No space left on device")
        write_csv(path, *arguments)

    monkeypatch.setattr(tables, "write_csv", write_csv_to_full_disk)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(sparsemesh.RunError, match="No space left") as failure:
        sparsemesh.run(**options, seed=1)
    assert np.array_equal(sparsemesh.load("out").coef, first.coef)
    assert sparsemesh.load(str(failure.value).rpartition(" ")[2]).settings["seed"] == 1


def test_names_that_look_like_formulas_stay_text():
    Path("table.csv").write_text("=1+1,b,y\n1,5,1\n3,2,0\n4,7,1\n0,1,0\n")
    sparsemesh.run(data="table.csv", nodes=2, lam=0.01, runtime="inline", out="out")
    assert "\n'=1+1," in Path("out/coefficients.csv").read_text()


def test_a_result_from_a_later_release_is_refused():
    sparsemesh.run(nodes=2, runtime="inline", out="out")
    record = Path("out/result.json")
    record.write_text(record.read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(sparsemesh.InputError, match="upgrade"):
        sparsemesh.load("out")


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_help_imports_neither_numpy_nor_networkx(arguments):
    command_line = [sys.executable, "-X", "importtime", "-m", "sparsemesh", *arguments]
    process = subprocess.run(command_line, capture_output=True, text=True, check=True)
    assert "Usage" in process.stdout
    assert "click" in process.stderr
    assert "numpy" not in process.stderr
    assert "networkx" not in process.stderr


def write_sites(last_response=1):
    Path("sites").mkdir()
    for node in "abc":
        Path(f"sites/{node}.csv").write_text(f"p,q,y\n1,5,1\n3,2,0\n4,7,0\n0,1,{last_response}\n")


def test_a_graph_file_in_the_data_directory_is_not_a_shard():
    write_sites()
    Path("sites/edges.csv").write_text("a,b\nb,c\n")
    graph = Path("sites/edges.csv").absolute()
    result = sparsemesh.run(data="sites", topology=graph, lam=0.01, runtime="inline")
    assert [node["id"] for node in result.nodes] == ["a", "b", "c"]


@pytest.mark.parametrize(("last_response", "as_numbers"), [(1, False), (2.5, True)])
def test_the_summary_says_when_the_response_is_numbers(last_response, as_numbers):
    write_sites(last_response)
    process = run_cli("run", "--data", "sites", "--lam", 0.01, "--runtime", "inline")
    assert (process.returncode, "fitted as numbers" in process.stdout) == (0, as_numbers)


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        ("--data sites --rows 10 --flip .3 --seed 1", "--rows, --flip with --data"),
        ("--method tree --tau 5 --step 3", "--tau, --step with --method tree"),
        (
            "--topology ring --edge-prob .9 --target y --tau 1",
            "--target without --data; --edge-prob with --topology ring",
        ),
    ],
)
def test_unused_options_get_one_notice(arguments, unused):
    write_sites()
    process = run_cli("run", "--nodes", 3, "--lam", 0.1, "--runtime", "inline", *arguments.split())
    assert (process.returncode, process.stderr) == (0, f"sparsemesh: ignoring {unused}\n")


def test_shell_completes_methods_and_graph_families():
    complete = ShellComplete(run.command, {}, "run", "").get_completions
    assert {item.value for item in complete(["--method"], "")} == set(SOLVERS)
    assert [item.value for item in complete(["--topology"], "r")] == ["ring", "regular"]
    assert [item.type for item in complete(["--topology"], "net")] == ["file"]
