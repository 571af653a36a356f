"""Directed, time-varying, asynchronous and packet networks."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from support import TOL, compute_pooled_distance

import sparsemesh

PROBLEM = {"nodes": 6, "features": 20, "seed": 5, "runtime": "inline"}
NETWORKS = {
    "directed": {"directed": True, "edge_prob": 0.4, "loss": 0.1, "latency": 3},
    "push-sum": {"directed": True, "topology": "ring", "method": "push-sum"},
    "intermittent": {"link_probability": 0.4},
    "asynchronous": {"schedule": "asynchronous", "stragglers": "0.05:20"},
    "moving": {"topology": "geometric", "radius": 0.5, "roam": 0.15},
    "distant": {"topology": "geometric", "loss": 0.4, "loss_by_distance": True},
    "packets": {"mtu": 48, "loss": 0.05},
}
DIGRAPH_EDGES = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0), (1, 4), (4, 1), (3, 0)]


def get_link_counts(result, name="messages"):
    links = result.links
    return dict(zip(zip(links["source"], links["target"], strict=True), links[name], strict=True))


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.slow_cases
def test_the_fixed_job_reaches_the_pooled_solution_in_both_runtimes(name):
    options = PROBLEM | NETWORKS[name] | {"lam": 0.05}
    inline, processes = (
        sparsemesh.run(**options | {"runtime": x}) for x in ("inline", "processes")
    )
    for result in (inline, processes):
        assert result.status == "converged"
        assert compute_pooled_distance(result) < 10 * TOL
    if name != "asynchronous":  # free-running processes depend on the machine
        assert np.array_equal(inline.coef, processes.coef)
        assert (inline.links, inline.network_seconds) == (
            processes.links,
            processes.network_seconds,
        )


@pytest.mark.parametrize("name", NETWORKS)
def test_the_default_job_gives_the_answer_of_a_perfect_network(name):
    result, expected = sparsemesh.run(**PROBLEM | NETWORKS[name]), sparsemesh.run(**PROBLEM)
    assert result.status == "converged"
    assert result.consensus == pytest.approx(expected.consensus, abs=1e-3)


@pytest.mark.parametrize("method", ["tree", "push-sum", "pooled"])
def test_nothing_travels_against_a_link(method):
    Path("graph.csv").write_text("".join(f"{a},{b}\n" for a, b in DIGRAPH_EDGES))
    options = {"topology": "graph.csv", "directed": True, "method": method, "lam": 0.05}
    result = sparsemesh.run(**PROBLEM | options)
    used_links = {link for link, count in get_link_counts(result, "bytes").items() if count}
    assert used_links <= set(DIGRAPH_EDGES)
    assert compute_pooled_distance(result) < 10 * TOL
    assert "directed_graph" not in [warning["code"] for warning in result.warnings]


def test_a_sequence_of_disconnected_graphs_converges():
    graph = nx.cycle_graph(6)
    nx.set_edge_attributes(graph, {(a, b): min(a, b) % 2 for a, b in graph.edges}, "slot")
    options = PROBLEM | {"topology": graph, "sequence_attribute": "slot", "lam": 0.05}
    assert compute_pooled_distance(sparsemesh.run(**options)) < 10 * TOL
    counts = get_link_counts(sparsemesh.run(**options, tol=0, max_rounds=100))
    assert set(counts.values()) == {50}


def test_a_link_takes_its_loss_from_the_graph():
    graph = nx.cycle_graph(6)
    graph.edges[0, 1]["loss"] = 0.5
    options = {"topology": graph, "lam": 0.05, "method": "nids", "tol": 0, "max_rounds": 600}
    counts = get_link_counts(sparsemesh.run(**PROBLEM | options))
    assert counts[0, 1] / counts[2, 3] == pytest.approx(2, rel=0.2)


def test_packets_are_counted_as_messages():
    options = PROBLEM | {"lam": 0.05, "method": "linearized-admm", "tol": 0, "max_rounds": 30}
    whole, split = (sparsemesh.run(**options, mtu=mtu).phases["solve"] for mtu in (None, 50))
    packet_count = np.ceil(whole["bytes"] / whole["messages"] / 50)
    assert (split["messages"], split["bytes"]) == (packet_count * whole["messages"], whole["bytes"])


def test_smaller_packets_lose_more_messages():
    options = PROBLEM | {"lam": 0.05, "loss": 0.1, "compress": "none", "polish": False}
    assert sparsemesh.run(**options, mtu=16).rounds > 1.5 * sparsemesh.run(**options).rounds


def test_an_asynchronous_run_is_seeded_and_waits_less_for_stragglers():
    options = {"stragglers": "0.05:20", "runtime": "inline"}
    first, second = (sparsemesh.run(**options, schedule="asynchronous") for _ in range(2))
    assert np.array_equal(first.coef, second.coef)
    assert first.network_seconds < sparsemesh.run(**options).network_seconds


BLOCKING_METHOD = """
import time
from pathlib import Path
from sparsemesh import Method

class Blocking(Method):
    survives_loss = True
    def receive(self, inbox):
        self.beta = self.beta + 1
        if self.local.node == 1 and self.beta.max() == 10:
            Path("released").touch()
        deadline = time.monotonic() + 20
        while self.local.node == 0 and not Path("released").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
"""


def test_free_running_processes_do_not_wait_for_a_neighbors_step():
    Path("my.py").write_text(BLOCKING_METHOD)
    options = {"method": "my.py:Blocking", "schedule": "asynchronous", "runtime": "processes"}
    result = sparsemesh.run(**PROBLEM | options, topology="ring", lam=0.1, tol=0, max_rounds=40)
    assert result.coef[0, 0] < result.coef[1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"directed": True, "method": "admm"}, "needs two-way links"),
        ({"directed": True, "topology": "star"}, "gives no direction"),
        ({"directed": True, "topology": nx.path_graph(6, nx.DiGraph)}, "not strongly connected"),
        ({"directed": True, "crash": "1@3"}, "need replies"),
        ({"schedule": "asynchronous", "method": "nids"}, "inexact under --schedule"),
        ({"mtu": 64, "loss": 0.1, "method": "tree"}, "--mtu with loss"),
        ({"stragglers": "5%"}, "P:FACTOR"),
        ({"loss": 0.1, "loss_by_distance": True}, "positions"),
        ({"sequence_attribute": "slot"}, "every link needs"),
    ],
)
def test_unsound_combinations_are_refused(options, message):
    with pytest.raises(sparsemesh.InputError, match=message):
        sparsemesh.run(**PROBLEM | options)
