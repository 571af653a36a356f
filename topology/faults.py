"""Emulated faults: which messages are lost, and which nodes are down, in each round."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Floats, Ints
from sparsemesh.config import Settings
from sparsemesh.errors import InputError
from sparsemesh.topology.churn import Churn
from sparsemesh.topology.counter_rng import draw_uniform
from sparsemesh.topology.graph import Graph
from sparsemesh.topology.link_conditions import LinkConditions

_LOSS_STREAM, _BURST_STREAM = 0, 1
_SAMPLED_ROUNDS = 40
_UNIFORM_CONDITIONS = LinkConditions()


class Outage(NamedTuple):
    """The `links` are down in rounds `start` ≤ round < `end`; rounds count from 0."""

    kind: str  # crash, sleep, cut or partition
    nodes: Bools
    links: Bools
    affected_nodes: Bools  # `nodes`, and both endpoints of `links`
    start: int
    end: float

    def is_active(self, round: int) -> bool:
        return self.start <= round < self.end


class FaultSchedule:
    """Link and node indices are those of the full graph."""

    def __init__(
        self,
        settings: Settings,
        graph: Graph,
        ids: Sequence[str],
        conditions: LinkConditions = _UNIFORM_CONDITIONS,
    ) -> None:
        self._options, self._seed, self._graph = settings, settings.seed, graph
        self.conditions = conditions
        self.outages = [
            _parse_outage(kind, text, graph, ids)
            for kind in ("crash", "sleep", "cut", "partition")
            for text in getattr(settings, kind)
        ]
        # A structural outage removes its links from the graph. The others only lose messages.
        self._transient, self._structural = list[Outage](), list[Outage]()
        for outage in self.outages:
            is_brief = settings.survives_restarts and outage.end < settings.max_rounds
            is_transient = is_brief if outage.kind == "crash" else outage.end < math.inf
            (self._transient if is_transient else self._structural).append(outage)
        self._restarts = [outage for outage in self._transient if outage.kind == "crash"]
        churn = Churn(settings, graph.node_count) if settings.churn else None
        self._churn = churn if settings.survives_restarts else None
        self._structural_churn = None if settings.survives_restarts else churn
        has_conditions = any(each is not None for each in conditions)
        is_unreliable = settings.loss or settings.link_probability < 1 or has_conditions
        self.has_faults = bool(is_unreliable or self.outages or churn)
        self.changes_topology = bool(self._structural or self._structural_churn)
        self.has_restarts = bool(self._restarts or self._churn)
        self.has_message_loss = bool(is_unreliable or self._transient or self._churn)

    def get_loss(self, links: Ints) -> Floats | float:
        return self._options.loss if self.conditions.loss is None else self.conditions.loss[links]

    def estimate_miss_rate(self) -> float:
        """The mean probability that a link is down or loses a message, outages aside."""
        links = self._graph.links
        if not links.size:
            return 0.0
        uptime = self._options.link_probability
        if self.conditions.sequence is not None or self.conditions.positions is not None:
            uptime = float(np.mean([self._is_link_up(links, x) for x in range(_SAMPLED_ROUNDS)]))
        loss = float(np.mean(self.get_loss(links)))
        return loss + (1 - uptime) * (1 - loss)

    def is_lost(self, links: Ints, round: int) -> Bools:
        """Whether the message on each of `links` is lost in `round`."""
        burst_length = self._options.burst
        burst_index: int | Ints = round
        if burst_length > 1:  # each link's bursts have a random phase
            offset = draw_uniform(self._seed, _BURST_STREAM, links, 0) * burst_length
            burst_index = (round + offset.astype(np.int64)) // burst_length
        lost = draw_uniform(self._seed, _LOSS_STREAM, links, burst_index) < self.get_loss(links)
        for outage in self._transient:
            if outage.is_active(round):
                lost |= outage.links[links]
        if self._churn:
            is_down = self._churn.find_down_nodes(round)
            lost |= is_down[self._graph.source[links]] | is_down[self._graph.target[links]]
        return lost | ~self._is_link_up(links, round)

    def is_sending(self, links: Ints, round: int) -> Bools:
        senders = self._graph.source[links]
        is_down = _is_node_down(self._transient, senders, round) | self.is_restarting(
            senders, round
        )
        return self._is_link_up(links, round) & ~is_down

    def is_restarting(self, nodes: Ints, round: int) -> Bools:
        """Whether each of `nodes` is down after a crash that the job outlasts."""
        is_down = _is_node_down(self._restarts, nodes, round)
        return is_down | self._churn.find_down_nodes(round)[nodes] if self._churn else is_down

    def is_crashed(self, nodes: Ints, round: int) -> Bools:
        is_down, churn = _is_node_down(self._structural, nodes, round), self._structural_churn
        return is_down | churn.find_down_nodes(round)[nodes] if churn else is_down

    def find_components(self, subgraph: Graph, round: int) -> list[Graph]:
        """The connected components of `subgraph` in `round`."""
        if not self.changes_topology:
            return [subgraph]
        is_down = self.is_crashed(subgraph.nodes, round)
        is_up = ~(is_down[subgraph.source] | is_down[subgraph.target])
        for outage in self._structural:
            if outage.is_active(round):
                is_up &= ~outage.links[subgraph.links]
        return subgraph.find_components(is_up)

    def find_next_change(self, component: Graph, round: int) -> float:
        """The first round after `round` in which a link at `component` is removed or restored."""
        outages = self._find_outages(component)
        changes = (change for outage in outages for change in (outage.start, outage.end))
        first = min((change for change in changes if change > round), default=math.inf)
        if churn := self._structural_churn:
            return min(first, churn.find_next_change(self._find_nearby_nodes(component), round))
        return first

    def has_pending_recovery(self, component: Graph, round: int, deadline: int) -> bool:
        """Whether an outage at `component` is active in `round` and ends before `deadline`."""
        outages, churn = self._find_outages(component), self._structural_churn
        if churn and churn.find_down_nodes(round)[self._find_nearby_nodes(component)].any():
            return True
        return any(outage.is_active(round) and outage.end < deadline for outage in outages)

    def _is_link_up(self, links: Ints, round: int) -> Bools:
        return self.conditions.is_up(self._options, self._graph, links, round)

    def _find_nearby_nodes(self, component: Graph) -> Ints:
        """Its nodes, and their neighbors in the full graph."""
        graph = self._graph
        return np.union1d(component.nodes, graph.target[np.isin(graph.source, component.nodes)])

    def _find_outages(self, component: Graph) -> list[Outage]:
        return [
            outage for outage in self._structural if outage.affected_nodes[component.nodes].any()
        ]


def _is_node_down(outages: list[Outage], nodes: Ints, round: int) -> Bools:
    """Whether each of `nodes` is crashed or asleep in `round`."""
    is_down = np.zeros(len(nodes), dtype=bool)
    for outage in outages:
        if outage.kind in ("crash", "sleep") and outage.is_active(round):
            is_down |= outage.nodes[nodes]
    return is_down


def parse_node_list(text: str, ids: Sequence[str], context: str) -> Bools:
    """A mask over `ids` from comma-separated ids. `context` prefixes the error message."""
    requested = [text] if text in ids else [name.strip() for name in text.split(",")]
    if unknown := [name for name in requested if name not in ids]:
        raise InputError(f"{context}: there is no node {unknown[0]!r}")
    return np.isin(ids, requested)


def _parse_outage(kind: str, text: str, graph: Graph, ids: Sequence[str]) -> Outage:
    context = f"--{kind} {text}"
    match = re.fullmatch(r"(.+)@(\d+)(?:[:-](\d+))?", text)
    if not match:
        raise InputError(f"{context}: write NODES@ROUND, or NODES@ROUND:END if it ends")
    nodes = parse_node_list(match[1], ids, context)
    start, end = int(match[2]), int(match[3]) if match[3] else math.inf
    if end <= start:
        raise InputError(f"{context}: the end must come after the start")
    combine = {"cut": np.logical_and, "partition": np.logical_xor}.get(kind, np.logical_or)
    links = combine(nodes[graph.source], nodes[graph.target])
    if kind == "cut" and not links.any():
        raise InputError(f"{context}: no link joins these nodes")
    affected_nodes = nodes.copy()
    affected_nodes[graph.source[links]] = True
    return Outage(kind, nodes, links, affected_nodes, start, end)
