"""A link that stalls for longer than the heartbeat timeout, and then recovers."""

import pytest
from relay import start_relayed_cluster
from support import TOL, compute_pooled_distance, wait_until

import sparsemesh

MAX_ROUNDS = 500


def run_with_stalled_link(node_count, *options):
    """Stalls the link into the last node of a line. Returns the exit status and the result."""
    # With --restart the coordinator waits for the graph to reconnect.
    options += ("--topology", "line", "--features", 30, "--lam", 0.05, "--patience", 2, "--restart")
    options += ("--method", "linearized-admm", "--max-rounds", MAX_ROUNDS)
    relay_options = [{}] * (node_count - 1) + [{"stall_after": 3000}]
    with start_relayed_cluster(options, "out", relay_options) as (coordinator, relays):
        # The last node reconnects at each timeout. By the second, both components have finished.
        connection_count = min(node_count - 1, 2) + 2
        wait_until(lambda: len(relays[-2].streams) >= connection_count)
        relays[-1].resumed.set()
        coordinator.communicate(timeout=120)
    result = sparsemesh.load("out")
    (event,) = result.events
    assert (event["kind"], event["nodes"]) == ("cut", result.node[-2:])
    assert 0 < event["start"] < event["end"] <= result.rounds <= MAX_ROUNDS
    assert sum(phase["rounds"] for phase in result.phases.values()) == result.rounds
    return coordinator.returncode, result


@pytest.mark.parametrize("node_count", [2, 3])
@pytest.mark.slow
def test_a_split_run_keeps_to_its_budget_and_does_not_report_success(node_count):
    exit_status, result = run_with_stalled_link(node_count, "--tol", 0)
    assert (exit_status, result.status, result.lost) == (3, "partial", [])
    assert [node["rounds"] for node in result.nodes] == [MAX_ROUNDS] * node_count
    assert "rounds_not_shared" in [warning["code"] for warning in result.warnings]
    if node_count == 2:  # both nodes were isolated, so neither used the budget meanwhile
        assert compute_pooled_distance(result) <= 10 * TOL


def test_a_run_with_a_tolerance_converges_after_the_link_recovers():
    exit_status, result = run_with_stalled_link(3)
    assert (exit_status, result.status) == (0, "converged")
    assert compute_pooled_distance(result) <= 10 * TOL
