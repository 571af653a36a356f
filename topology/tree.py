"""Breadth-first search: connected components, and a spanning tree of small height."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Ints

_MAX_CANDIDATE_ROOTS = 12


class SpanningTree(NamedTuple):
    """Arrays have shape (node_count,). An all-reduce over the tree takes 2 × `height` rounds."""

    root: int
    parent: Ints  # the root is its own parent
    depth: Ints
    peripheral_distance: Ints  # hops from the deepest node, which is pseudo-peripheral
    height: int


def label_components(adjacency: list[list[int]]) -> list[int]:
    """The index of each node's connected component, ordered by smallest node."""
    distance, parent, labels = ([-1] * len(adjacency) for _ in range(3))
    unvisited = (node for node, hops in enumerate(distance) if hops < 0)
    for label, start in enumerate(unvisited):
        for node in _search_breadth_first(adjacency, start, distance, parent):
            labels[node] = label
    return labels


def find_shortest_paths(adjacency: list[list[int]], start: int) -> tuple[Ints, Ints]:
    """Each node's distance from `start`, and its next hop towards it."""
    distance, parent = [-1] * len(adjacency), [start] * len(adjacency)
    _search_breadth_first(adjacency, start, distance, parent)
    return np.array(distance), np.array(parent)


def _search_breadth_first(
    adjacency: list[list[int]], start: int, distance: list[int], parent: list[int]
) -> list[int]:
    """Fill `distance` (−1 where unvisited) and `parent` in place; return the visited nodes."""
    distance[start], queue = 0, [start]
    for node in queue:
        for neighbor in adjacency[node]:
            if distance[neighbor] < 0:
                distance[neighbor], parent[neighbor] = distance[node] + 1, node
                queue.append(neighbor)
    return queue


def build_spanning_tree(adjacency: list[list[int]]) -> SpanningTree:
    """The breadth-first tree of minimum height among a bounded number of candidate roots."""
    degree = np.array([len(neighbors) for neighbors in adjacency])
    min_height = np.zeros(len(adjacency), dtype=np.int64)  # lower bounds on the eccentricities
    trees: list[SpanningTree] = []
    for _ in range(_MAX_CANDIDATE_ROOTS):
        root = int(np.lexsort((-degree, min_height))[0])
        if any(tree.height <= min_height[root] for tree in trees):
            break
        depth, parent = find_shortest_paths(adjacency, root)
        peripheral_distance = find_shortest_paths(adjacency, int(depth.argmax()))[0]
        trees.append(SpanningTree(root, parent, depth, peripheral_distance, int(depth.max())))
        min_height = np.max([min_height, peripheral_distance, depth, depth.max() - depth], axis=0)
    return min(trees, key=lambda tree: tree.height)
