import csv
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import linalg
from support import (
    compute_distance,
    compute_pooled_distance,
    fit_reference_lasso,
    generate_pooled_rows,
    run_cli,
)
from user_methods import FAULTY_METHOD_TEMPLATE, read_documented_method

import sparsemesh
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.experiments.compare import theory
from sparsemesh.experiments.compare.trials import define_comparison
from sparsemesh.experiments.runner import run_experiment
from sparsemesh.experiments.sweep import parse_sweep
from sparsemesh.topology.graph import Graph

PROBLEM = {"nodes": 6, "features": 15, "lam": 0.05, "seed": 2}
PROBLEM_FLAGS = [argument for name, value in PROBLEM.items() for argument in (f"--{name}", value)]


def run_trial(options, methods, accuracy):
    ((trial,),) = run_experiment(define_comparison(options, methods, accuracy)).values()
    return trial


def read_csv(name):
    with Path("out", name).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("method", ["admm", "linearized-admm", "nids", "pg-extra"])
def test_measured_costs_equal_those_of_a_run_with_as_many_rounds(method):
    options = PROBLEM | {"latency": 5, "loss": 0.1}
    trial = run_trial(options, [method], 1e-4)
    sample = trial.histories[method].find_settled_sample(1e-4)
    runs = [
        sparsemesh.run(**options, method=method, tol=0, max_rounds=rounds, runtime="inline")
        for rounds in (sample.rounds, sample.rounds - 1)
    ]
    solution, _ = fit_reference_lasso(*generate_pooled_rows(runs[0]), 0.05)
    assert (
        compute_distance(runs[0].coef, solution) <= 1e-4 < compute_distance(runs[1].coef, solution)
    )
    assert sample[:4] == (runs[0].rounds, runs[0].messages, runs[0].bytes, runs[0].network_seconds)


@pytest.mark.slow
def test_a_sweep_with_a_user_defined_method():
    Path("my.py").write_text(read_documented_method(), encoding="utf-8")
    methods = "admm+compress=int8,tree,local,my.py:ExactDiffusion"
    sweep = ("--sweep", "edge-prob=0.4,1", "--seeds", 2, "--accuracy", 1e-3, "--latency", 10)
    process = run_cli("compare", *PROBLEM_FLAGS, "--methods", methods, *sweep, "--out", "out")
    assert (process.returncode, process.stderr) == (0, "")
    costs = {(row["edge-prob"], row["method"]): row for row in read_csv("costs.csv")}
    assert (costs["1", "tree"]["rounds"], costs["1", "tree"]["network s"]) == ("2.0", "0.02")
    assert (costs["1", "local"]["reached"], costs["1", "local"]["rounds"]) == ("0 of 2", "")
    seed_rows = [row for row in read_csv("seeds.csv") if row["method"].startswith("my.py")][:2]
    summary = costs["0.4", "my.py:ExactDiffusion"]
    assert float(summary["bytes"]) == np.mean([int(row["bytes"]) for row in seed_rows])
    assert float(summary["bytes sd"]) == pytest.approx(
        np.std([int(row["bytes"]) for row in seed_rows], ddof=1)
    )
    assert float(read_csv("convergence.csv")[-1]["spectral gap"]) == pytest.approx(6)
    assert Path("out/figures/rounds-by-sweep.png").exists()
    assert run_cli("compare", "--out", "out").returncode == 2


def test_worker_processes_give_the_same_tables():
    flags = [
        *PROBLEM_FLAGS,
        "--methods=admm,nids",
        "--sweep=topology=star,ring",
        "--seeds=2",
        "--no-plots",
    ]
    tables = []
    for jobs in (1, 2):
        process = run_cli("compare", *flags, "--jobs", jobs, "--out", "out", "--overwrite")
        assert process.returncode == 0
        tables.append(read_csv("seeds.csv"))
    assert tables[0] == tables[1]
    assert [row["topology"] for row in tables[0]] == ["star"] * 8 + ["ring"] * 8


def test_a_diverging_method_is_named_and_other_results_are_written():
    Path("bad.py").write_text(FAULTY_METHOD_TEMPLATE.format("self.beta = self.beta + 1e300"))
    process = run_cli(
        "compare", *PROBLEM_FLAGS, "--methods", "admm,bad.py:Faulty", "--no-plots", "--out", "out"
    )
    assert process.returncode == 1
    assert "bad.py:Faulty: node 0, round" in process.stderr
    assert read_csv("costs.csv")[0]["reached"] == "5 of 5"


