"""Sums and decisions over the spanning tree, with no socket."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from inline_networks import create_network

from sparsemesh.arrays import Floats
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.network import RoundLimitReached
from sparsemesh.protocol.transport import ArrayFormat

GRAPHS = {
    "single": nx.path_graph(1),
    "line": nx.path_graph(7),
    "star": nx.star_graph(5),
    "lollipop": nx.lollipop_graph(4, 5),
}
for_each_graph = pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)


class Totals(NamedTuple):
    node_count: int
    values: Floats
    max_node: int
    min_values: Floats


class ConstantRider:
    phase, skips_lost = "solve", False

    def __init__(self, network):
        self.network, self.step_count = network, 0

    def run_step(self):
        values = np.ones((len(self.network.links.nodes), 1, 3))
        self.network.exchange_arrays(values, ArrayFormat(Encoding()))
        self.step_count += 1


def create_aggregator(graph, has_rider=False):
    network = create_network(graph)
    network.round = 0
    aggregator = Aggregator(network, DecisionLog(is_recording=True))
    aggregator.rider = ConstantRider(network) if has_rider else None
    return aggregator


def reduce_rows(aggregator, rows):
    return aggregator.all_reduce(
        "stop", lambda node: Totals(1, rows[node], node, rows[node]), lambda total: total, Totals
    )


def get_counters(aggregator, phase):
    return next(counters for counters in aggregator.network.traffic if counters.phase == phase)


@for_each_graph
def test_a_sum_is_the_same_with_and_without_a_rider(graph):
    rows = np.random.default_rng(0).standard_normal((len(graph), 4))
    alone, riding = (create_aggregator(graph, has_rider) for has_rider in (False, True))
    total = reduce_rows(alone, rows)
    assert (total.node_count, total.max_node) == (len(graph), len(graph) - 1)
    assert total.values == pytest.approx(rows.sum(axis=0))
    assert np.array_equal(total.min_values, rows.min(axis=0))
    assert np.array_equal(reduce_rows(riding, rows).values, total.values)
    assert alone.network.round == riding.network.round == 2 * alone.tree.height


@for_each_graph
def test_a_sum_alone_uses_each_tree_link_once(graph):
    reduce_rows(aggregator := create_aggregator(graph), np.ones((len(graph), 4)))
    constants = aggregator.network.links.constants
    is_tree_link = constants.is_parent | constants.is_child
    assert np.array_equal(get_counters(aggregator, "stop").messages, is_tree_link)


@for_each_graph
def test_a_sum_on_a_rider_adds_bytes_but_no_message(graph):
    aggregator, baseline = (create_aggregator(graph, has_rider=True) for _ in range(2))
    reduce_rows(aggregator, np.ones((len(graph), 4)))
    baseline.network.set_phase("solve")
    for _ in range(aggregator.rider.step_count):
        baseline.rider.run_step()
    sums, constants = get_counters(aggregator, "stop"), aggregator.network.links.constants
    assert (sums.rounds, sums.messages.sum()) == (0, 0)
    assert np.array_equal(sums.bytes > 0, constants.is_parent | constants.is_child)
    iterates, expected = (get_counters(each, "solve") for each in (aggregator, baseline))
    assert np.array_equal(iterates.bytes, expected.bytes)
    assert not aggregator.network.outbox


@for_each_graph
def test_a_polled_decision_takes_effect_when_it_reaches_the_leaves(graph):
    aggregator = create_aggregator(graph, has_rider=True)
    rider = aggregator.rider

    def poll_step():
        return rider.step_count if rider.step_count >= 5 else None

    assert aggregator.iterate_until("stop", poll_step, int, lambda: None) == 5
    assert rider.step_count == 5 + aggregator.tree.height
    assert not aggregator.network.outbox


def test_a_logged_decision_is_replayed_without_a_message():
    first, second = create_aggregator(GRAPHS["line"]), create_aggregator(GRAPHS["line"])
    reduce_rows(first, np.ones((7, 1)))
    second.log.load_entries(first.log.entries)
    assert (reduce_rows(second, np.zeros((7, 1))).values, second.network.round) == (7, 0)
    assert reduce_rows(second, np.zeros((7, 1))).values == 0


@pytest.mark.parametrize("has_rider", [False, True])
def test_a_sum_stops_at_the_round_limit(has_rider):
    aggregator = create_aggregator(GRAPHS["line"], has_rider)
    aggregator.network.round_limit = 2 * aggregator.tree.height - 1
    with pytest.raises(RoundLimitReached):
        reduce_rows(aggregator, np.ones((7, 1)))
    assert aggregator.network.round == aggregator.network.round_limit
    assert not aggregator.log.entries
