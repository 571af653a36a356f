"""A graph layout in which Euclidean distances approximate hop distances."""

import networkx as nx
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from sparsemesh.arrays import Floats, Ints

_PIVOT_COUNT = 40
_MAX_REFINED_NODES = 150


def compute_layout(node_count: int, edges: Ints) -> Floats:
    """Positions of shape (node_count, 2), for `edges` of shape (edge_count, 2)."""
    if node_count < 3:
        return np.column_stack([np.arange(node_count), np.zeros(node_count)])
    adjacency = coo_array((np.ones(len(edges)), edges.T), shape=(node_count, node_count)).tocsr()
    pivots = np.linspace(0, node_count - 1, min(node_count, _PIVOT_COUNT)).astype(int)
    hops = shortest_path(adjacency, directed=False, unweighted=True, indices=pivots)
    positions = _add_jitter(_compute_pivot_mds(hops))
    if node_count > _MAX_REFINED_NODES:
        return positions
    graph = nx.from_scipy_sparse_array(adjacency)
    return np.array(list(nx.kamada_kawai_layout(graph, pos=dict(enumerate(positions))).values()))


def _compute_pivot_mds(hops: Floats) -> Floats:
    """Pivot MDS on `hops` of shape (pivots, nodes), in time linear in the node count."""
    max_distance = hops[np.isfinite(hops)].max() + 1
    squared_distances = np.minimum(hops, max_distance).T ** 2
    squared_distances -= squared_distances.mean(axis=0)
    squared_distances -= squared_distances.mean(axis=1, keepdims=True)
    directions, singular_values, _ = np.linalg.svd(squared_distances, full_matrices=False)
    positions = directions[:, :2] * np.sqrt(singular_values[:2])
    return positions * max_distance / (np.ptp(positions) or 1)


def _add_jitter(positions: Floats) -> Floats:
    """Scatter nodes with identical positions, such as a star's leaves, over a unit disk."""
    _, group, group_sizes = np.unique(
        positions.round(6), axis=0, return_inverse=True, return_counts=True
    )
    group_size = group_sizes[group.ravel()]
    radius, angle = np.random.default_rng(0).random((2, len(positions)))
    offset = np.sqrt(radius * (group_size - 1) / group_size) * np.exp(2j * np.pi * angle)
    return positions + np.column_stack([offset.real, offset.imag])
