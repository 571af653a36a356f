"""Under emulated loss, outages and crashes, each component reaches its pooled lasso."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from support import TOL, compute_pooled_distance

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.topology.faults import FaultSchedule
from sparsemesh.topology.graph import Graph


def run_and_verify(**options):
    result = sparsemesh.run(**{"runtime": "inline", "lam": 0.04, "seed": 17} | options)
    assert compute_pooled_distance(result) <= 10 * TOL
    return result


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("on_loss", ["retry", "skip"])
@pytest.mark.parametrize(("loss", "burst"), [(0.1, 1), (0.3, 1), (0.5, 1), (0.3, 6)])
def test_message_loss(loss, burst, on_loss, polish):
    assert (
        run_and_verify(loss=loss, burst=burst, on_loss=on_loss, polish=polish).status == "converged"
    )


def test_retries_cost_rounds_and_messages_but_change_no_estimate():
    lossless, lossy = run_and_verify(), run_and_verify(loss=0.3, on_loss="retry")
    assert np.array_equal(lossless.coef, lossy.coef)
    assert lossy.rounds > lossless.rounds
    assert lossy.messages / lossless.messages == pytest.approx(1 / 0.7, rel=0.05)


def test_skipping_thirty_percent_costs_at_most_two_and_a_half_times_the_rounds():
    ratios = [
        run_and_verify(seed=seed, loss=0.3, on_loss="skip").rounds
        / run_and_verify(seed=seed).rounds
        for seed in range(40, 45)
    ]
    assert np.mean(ratios) <= 2.5


@pytest.mark.parametrize("burst", [1, 5])
def test_losses_have_the_given_rate_and_burst_length(burst):
    graph = Graph.from_edges(30, np.array(nx.complete_graph(30).edges))
    faults = FaultSchedule(Settings(loss=0.2, burst=burst), graph, [])
    lost = np.array([faults.is_lost(graph.links, round) for round in range(200)])
    assert lost.mean() == pytest.approx(0.2, abs=0.01)
    assert lost[1:][lost[:-1]].mean() == pytest.approx(1 - 0.8 / burst, abs=0.02)


@pytest.mark.parametrize("on_loss", ["retry", "skip"])
@pytest.mark.parametrize(
    "fault", [{"cut": "0,1@3:80"}, {"sleep": "4@3:80"}, {"partition": "0,1,2@3:80"}], ids=str
)
def test_temporary_outages(fault, on_loss):
    result = run_and_verify(topology="ring", nodes=8, on_loss=on_loss, polish=False, **fault)
    assert result.status == "converged"
    assert result.rounds > 80
    assert [event["end"] for event in result.events] == [80]


def test_a_link_that_never_returns_is_routed_around():
    result = run_and_verify(topology="ring", nodes=8, cut="0,1@0")
    links = zip(*(result.links[key] for key in ("source", "target", "messages")), strict=True)
    assert result.status == "converged"
    assert [messages for *endpoints, messages in links if set(endpoints) == {0, 1}] == [0, 0]


@pytest.mark.parametrize("lam", [0.04, "bic"])
@pytest.mark.slow_cases
def test_a_crash_in_any_round(lam):
    options = {"nodes": 6, "features": 20, "topology": "ring", "lam": lam, "refit": "none"}
    for round in range(run_and_verify(**options).rounds):
        result = run_and_verify(**options, crash=f"2@{round}")
        assert (result.status, result.lost, result.exit_code) == ("partial", ["2"], 3)


@pytest.mark.parametrize("method", ["admm", "linearized-admm", "tree", "nids", "pg-extra"])
@pytest.mark.slow_cases
def test_a_crashed_node_returns(method):
    result = run_and_verify(method=method, crash=["3@2:600", "5@3:40"])
    assert (result.status, result.lost) == ("converged", [])


def test_each_component_of_a_split_graph_finishes():
    result = run_and_verify(topology="line", nodes=9, crash="3@5")
    assert result.status == "partial"
    assert [part["nodes"] for part in result.parts] == [list("45678"), list("012")]
    assert result.consensus == pytest.approx(result.coef[-5:].mean(axis=0), abs=1e-15)
    assert "2 parts" in repr(result)


def test_losing_every_node_is_a_failure():
    with pytest.raises(sparsemesh.RunError, match="no node"):
        run_and_verify(nodes=2, crash="0,1@3")


def test_a_scenario_file_is_the_same_as_its_options():
    Path("storm.toml").write_text('loss = 0.2\non-loss = "skip"\ncrash = ["3@10", "4@12:30"]\n')
    from_file = run_and_verify(scenario="storm.toml")
    direct = run_and_verify(loss=0.2, on_loss="skip", crash=["3@10", "4@12:30"])
    assert from_file.phases == direct.phases
    assert from_file.lost == ["3"]


def test_network_time_matches_a_manual_calculation():
    options = {"method": "linearized-admm", "nodes": 5, "topology": "star", "tol": 0}

    def measure_ten_rounds(**links):
        short, long = (
            sparsemesh.run(**options, **links, lam=0.1, max_rounds=rounds, runtime="inline")
            for rounds in (20, 30)
        )
        return long.network_seconds - short.network_seconds, (long.bytes - short.bytes) / 8

    assert measure_ten_rounds(latency="20ms")[0] == pytest.approx(0.2)
    assert 0.2 < measure_ten_rounds(latency=20, jitter=10)[0] < 0.3
    assert measure_ten_rounds(slow="2=1s")[0] == pytest.approx(10)
    seconds, bytes_per_link = measure_ten_rounds(bandwidth="8kbit")
    assert seconds == pytest.approx(bytes_per_link / 1000)
    assert measure_ten_rounds(uplink="8kbit")[0] == pytest.approx(4 * bytes_per_link / 1000)


def test_a_graph_gives_its_own_link_delays():
    graph = nx.path_graph(2)
    graph.edges[0, 1]["latency"] = "2s"
    result = run_and_verify(topology=graph, latency=1, method="tree")
    assert result.network_seconds == pytest.approx(2 * result.rounds)


@pytest.mark.parametrize("method", ["admm", "tree", "pooled"])
def test_a_regroup_just_before_the_budget_keeps_the_estimates(method):
    X = np.random.default_rng(0).standard_normal((80, 3))
    options = {"nodes": 4, "topology": "ring", "lam": 0.05, "tol": 0, "max_rounds": 100}
    options |= {"X": X, "y": X[:, 0] + 100, "method": method, "runtime": "inline"}
    regrouped, unbroken = sparsemesh.run(**options, cut="0,1@98"), sparsemesh.run(**options)
    assert regrouped.coef == pytest.approx(unbroken.coef, abs=1e-6)
    assert regrouped.intercept == pytest.approx(unbroken.intercept)


def test_a_component_waits_only_for_its_own_neighbors():
    result = run_and_verify(
        topology="ring", nodes=6, partition="0,1,2@2", crash=["4@1:10", "1@5000"]
    )
    assert (result.lost, len(result.parts)) == ([], 2)


def test_only_a_crashed_node_is_missing_from_the_trace():
    is_missing = np.isnan(run_and_verify(crash="1@5:200", trace=True).trace).any(axis=2)
    assert np.flatnonzero(is_missing.any(axis=0)).tolist() == [1]


@pytest.mark.parametrize("method", ["admm", "nids"])
def test_links_that_are_up_two_fifths_of_the_time(method):
    result = run_and_verify(method=method, link_probability=0.4, nodes=8)
    assert result.status == "converged"
    assert result.messages < 0.45 * result.rounds * 2 * len(result.edges)


def test_both_directions_of_a_link_are_up_together():
    graph = Graph.from_edges(30, np.array(nx.complete_graph(30).edges))
    faults = FaultSchedule(Settings(link_probability=0.4), graph, [])
    is_lost = np.array([faults.is_lost(graph.links, round) for round in range(40)])
    assert np.array_equal(is_lost, is_lost[:, graph.reverse])
    assert is_lost.mean() == pytest.approx(0.6, abs=0.02)