@pytest.mark.parametrize(
    ("arms", "sweep", "message"),
    [
        (["admm+nodes=3"], None, "--method"),
        (["admm+tau"], None, "OPTION=VALUE"),
        (["admm", "best"], None, "--method must be one of"),
        (["admm"], "topology=ring,missing.gml", "missing.gml"),
        (["admm"], "tau", "--sweep"),
        (["admm"], "tau=1,-1", "--tau"),
    ],
)
def test_invalid_options_are_rejected_before_the_first_run(arms, sweep, message):
    with pytest.raises(sparsemesh.InputError, match=message):
        define_comparison(
            PROBLEM, arms, 1e-4, sweeps=[parse_sweep("--sweep", sweep)] if sweep else []
        )


@pytest.mark.parametrize("tau", [0.05, 1, 30])
def test_contraction_bound_matches_the_dense_formula(tau):
    ring, rng = nx.cycle_graph(5), np.random.default_rng(0)
    blocks = rng.standard_normal((5, 30, 4))
    sigma = linalg.block_diag(*(X.T @ X / 30 for X in blocks))
    rho = [1.01 * np.linalg.norm(X, 2) ** 2 / 30 for X in blocks]
    G = np.kron(np.diag(rho) + tau * (2 * np.eye(5) + nx.to_numpy_array(ring)), np.eye(4))
    mixing = tau * nx.laplacian_spectrum(ring)[1] / 4
    delta = min(
        mixing * linalg.eigvalsh(G - sigma, G.T @ G)[0],
        linalg.eigvalsh(sigma, G + sigma / 2)[0] / 2,
        mixing / linalg.eigvalsh(sigma)[-1],
    )
    graph = Graph.from_edges(5, np.array(ring.edges))
    factor = theory.compute_contraction_bound(
        graph, [DesignMatrix(X, X[:, 0]) for X in blocks], tau
    )
    assert 1 / factor - 1 == pytest.approx(delta, rel=1e-3)


def test_the_observed_factor_is_below_the_contraction_bound():
    trial = run_trial(PROBLEM, ["linearized-admm"], 1e-8)
    assert (
        0
        < trial.histories["linearized-admm"].observed_factor
        < trial.contraction_bounds["linearized-admm"]
        < 1
    )


def test_after_a_crash_the_reference_is_the_solution_of_the_surviving_nodes():
    options = PROBLEM | {"topology": "complete", "crash": "2@5"}
    trial = run_trial(options, ["admm"], 1e-4)
    rounds = trial.histories["admm"].find_settled_sample(1e-4).rounds
    run = sparsemesh.run(**options, tol=0, max_rounds=rounds, runtime="inline")
    assert compute_pooled_distance(run) <= 1e-4


def test_duplicate_columns_do_not_prevent_convergence():
    X = np.random.default_rng(0).standard_normal((200, 5))[:, [0, 1, 2, 3, 4, 0]]
    np.savez("all.npz", X=X * [1, 1, 1, 1, 1, -3], y=X[:, 0] + X[:, 1])
    options = {"data": "all.npz", "nodes": 4, "lam": 0.1}
    trial = run_trial(options, ["admm", "nids", "tree"], 1e-6)
    assert all(history.find_settled_sample(1e-6) for history in trial.histories.values())


# NIDS, whose reported estimate is offset by 1 after the steps in the range that `format` takes.
OFFSET_METHOD_TEMPLATE = """
from sparsemesh.methods.nids import Nids

class Offset(Nids):
    step_count = 0
    def send(self):
        reported, self.beta = self.beta, getattr(self, "true_beta", self.beta)
        message, self.beta = super().send(), reported
        return message
    def receive(self, inbox):
        super().receive(inbox)
        self.step_count += 1
        self.true_beta, self.beta = self.beta, self.beta + (self.step_count in range({}, {}))
"""


@pytest.mark.parametrize("recovers", [True, False])
def test_the_reported_round_is_the_one_from_which_the_accuracy_holds(recovers):
    options = PROBLEM | {"max_rounds": 200}
    history = run_trial(options, ["nids"], 1e-2).histories["nids"]
    first_round = history.find_settled_sample(1e-2).rounds
    setup_phase = sparsemesh.run(**options, method="nids", runtime="inline").phases["setup"]
    first_step = first_round - setup_phase["rounds"]
    end_step = first_step + 8 if recovers else 1000
    Path("my.py").write_text(OFFSET_METHOD_TEMPLATE.format(first_step + 5, end_step))
    history = run_trial(options, ["my.py:Offset"], 1e-2).histories["my.py:Offset"]
    assert next(s.rounds for s in history.samples if s.distance <= 1e-2) == first_round
    sample = history.find_settled_sample(1e-2)
    assert (sample and sample.rounds) == (first_round + 8 if recovers else None)
