"""Divides a run into segments, in each of which a connected set of nodes runs one job."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Ints
from sparsemesh.config import Settings
from sparsemesh.protocol.neighborhood import LinkTable
from sparsemesh.protocol.view import Link
from sparsemesh.runtime.block_plan import BlockPlan, build_link_table
from sparsemesh.topology.faults import FaultSchedule
from sparsemesh.topology.graph import Graph


class Segment(NamedTuple):
    links: LinkTable
    start_round: int
    round_limit: int
    # The rest come from the fault emulator.
    component: Graph | None = None
    is_whole: bool = True  # whether no emulated fault has removed a link
    is_crashed: bool = False
    awaits_recovery: bool = False


class Segmenter:
    def __init__(self, plan: BlockPlan, settings: Settings) -> None:
        self._links, self._max_rounds = plan.links, settings.max_rounds
        self.faults: FaultSchedule | None = None
        if graph := plan.emulated_graph:
            self._graph = Graph.from_edges(len(graph.ids), graph.edges)
            self.faults = FaultSchedule(settings, self._graph, graph.ids, graph.conditions)

    def get_live_links(self, down_links: Collection[Link]) -> LinkTable:
        """Return the block's links, without those that have really failed."""
        links = self._links
        if not down_links:
            return links
        return links.select_links(_is_up(links.nodes[links.owner], links.neighbors, down_links))

    def find_segments(
        self, nodes: Ints, round: int, down_links: Collection[Link]
    ) -> Iterator[Segment]:
        """Yield the segments that `nodes` of the block start in `round`."""
        faults, budget = self.faults, self._max_rounds
        if faults is None:
            yield Segment(self.get_live_links(down_links), round, budget)
            return
        graph, is_starting = self._graph, np.zeros(self._graph.node_count, dtype=bool)
        is_starting[nodes] = True
        if down_links:
            components = graph.find_components(_is_up(graph.source, graph.target, down_links))
            graph = next(each for each in components if is_starting[each.nodes].any())
        for component in faults.find_components(graph, round):
            if (members := np.flatnonzero(is_starting[component.nodes])).size:
                yield Segment(
                    build_link_table(component, range(members[0], members[-1] + 1)),
                    round,
                    int(min(faults.find_next_change(component, round), budget)),
                    component,
                    component is graph,
                    bool(faults.is_crashed(component.nodes[:1], round)[0]),
                    faults.has_pending_recovery(component, round, budget),
                )


def _is_up(sources: Ints, targets: Ints, down_links: Collection[Link]) -> np.ndarray:
    down = {*down_links, *(link[::-1] for link in down_links)}
    pairs = zip(sources.tolist(), targets.tolist(), strict=True)
    return np.array([pair not in down for pair in pairs], dtype=bool)
