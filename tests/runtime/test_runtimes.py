"""Processes and the inline runtime give bit-identical estimates and equal traffic counts."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import compute_pooled_distance, run_cli

import sparsemesh

SMALL_OPTIONS = {"nodes": 10, "features": 30, "edge_prob": 0.7}


def assert_identical_results(actual, expected):
    for field in ("status", "lam", "rounds", "phases", "links", "lost", "parts", "network_seconds"):
        assert getattr(actual, field) == getattr(expected, field), field
    assert np.array_equal(actual.coef, expected.coef)
    assert np.array_equal(actual.intercept, expected.intercept)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"intercept": True, "standardize": True, "polish": False, "refit": "none"},
        {"method": "linearized-admm", "lam": 0.05, "init": "local"},
        {"method": "nids", "lam": 0.05, "compress": "int8"},
        {"method": "pg-extra", "lam": 0.05, "compress": "float32"},
        {"method": "subgradient", "lam": 0.05, "tol": 0, "max_rounds": 40},
        {"method": "tree", "features": 400, "refit": "none"},
        {"method": "amp", "penalty": "slope", "lam": 0.02},
        {"method": "average"},
        {"method": "pooled"},
        {"fdr": 0.1, "polish": False},
        {"lam": 0.05, "loss": 0.2, "latency": 20, "jitter": 5, "bandwidth": 1, "slow": "3=40"},
        {"lam": 0.05, "loss": 0.3, "burst": 3, "on_loss": "skip", "polish": False},
        {"lam": 0.05, "crash": ["2@6:40", "5@9"], "sleep": "1@2:5", "latency": 1},
        {"topology": "ring", "crash": "2,6@8", "refit": "none"},
        {"link_probability": 0.6},
        {"max_rounds": 9},
        {"graph_knowledge": "neighbors"},
        {"graph_knowledge": "neighbors", "nodes": 2, "method": "nids", "lam": 0.05},
        {"graph_knowledge": "neighbors", "topology": "ring", "loss": 0.2, "latency": 5},
        {"graph_knowledge": "neighbors", "loss": 0.2, "on_loss": "skip"},
        {"graph_knowledge": "neighbors", "crash": ["2@3:40", "5@25"], "loss": 0.1},
        {"objective": "logistic", "lam": 0.03, "intercept": True},
    ],
    ids=str,
)
@pytest.mark.slow_cases(kept=8)
def test_both_runtimes_agree(options):
    inline = sparsemesh.run(**SMALL_OPTIONS | options, runtime="inline", trace=True)
    processes = sparsemesh.run(**SMALL_OPTIONS | options, trace=True)
    assert_identical_results(inline, processes)
    assert np.array_equal(inline.trace, processes.trace, equal_nan=True)
    assert len(inline.trace) == inline.rounds


def test_uneven_shards_agree():
    rng = np.random.default_rng(0)
    data = [
        (rng.standard_normal((row_count, 30)), rng.standard_normal(row_count))
        for row_count in (1, 9, 9, 80)
    ]
    options = {"data": data, "lam": 0.05, "polish": False}
    assert_identical_results(sparsemesh.run(**options), sparsemesh.run(**options, runtime="inline"))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_transports_and_start_methods_agree(transport, start_method):
    result = sparsemesh.run(nodes=4, transport=transport, start_method=start_method)
    assert_identical_results(result, sparsemesh.run(nodes=4, runtime="inline"))
    assert len({node["pid"] for node in result.nodes} - {os.getpid()}) == 4


def test_a_system_with_neither_fork_nor_ipc(monkeypatch):
    import zmq

    monkeypatch.delattr(os, "fork")
    monkeypatch.setattr(zmq, "has", lambda capability: capability != "ipc")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert compute_pooled_distance(sparsemesh.run(nodes=3, lam=0.05)) < 1e-4


def test_a_run_is_determined_by_its_seed():
    first, repeated, other = (sparsemesh.run(seed=seed, runtime="inline") for seed in (5, 5, 6))
    assert_identical_results(first, repeated)
    assert first.edges != other.edges
    assert not np.array_equal(first.truth, other.truth)


def test_stored_settings_repeat_the_run():
    first = sparsemesh.run(**SMALL_OPTIONS, seed=9, loss=0.1, runtime="inline", out="first")
    assert_identical_results(
        first, sparsemesh.run(**sparsemesh.load("first").settings | {"out": None})
    )


@pytest.mark.parametrize("suffix", ["npz", "csv"])
def test_generated_files_give_the_generated_run(suffix):
    assert run_cli("generate", "shards", "--nodes", 5, "--format", suffix).returncode == 0
    from_files = sparsemesh.run(data="shards", intercept=False, no_standardize=True)
    generated = sparsemesh.run(nodes=5, runtime="inline")
    assert_identical_results(from_files, generated)
    assert from_files.score == generated.score


def test_the_launcher_opens_no_shard():
    run_cli("generate", "shards", "--nodes", 3)
    launcher_pid, opened_paths = os.getpid(), []

    def record_open(event, arguments):
        if event == "open" and os.getpid() == launcher_pid and opened_paths is not None:
            opened_paths.append(str(arguments[0]))

    sys.addaudithook(record_open)
    sparsemesh.run(data="shards")
    paths, opened_paths = opened_paths, None
    assert any("signal.npy" in name for name in paths)
    assert not any(name.endswith(".npz") for name in paths)


def test_counts_add_up():
    result = sparsemesh.run(**SMALL_OPTIONS, crash="4@12")
    for count in ("rounds", "messages", "bytes"):
        assert sum(phase[count] for phase in result.phases.values()) == getattr(result, count)
    for count in ("messages", "bytes"):
        assert sum(node[count] for node in result.nodes) == getattr(result, count)
        assert sum(result.links[count]) == getattr(result, count)
    assert result.upkeep["coordinator_bytes"] > 0


def test_forked_nodes_import_nothing():
    """An import in every node costs more time and memory than the whole job."""
    script = (
        "import os, sys, sparsemesh; launcher = os.getpid(); "
        "sys.addaudithook(lambda event, arguments: event == 'import' and os.getpid() != launcher "
        "and print(arguments[0], flush=True)); "
        "print(sparsemesh.run(nodes=3, transport='tcp', out='out').status)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert process.stdout == "converged\n"


def test_equal_shards_take_their_ids_from_a_graph_file():
    Path("graph.edgelist").write_text("north south\nsouth west\n")
    np.savez("all.npz", X=np.eye(7), y=np.arange(7.0))
    result = sparsemesh.run(data="all.npz", topology="graph.edgelist", lam=0.1, runtime="inline")
    assert {node["id"]: node["rows"] for node in result.nodes} == {
        "north": 3,
        "south": 2,
        "west": 2,
    }


def test_nodes_report_energy_and_time_where_they_are_measured():
    processes = sparsemesh.run(**SMALL_OPTIONS, energy_per_byte=2e-6)
    assert sum(node["joules"] for node in processes.nodes) == pytest.approx(2e-6 * processes.bytes)
    assert all(node["compute_seconds"] > 0 < node["wait_seconds"] for node in processes.nodes)
    inline = sparsemesh.run(**SMALL_OPTIONS, runtime="inline").nodes[0]
    assert [inline[key] for key in ("joules", "compute_seconds", "wait_seconds")] == [None] * 3
