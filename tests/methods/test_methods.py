"""Each method against its published update, and the limits on rounds and bytes."""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from support import (
    compute_distance,
    compute_pooled_distance,
    fit_reference_lasso,
    run_cli,
    stack_shards,
)
from tvopt_adapter import run_tvopt
from user_methods import FAULTY_METHOD_TEMPLATE, read_documented_method

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard

PROBLEM_OPTIONS = {"nodes": 8, "rows": 30, "features": 12, "sparsity": 3, "seed": 4}
SHARDS = [generate_shard(Settings(**PROBLEM_OPTIONS), node) for node in range(8)]


def trace_iterates(**options):
    """Return the estimates after each round of the method itself, and the adjacency matrix."""
    defaults = {"lam": 0.05, "tol": 0, "max_rounds": 30, "trace": True, "runtime": "inline"}
    result = sparsemesh.run(**PROBLEM_OPTIONS | defaults | options)
    assert (result.status, result.rounds, result.exit_code) == ("budget", 30, 0)
    adjacency = nx.to_numpy_array(nx.Graph(result.edges), nodelist=result.node)
    return result.trace[result.phases["setup"]["rounds"] :], adjacency


def count_rounds_to_distance(max_distance, result, solution):
    return 1 + next(
        index
        for index, coef in enumerate(result.trace)
        if compute_distance(coef, solution) <= max_distance
    )


@pytest.mark.parametrize(("tau", "init"), [(None, "zero"), (0.3, "local")])
def test_linearized_admm_follows_equations_e6_and_e8(tau, init):
    trace, adjacency = trace_iterates(method="linearized-admm", tau=tau, init=init)
    tau, dual = tau or 1, np.zeros((8, 12))
    beta = np.array([fit_reference_lasso(X, y, 0.05)[0] * (init == "local") for X, y in SHARDS])
    for actual in trace:
        previous = beta.copy()
        for node, (X, y) in enumerate(SHARDS):
            neighbors = previous[adjacency[node] > 0]
            rho = 1.01 * np.linalg.norm(X, 2) ** 2 / len(y)
            omega = 1 / (2 * tau * len(neighbors) + rho)
            dual[node] += tau * (previous[node] - neighbors).sum(axis=0)
            gradient = X.T @ (X @ previous[node] - y) / len(y)
            inner = omega * (
                rho * previous[node]
                - gradient
                - dual[node]
                + tau * (previous[node] + neighbors).sum(0)
            )
            beta[node] = np.sign(inner) * np.maximum(np.abs(inner) - 0.05 * omega, 0)
        assert actual == pytest.approx(beta, abs=1e-10)


def test_linearized_admm_sends_dense_vectors():
    result = sparsemesh.run(method="linearized-admm", lam=5, tol=0, max_rounds=20, runtime="inline")
    solve = result.phases["solve"]
    assert solve["messages"] == 2 * len(result.edges) * solve["rounds"]
    assert 800 < solve["bytes"] / solve["messages"] < 820


@pytest.mark.parametrize(
    ("method", "tvopt_name", "round_offset"),
    [
        ("nids", "nids", 1),
        ("pg-extra", "pg_extra", 0),
        ("exact-diffusion", "prox_ed", 0),
        ("dsgd", "dpgm", 0),
    ],
)
def test_gradient_methods_match_tvopt(method, tvopt_name, round_offset):
    constant_step = ["decay=1e18"] if method == "dsgd" else []
    trace, adjacency = trace_iterates(method=method, step=0.2, method_option=constant_step)
    for rounds in (1, 2, 7, len(trace)):
        expected = run_tvopt(tvopt_name, SHARDS, adjacency, 0.05, 0.2, rounds + round_offset)
        assert trace[rounds - 1] == pytest.approx(expected, abs=1e-12)


def test_subgradient_approaches_the_pooled_solution():
    results = [
        sparsemesh.run(
            **PROBLEM_OPTIONS,
            method="subgradient",
            lam=0.05,
            tol=0,
            max_rounds=max_rounds,
            runtime="inline",
        )
        for max_rounds in (100, 3000)
    ]
    early, late = map(compute_pooled_distance, results)
    assert late < early / 2


