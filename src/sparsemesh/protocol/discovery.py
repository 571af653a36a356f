"""Finds the graph's constants in counted rounds, from nothing but each node's own links.

Every node starts a breadth-first wave, and waves of lower priority die out. A node echoes to its
parent once its neighbors are all in its wave and its children have echoed. Only the highest wave's
echo reaches its origin, which becomes the root and announces the totals. With a tree of height h
this takes 3h + 1 rounds, and the spectral gap one more sum.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.gap_estimator import GapEstimator
from sparsemesh.protocol.neighborhood import GraphConstants
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.spanning_tree import merge_fields
from sparsemesh.protocol.transport import ArrayFormat

# The columns of a node's status.
_PRIORITY, _DEPTH, _PARENT, _STATUS_SIZE = range(4)
# Multiplication by this odd number permutes the node numbers, which are below `_HASH_RANGE`.
_HASH_RANGE, _HASH_MULTIPLIER = 2**20, 648_055
# With fewer of a job's nodes, its choices and its spectral gap no longer suit them.
_MIN_REMAINING_SHARE = 0.75
_STATUS_FORMAT = ArrayFormat(Encoding(is_sparse=False))


class Standing(NamedTuple):
    """Where nodes were when the network changed. The defaults are those of a node with no job."""

    max_round: int
    min_job_id: int = -1
    max_job_id: int = -1
    min_milestone_count: int = 0
    max_node_count: int = 0  # when the job, or the one that it continues, began
    min_spectral_gap: float = 0.0

    def can_continue(self, node_count: int) -> bool:
        is_one_job = self.min_job_id == self.max_job_id >= 0
        return is_one_job and node_count >= _MIN_REMAINING_SHARE * self.max_node_count


class Echo(NamedTuple):
    """Totals over a subtree."""

    max_priority: float
    max_depth: int
    min_node: int
    node_count: int
    link_count: int
    weight_sum: float
    metropolis_sum: float
    max_metropolis_sum: float
    standing: Standing | None


class Summary(NamedTuple):
    end_step: int
    totals: Echo


def discover_constants(network: Network, needs_gap: bool = True) -> GraphConstants:
    """Without `needs_gap` the spectral constants are NaN, which saves one sum."""
    discovery = _Discovery(network, None)
    return discovery.finish_constants(discovery.run_waves(), None if needs_gap else np.nan)


def rediscover_constants(
    network: Network, needs_gap: bool, standings: Sequence[Standing]
) -> tuple[GraphConstants, Standing]:
    """Also merges the `standings` (nodes,). Nodes that can continue their job keep its gap."""
    discovery = _Discovery(network, standings)
    totals, gap = discovery.run_waves(), None if needs_gap else np.nan
    assert totals.standing
    if totals.standing.can_continue(totals.node_count):
        gap = totals.standing.min_spectral_gap
    return discovery.finish_constants(totals, gap), totals.standing


class _Discovery:
    def __init__(self, network: Network, standings: Sequence[Standing] | None) -> None:
        self._network, self._links, self._standings = network, network.links, standings
        nodes = self._links.nodes
        self._degree = np.diff(self._links.offsets)
        # A hub tends to be central, so it has priority.
        priority = self._degree * _HASH_RANGE + nodes * _HASH_MULTIPLIER % _HASH_RANGE
        self._status = np.column_stack([priority, 0 * nodes, nodes]).astype(float)
        self._has_echoed = np.zeros(len(nodes), dtype=bool)
        # By link: the neighbor's status, and its latest echo.
        self._theirs, self._echoes = np.zeros((len(self._links), _STATUS_SIZE)), dict[int, Echo]()
        self._echo_priority = np.full(len(self._links), -1.0)
        self._weights = self._metropolis = np.zeros(len(self._links))
        self._gap_estimator, self._step_count = GapEstimator(self._links), 0
        self._summary: Summary | None = None

    def run_waves(self) -> Echo:
        self._send_echoes()  # a node with no link is done at once
        while not (self._summary and self._summary.end_step <= self._step_count):
            values = np.hstack([self._status, self._gap_estimator.values])
            theirs = self._network.exchange_arrays(values[:, None], _STATUS_FORMAT).theirs[:, 0]
            self._theirs, self._step_count = theirs[:, :_STATUS_SIZE], self._step_count + 1
            if self._step_count == 1:
                self._set_weights(self._theirs[:, _PRIORITY] // _HASH_RANGE)
            self._gap_estimator.add_step(theirs[:, _STATUS_SIZE:], self._weights)
            self._handle_messages()
            self._send_echoes()
            self._join_higher_waves()
        return self._summary.totals

    def finish_constants(self, totals: Echo, gap: float | None) -> GraphConstants:
        """If `gap` is None, one more sum estimates it."""
        network = self._network
        network.links.constants = constants = self._build_constants(totals)
        if gap is None:
            aggregator = Aggregator(network, DecisionLog())
            gap = (
                self._gap_estimator.estimate_gap(aggregator, network.phase)
                if len(self._links)
                else 1.0
            )
        # The gap scales with the weighted degree; Gershgorin's theorem bounds the largest value.
        smallest = gap * totals.metropolis_sum / totals.node_count
        metropolis_range = smallest, 2 * totals.max_metropolis_sum
        return constants._replace(spectral_gap=gap, metropolis_range=metropolis_range)

    def _build_constants(self, totals: Echo) -> GraphConstants:
        links = self._links
        return GraphConstants(
            totals.node_count,
            totals.link_count,
            totals.min_node,
            totals.max_depth,
            np.nan,
            (np.nan, np.nan),
            depth=self._status[:, _DEPTH].astype(np.int64),
            is_parent=links.neighbors == self._status[links.owner, _PARENT],
            is_child=self._theirs[:, _PARENT] == links.nodes[links.owner],
            mixing_weights=self._weights * (totals.node_count / (totals.weight_sum or 1)),
            metropolis_weights=self._metropolis,
        )

    def _set_weights(self, neighbor_degree: Floats) -> None:
        own_degree = self._degree[self._links.owner]
        self._weights = 1 / np.sqrt(own_degree * neighbor_degree)
        self._metropolis = 1 / (1 + np.maximum(own_degree, neighbor_degree))

    def _handle_messages(self) -> None:
        for slot, body in self._network.received.items():
            message = decode_record(Echo | Summary, body)
            if isinstance(message, Echo):
                self._echoes[slot], self._echo_priority[slot] = message, message.max_priority
            else:
                self._forward_summary(int(self._links.owner[slot]), message)

    def _join_higher_waves(self) -> None:
        owner, offered = self._links.owner, self._theirs[:, _PRIORITY]
        slots = np.flatnonzero(offered > self._status[owner, _PRIORITY])
        slots = slots[np.lexsort((-offered[slots], owner[slots]))]
        slots = slots[np.diff(owner[slots], prepend=-1) > 0]  # the best offer to each node
        nodes, status = owner[slots], self._theirs[slots]
        status[:, _DEPTH] += 1
        status[:, _PARENT] = self._links.neighbors[slots]
        self._status[nodes], self._has_echoed[nodes] = status, False

    def _send_echoes(self) -> None:
        links = self._links
        priority = self._status[links.owner, _PRIORITY]
        is_child = self._theirs[:, _PARENT] == links.nodes[links.owner]
        is_pending = self._theirs[:, _PRIORITY] != priority
        is_pending |= is_child & (self._echo_priority != priority)
        is_ready = np.bincount(links.owner, is_pending, len(links.nodes)) == 0
        for node in np.flatnonzero(is_ready & ~self._has_echoed).tolist():
            self._has_echoed[node] = True
            child_echoes = map(self._echoes.pop, self._find_child_slots(node).tolist())
            echo = reduce(merge_fields, child_echoes, self._create_echo(node))
            if self._status[node, _DEPTH]:
                slots = self._get_slots(node)
                slot = int(slots[links.neighbors[slots] == self._status[node, _PARENT]][0])
                self._network.outbox[slot] = encode_record(echo, Echo | Summary)
            else:
                self._forward_summary(node, Summary(self._step_count + echo.max_depth, echo))

    def _create_echo(self, node: int) -> Echo:
        slots, status = self._get_slots(node), self._status[node]
        weights, metropolis_sum = self._weights[slots], float(self._metropolis[slots].sum())
        return Echo(
            max_priority=status[_PRIORITY],
            max_depth=int(status[_DEPTH]),
            min_node=int(self._links.nodes[node]),
            node_count=1,
            link_count=len(slots),
            weight_sum=float(weights.sum()),
            metropolis_sum=metropolis_sum,
            max_metropolis_sum=metropolis_sum,
            standing=self._standings[node] if self._standings else None,
        )

    def _forward_summary(self, node: int, summary: Summary) -> None:
        self._summary, body = summary, encode_record(summary, Echo | Summary)
        self._network.outbox.update(dict.fromkeys(self._find_child_slots(node).tolist(), body))

    def _get_slots(self, node: int) -> Ints:
        return np.arange(self._links.offsets[node], self._links.offsets[node + 1])

    def _find_child_slots(self, node: int) -> Ints:
        slots = self._get_slots(node)
        return slots[self._theirs[slots, _PARENT] == self._links.nodes[node]]
