"""What a block of nodes is given before a run: the settings, its own links and a few constants."""

from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Ints
from sparsemesh.protocol.neighborhood import DirectedRoutes, GraphConstants, LinkTable
from sparsemesh.topology.directed import compute_push_gap, find_directed_tree
from sparsemesh.topology.graph import Graph
from sparsemesh.topology.link_conditions import LinkConditions
from sparsemesh.topology.timing import TimingModel

Block = int | range | None  # one node of a graph, several in a row, or all


class EmulatedGraph(NamedTuple):
    """Only for the fault emulator, which stands in for the physical network."""

    ids: list[str]
    edges: Ints
    conditions: LinkConditions


class BlockPlan(NamedTuple):
    options: dict[str, Any]  # the fields of `Settings`
    ids: list[str]  # of the block's nodes
    links: LinkTable
    constants: GraphConstants | None  # None under `--graph-knowledge neighbors`
    timing: TimingModel | None  # of the block's own links and nodes
    network_size: int  # for reports and checkpoints; no job sees it
    emulated_graph: EmulatedGraph | None  # only if faults are emulated
    can_rejoin: bool = False  # whether a restarted process takes its place in the running job
    is_false: Bools | None = None  # (nodes,) under `--false-nodes`


def select_block(graph: Graph, node: Block) -> tuple[slice, slice]:
    """Return the node and link indices of a block of `graph`."""
    if node is None:
        return slice(0, graph.node_count), slice(None)
    start, stop = (node.start, node.stop) if isinstance(node, range) else (node, node + 1)
    return slice(start, stop), slice(*graph.link_offsets[[start, stop]].tolist())


def build_link_table(graph: Graph, node: Block) -> LinkTable:
    nodes, links = select_block(graph, node)
    owner = graph.source[links] - nodes.start
    return LinkTable(
        graph.nodes[nodes], owner, graph.nodes[graph.target[links]], graph.links[links]
    )


def build_constants(
    graph: Graph, node: Block, needs_gap: bool = False, needs_range: bool = False
) -> GraphConstants:
    """The spectral constants are costly, so those that the solver does not need are NaN."""
    (nodes, links), tree = select_block(graph, node), graph.tree
    source, target = graph.source[links], graph.target[links]
    return GraphConstants(
        graph.node_count,
        len(graph.links),
        int(graph.nodes[0]),
        tree.height,
        graph.spectral_gap if needs_gap else np.nan,
        graph.metropolis_range if needs_range else (np.nan, np.nan),
        tree.depth[nodes],
        tree.parent[source] == target,
        tree.parent[target] == source,
        graph.mixing_weights[links] if needs_gap else np.full(len(source), np.nan),
        graph.metropolis_weights[links],
    )


class DirectedRouting:
    """On one-way links, sums go up one tree and decisions come down another."""

    def __init__(self, graph: Graph, is_usable: Bools, needs_gap: bool = False) -> None:
        self._graph, is_incoming = graph, is_usable[graph.reverse]
        self._gap = compute_push_gap(graph, is_usable) if needs_gap else np.nan
        self._up_tree = self._describe_tree(is_incoming)
        self._routes = DirectedRoutes(is_usable, is_incoming, *self._describe_tree(is_usable))

    def redirect_constants(self, constants: GraphConstants, node: Block) -> GraphConstants:
        (nodes, links) = select_block(self._graph, node)
        (depth, is_parent, is_child) = self._up_tree
        return constants._replace(
            height=int(max(depth.max(), self._routes.depth.max())),
            spectral_gap=self._gap,
            metropolis_range=(self._gap, 2.0),
            depth=depth[nodes],
            is_parent=is_parent[links],
            is_child=is_child[links],
            routes=self._routes.select_block(nodes, links),
        )

    def _describe_tree(self, is_usable: Bools) -> tuple[Ints, Bools, Bools]:
        graph, (depth, parent) = self._graph, find_directed_tree(self._graph, is_usable)
        return depth, parent[graph.source] == graph.target, parent[graph.target] == graph.source
