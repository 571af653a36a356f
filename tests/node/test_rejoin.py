"""Under --restart, a new process takes its place in the running job."""

import os
import sys

import pytest
from support import TOL, compute_distance

import sparsemesh
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.rejoin import Proposal, RejoinProtocol

OPTIONS = {"nodes": 5, "features": 30, "sparsity": 3, "topology": "line", "restart": True}


def run_with_deaths(monkeypatch, rounds_by_node):
    """Only forked nodes inherit the patch. A restarted one is spawned, and so dies once."""
    exchange_arrays = Network.exchange_arrays

    def exchange_or_exit(network, *arguments):
        if network.round >= rounds_by_node.get(int(network.links.nodes[0]), sys.maxsize):
            os._exit(9)
        return exchange_arrays(network, *arguments)

    monkeypatch.setattr(Network, "exchange_arrays", exchange_or_exit)
    return sparsemesh.run(**OPTIONS, stall_timeout=60)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(
    "rounds_by_node",
    [{0: 2}, {2: 22}, {1: 15, 2: 15}, {3: 9, 4: 28}],
    ids=["leaf", "root", "root and child", "two in turn"],
)
@pytest.mark.slow_cases
def test_a_restart_costs_few_rounds_and_no_regrouping(monkeypatch, rounds_by_node):
    quiet = sparsemesh.run(**OPTIONS, runtime="inline")
    result = run_with_deaths(monkeypatch, rounds_by_node)
    assert [event["kind"] for event in result.events].count("joined") == len(rounds_by_node)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    assert not result.phases["repair"]["rounds"] and result.rounds <= 1.5 * quiet.rounds
    assert compute_distance(result.coef, quiet.consensus) <= 3 * TOL


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_nodes_that_all_restart_still_converge(monkeypatch):
    """They regroup, unless one that missed its last frame dies late enough to pass on the job."""
    quiet = sparsemesh.run(**OPTIONS, runtime="inline")
    monkeypatch.setitem(OPTIONS, "patience", 2)
    result = run_with_deaths(monkeypatch, dict.fromkeys(range(5), 12))
    assert result.status == "converged"
    assert compute_distance(result.coef, quiet.consensus) <= 3 * TOL


@pytest.mark.parametrize(("own_round", "first_round"), [(7, 8), (9, 8), (8, 8)])
def test_both_ends_reopen_a_link_in_the_same_round(own_round, first_round):
    """Node 0 restarts, and hears first from node 2."""
    late, survivor = RejoinProtocol(100, {1: 11, 2: 22}, True), RejoinProtocol(11, {0: 100}, False)
    survivor.handle_new_process(0, own_round)
    assert late.create_proposal(1) is None
    assert not late.handle_proposal(2, Proposal(22, 99, 3))  # for the process that died
    assert late.handle_proposal(2, Proposal(22, 100, first_round))
    assert not survivor.is_down(0, 7)  # it waits
    late.handle_proposal(1, survivor.create_proposal(0))
    survivor.handle_proposal(0, late.create_proposal(1))
    for round in range(7, 11):
        expected = round < max(own_round, first_round)
        assert late.is_down(1, round) == survivor.is_down(0, round) == expected
