"""An undirected graph as arrays of directed links."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsemesh.arrays import Bools, Floats, Ints, group_indices
from sparsemesh.topology.spectrum import (
    compute_laplacian_range,
    compute_mixing_weights,
    compute_spectral_gap,
)
from sparsemesh.topology.tree import SpanningTree, build_spanning_tree, label_components


@dataclass(frozen=True, eq=False)
class Graph:
    """Each edge is two directed links, sorted by source and then by target.

    A subgraph indexes its nodes and links from 0. `source` and `target`, of shape (link_count,),
    hold these local node indices; `nodes` and `links` map local indices to those of the full graph.
    """

    nodes: Ints
    links: Ints
    source: Ints
    target: Ints

    @classmethod
    def from_edges(cls, node_count: int, edges: Ints) -> "Graph":
        """`edges`, of shape (edge_count, 2), lists each edge once, without self-loops."""
        pairs = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
        keys = np.sort(np.concatenate([pairs @ (node_count, 1), pairs @ (1, node_count)]))
        return cls(np.arange(node_count), np.arange(len(keys)), *np.divmod(keys, node_count))

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def edges(self) -> Ints:
        return np.column_stack([self.source, self.target])[self.source < self.target]

    @cached_property
    def link_offsets(self) -> Ints:
        """CSR row pointers: node i's out-links are `link_offsets[i]:link_offsets[i + 1]`."""
        return np.searchsorted(self.source, np.arange(self.node_count + 1))

    @cached_property
    def link_indices(self) -> Ints:
        return np.arange(len(self.links))

    @cached_property
    def degree(self) -> Ints:
        return np.diff(self.link_offsets)

    @cached_property
    def reverse(self) -> Ints:
        """For each link, the index of the link in the opposite direction."""
        return self.find_links(self.target, self.source)

    def find_links(self, source: Ints, target: Ints) -> Ints:
        """The indices of the links `source[k]` → `target[k]`, which must exist."""
        keys = self.source * self.node_count + self.target
        return np.searchsorted(keys, source * self.node_count + target)

    def get_out_links(self, node: int) -> Ints:
        return np.arange(self.link_offsets[node], self.link_offsets[node + 1])

    def to_adjacency_list(self) -> list[list[int]]:
        targets, offsets = self.target.tolist(), self.link_offsets.tolist()
        return [targets[offsets[node] : offsets[node + 1]] for node in range(self.node_count)]

    @cached_property
    def tree(self) -> SpanningTree:
        return build_spanning_tree(self.to_adjacency_list())

    @cached_property
    def mixing_weights(self) -> Floats:
        """Symmetric link weights with a large spectral gap; the mean weighted degree is 1."""
        return compute_mixing_weights(self.source, self.target, self.degree)

    @cached_property
    def spectral_gap(self) -> float:
        """The spectral gap of the random walk with `mixing_weights`."""
        distances = self.tree.peripheral_distance
        return compute_spectral_gap(self.source, self.target, self.mixing_weights, distances)

    @cached_property
    def laplacian_range(self) -> tuple[float, float]:
        """The second-smallest and the largest eigenvalue of the unweighted Laplacian."""
        weights, distances = np.ones(len(self.links)), self.tree.peripheral_distance
        return compute_laplacian_range(self.source, self.target, weights, distances)

    @cached_property
    def metropolis_weights(self) -> Floats:
        """The off-diagonal entries of a symmetric, doubly stochastic mixing matrix W."""
        return 1 / (1 + np.maximum(self.degree[self.source], self.degree[self.target]))

    @cached_property
    def metropolis_range(self) -> tuple[float, float]:
        """The second-smallest and the largest eigenvalue of I − W, for `metropolis_weights`."""
        weights, distances = self.metropolis_weights, self.tree.peripheral_distance
        return compute_laplacian_range(self.source, self.target, weights, distances)

    def find_components(self, is_up: Bools) -> list["Graph"]:
        """The connected components of the edges whose two links are both `is_up`."""
        is_up = is_up & is_up[self.reverse]
        if is_up.all():
            return [self]
        subgraph = Graph(self.nodes, self.links[is_up], self.source[is_up], self.target[is_up])
        labels = np.array(label_components(subgraph.to_adjacency_list()))
        local_index, components = np.empty(self.node_count, dtype=np.int64), []
        count = labels.max() + 1
        for nodes, links in zip(
            group_indices(labels, count), group_indices(labels[subgraph.source], count), strict=True
        ):
            local_index[nodes] = np.arange(len(nodes))
            endpoints = local_index[subgraph.source[links]], local_index[subgraph.target[links]]
            components.append(Graph(self.nodes[nodes], subgraph.links[links], *endpoints))
        return components