@pytest.mark.parametrize("intercept", [False, True])
def test_admm_is_scale_invariant(intercept):
    shards = [generate_shard(Settings(seed=21), node) for node in range(10)]
    options = {
        "intercept": intercept,
        "standardize": False,
        "tol": 0,
        "max_rounds": 80,
        "trace": True,
    }
    rounds = set()
    for scale in (1, 10, 0.1):
        data = [(scale * X, y) for X, y in shards]
        result = sparsemesh.run(data=data, lam=0.04 * scale, runtime="inline", **options)
        rounds.add(
            count_rounds_to_distance(
                1e-4, result, fit_reference_lasso(*stack_shards(data), 0.04 * scale, intercept)[0]
            )
        )
    assert len(rounds) == 1


@pytest.mark.parametrize("seed", [31, 32, 33])
def test_the_default_job_sends_under_half_the_bytes_of_pooled(seed):
    result = sparsemesh.run(seed=seed, runtime="inline")
    assert result.rounds <= 90
    assert result.bytes <= sparsemesh.run(seed=seed, runtime="inline", method="pooled").bytes / 2


@pytest.mark.parametrize("topology", ["erdos-renyi", "ring", "star", "complete"])
def test_tree_needs_rounds_in_proportion_to_the_diameter(topology):
    result = sparsemesh.run(method="tree", refit="none", topology=topology, runtime="inline")
    assert result.rounds <= 8 * nx.diameter(nx.Graph(result.edges))
    assert compute_pooled_distance(result) <= 1e-8


@pytest.mark.parametrize("method", ["admm", "linearized-admm", "tree", "amp", "pooled"])
@pytest.mark.parametrize("lam", [0.03, "bic"])
def test_reaching_max_rounds_is_never_converged(method, lam):
    options = {"method": method, "lam": lam, "nodes": 6, "features": 20, "runtime": "inline"}
    round_count = sparsemesh.run(**options).rounds
    for budget in {1, 2, round_count // 2, round_count - 1}:
        result = sparsemesh.run(**options, max_rounds=budget)
        assert (result.status, result.rounds, result.exit_code) == ("max_rounds", budget, 3)


def test_the_documented_method_runs_in_both_runtimes():
    Path("my.py").write_text(read_documented_method(), encoding="utf-8")
    options = PROBLEM_OPTIONS | {"method": "my.py:ExactDiffusion", "lam": 0.05}
    inline = sparsemesh.run(**options, runtime="inline")
    assert inline.status == "converged"
    assert compute_pooled_distance(inline) <= 1e-4
    for start_method in ("fork", "spawn"):
        result = sparsemesh.run(**options, start_method=start_method)
        assert result.phases == inline.phases
        assert np.array_equal(result.coef, inline.coef)


@pytest.mark.parametrize("runtime", ["processes", "inline"])
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("raise KeyError('oops')", "KeyError: 'oops'"),
        ("self.beta = self.beta + float('nan')", "diverged"),
        ("self.beta = self.beta[..., :3]", "shape"),
        ("self.beta = None", "None"),
    ],
)
@pytest.mark.slow_cases
def test_a_faulty_methods_error_names_the_node_and_round(runtime, statement, cause):
    Path("bad.py").write_text(FAULTY_METHOD_TEMPLATE.format(statement))
    process = run_cli(
        "run",
        "--method",
        "bad.py:Faulty",
        "--nodes",
        4,
        "--topology",
        "star",
        "--lam",
        0.1,
        "--runtime",
        runtime,
    )
    assert process.returncode == 1
    assert re.fullmatch(rf"sparsemesh: node \d.*, round 7: .*{cause}.*\n", process.stderr)


def test_divergence_is_a_stored_status():
    result = sparsemesh.run(**PROBLEM_OPTIONS, method="pg-extra", step=50, lam=0.05, out="out")
    assert (result.status, result.exit_code) == ("diverged", 1)
    assert sparsemesh.load("out").failure == result.failure


@pytest.mark.parametrize("method", ["tree", "amp", "pooled", "local"])
def test_a_method_without_iterations_runs_to_the_budget_too(method):
    options = PROBLEM_OPTIONS | {"method": method, "lam": 0.05, "runtime": "inline", "trace": True}
    checked, budgeted = sparsemesh.run(**options), sparsemesh.run(**options, tol=0, max_rounds=90)
    assert (budgeted.status, budgeted.rounds, budgeted.bytes) == ("budget", 90, checked.bytes)
    assert np.array_equal(budgeted.trace[-2], checked.coef)
