"""What a node is told of a strongly connected digraph: two trees, and how fast it mixes."""

import numpy as np

from sparsemesh.arrays import Bools, Ints
from sparsemesh.errors import InputError
from sparsemesh.topology.graph import Graph
from sparsemesh.topology.tree import find_shortest_paths

_MAX_SPECTRAL_NODES = 2000


def find_directed_tree(graph: Graph, is_usable: Bools) -> tuple[Ints, Ints]:
    """Return each node's depth and parent, on shortest paths from the root along `is_usable`."""
    subgraph = Graph(
        graph.nodes, *(x[is_usable] for x in (graph.links, graph.source, graph.target))
    )
    return find_shortest_paths(subgraph.to_adjacency_list(), graph.tree.root)


def compute_push_gap(graph: Graph, is_usable: Bools) -> float:
    """The spectral gap of the matrix in which each node shares equally with its out-neighbors.

    A mode that oscillates, as on a ring, counts as slower, since it destabilizes gradient tracking.
    """
    if graph.node_count > _MAX_SPECTRAL_NODES:
        raise InputError(f"--directed iterates on at most {_MAX_SPECTRAL_NODES:,} nodes; use tree")
    matrix = np.eye(graph.node_count)
    matrix[graph.target[is_usable], graph.source[is_usable]] = 1
    values = np.array(sorted(np.linalg.eigvals(matrix / matrix.sum(axis=0)), key=abs)[:-1])
    return float(((1 - abs(values)) ** 2 / abs(1 - values)).min())
