"""What a block of nodes knows of the graph, and what arrived over its links.

A block is the nodes that one process runs: one node, or a whole connected component inline.
Arrays have a leading axis over the block's nodes or over their out-links, so the same code serves
both. A *slot* is an index along the link axis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats, Ints, Matrix

# Above both, state for each link costs more time than the rounds that it saves.
_DENSE_MEAN_DEGREE, _DENSE_LINK_COUNT = 32, 10_000


class LinkTable(NamedTuple):
    """A block's out-links, sorted by owner and then by neighbor."""

    nodes: Ints  # (nodes,) node numbers, ascending
    owner: Ints  # (links,) index into `nodes`
    neighbors: Ints  # (links,) node number of the far end
    ids: Ints  # (links,) link numbers, for the traffic counters

    def select_links(self, is_selected: Bools) -> "LinkTable":
        return LinkTable(self.nodes, *(column[is_selected] for column in self[1:]))


class DirectedRoutes(NamedTuple):
    """A link table holds both directions of a one-way link, but only one carries messages."""

    is_outgoing: Bools  # (links,)
    is_incoming: Bools  # (links,)
    # The tree that decisions come down. That of `GraphConstants` takes sums up.
    depth: Ints
    is_parent: Bools
    is_child: Bools

    def select_block(self, nodes: slice, links: slice) -> "DirectedRoutes":
        outgoing, incoming, depth, is_parent, is_child = self
        return DirectedRoutes(
            outgoing[links], incoming[links], depth[nodes], is_parent[links], is_child[links]
        )


class GraphConstants(NamedTuple):
    """Given by the launcher, or found by `discovery.discover_constants` in counted rounds."""

    node_count: int
    link_count: int
    first_node: int  # the smallest node number, which identifies the component
    height: int  # of the spanning tree
    spectral_gap: float  # of the random walk with `mixing_weights`
    metropolis_range: tuple[float, float]  # extreme non-zero eigenvalues of I − W
    depth: Ints  # (nodes,) 0 at the root
    is_parent: Bools  # (links,) whether the neighbor is the owner's parent
    is_child: Bools  # (links,)
    mixing_weights: Floats  # (links,) symmetric; the mean weighted degree is 1
    metropolis_weights: Floats  # (links,) the off-diagonal entries of W
    routes: DirectedRoutes | None = None

    @property
    def is_dense(self) -> bool:
        return is_dense_graph(self.node_count, self.link_count)


def is_dense_graph(node_count: int, link_count: int) -> bool:
    return link_count > max(_DENSE_MEAN_DEGREE * node_count, _DENSE_LINK_COUNT)


class Neighborhood:
    """`degree` and `metropolis` broadcast against iterates of shape (…, λ values, features)."""

    constants: GraphConstants  # unset until discovery ends, if the launcher gave none

    def __init__(self, table: LinkTable) -> None:
        self.nodes, self.owner, self.neighbors, self.ids = table
        self.offsets = np.searchsorted(self.owner, np.arange(len(self.nodes) + 1))
        self.degree = np.diff(self.offsets)[:, None, None].astype(float)
        self._is_single_node = len(self.nodes) == 1
        # numpy multiplies faster by a 0-d array than by one that it must broadcast.
        self.scalar_degree = self.degree.reshape(()) if self._is_single_node else self.degree
        self.neighbor_list: list[int] = self.neighbors.tolist()

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def metropolis(self) -> Floats:
        return self.constants.metropolis_weights[:, None, None]

    @cached_property
    def is_outgoing(self) -> Bools:
        routes = self.constants.routes
        return routes.is_outgoing if routes else np.ones(len(self), dtype=bool)

    @cached_property
    def out_neighbors(self) -> list[int]:
        return self.neighbors[self.is_outgoing].tolist()

    def spread(self, by_node: Floats) -> Floats:
        """Copy each node's value to its links."""
        return by_node if self._is_single_node else by_node.take(self.owner, axis=0)

    def total(self, by_link: Floats) -> Floats:
        """Sum over each node's links, in the same order, and so bit-identically, in any block."""
        if not self._is_single_node:
            return _multiply_rows(self._incidence, by_link)
        if by_link.size == len(by_link) > 0:  # `reduce` would add scalars pairwise
            return np.add.accumulate(by_link)[-1:]
        return np.add.reduce(by_link, 0, keepdims=True)

    def minimum(self, by_link: Array) -> Array:
        """Each node must have a link."""
        return np.minimum.reduceat(by_link, self.offsets[:-1])

    def sum_neighbors(self, by_node: Floats) -> Floats:
        """Inline only: `total` of the neighbors' rows, without a copy for each link."""
        return _multiply_rows(self._adjacency, by_node)

    @cached_property
    def neighbor_index(self) -> Ints:
        """Inline only: each link's far end as an index into `nodes`."""
        return np.searchsorted(self.nodes, self.neighbors)

    @cached_property
    def reverse(self) -> Ints:
        """Inline only: the slot of each link's opposite direction."""
        return np.argsort(self.neighbor_index, kind="stable")

    @cached_property
    def _incidence(self) -> Matrix:
        return self._build_summation(np.arange(len(self)))

    @cached_property
    def _adjacency(self) -> Matrix:
        return self._build_summation(self.neighbor_index)

    def _build_summation(self, columns: Ints) -> Matrix:
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self)), columns, self.offsets))


def _multiply_rows(matrix: Matrix, values: Floats) -> Floats:
    return (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


@dataclass(slots=True)
class Inbox:
    links: Neighborhood
    own: Floats  # what each node sent, as its neighbors received it
    received: Floats | None  # by link; None inline, where `own` holds the neighbors' rows
    arrived: Bools | None = None  # by link, if any message was skipped
    delivered: Bools | None = None  # likewise for the block's own, as acknowledged

    @property
    def theirs(self) -> Floats:
        """What arrived over each link; zero where nothing did."""
        if self.received is None:
            return self.own.take(self.links.neighbor_index, axis=0)
        return self.received

    def keep_messages(self, arrived: Bools) -> None:
        self.arrived, self.received = arrived, np.where(arrived[:, None, None], self.theirs, 0)

    def sum(self) -> Floats:
        """Sum what each node's neighbors sent."""
        if self.received is None:
            return self.links.sum_neighbors(self.own)
        return self.links.total(self.received)

    def disagreement(self, weights: Floats | None = None) -> Floats:
        """Return Σₖ wₖ·(own − neighbor k's) over the neighbors whose message arrived.

        With symmetric `weights` and no lost message, it sums to zero over the network.
        """
        if self.arrived is not None:
            weights = np.where(self.arrived[:, None, None], 1.0 if weights is None else weights, 0)
        if weights is None:
            return self.links.scalar_degree * self.own - self.sum()
        return self.links.total(weights * (self.links.spread(self.own) - self.theirs))
