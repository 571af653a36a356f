"""The graph's diameter, and the convergence bound of the paper's Proposition 1."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from sparsemesh.arrays import Floats
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.topology.graph import Graph

_MAX_NODES, _MAX_HESSIAN_ENTRIES = 1000, 2 * 10**7


def compute_diameter(graph: Graph) -> int:
    """Exact up to 1,000 nodes; beyond, a lower bound from the deepest nodes of the tree."""
    adjacency = csr_array((np.ones(len(graph.links)), graph.target, graph.link_offsets))
    deepest_nodes = np.argsort(-graph.tree.depth)[: min(_MAX_NODES, 10**7 // graph.node_count)]
    return (
        int(csgraph.shortest_path(adjacency, "D", indices=deepest_nodes).max())
        if graph.node_count > 1
        else 0
    )


def compute_contraction_bound(
    graph: Graph, rows: Sequence[DesignMatrix], tau: float
) -> float | None:
    """γ = 1/(1 + δ) of supplement C.1, for `linearized-admm`. None above the size limits."""
    node_count, feature_count = graph.node_count, rows[0].feature_count
    if not 1 < node_count <= _MAX_NODES or node_count * feature_count**2 > _MAX_HESSIAN_ENTRIES:
        return None
    hessians = np.array([node_rows.compute_gram() for node_rows in rows]) / np.mean(
        [node_rows.row_count for node_rows in rows]
    )
    eigenvalues, eigenvectors = np.linalg.eigh(hessians)
    if eigenvalues.min() <= 1e-12 * eigenvalues.max():
        return 1.0  # a local Hessian is singular, so the proposition gives no contraction
    G = np.diag(1.01 * eigenvalues[:, -1] + tau * graph.degree)
    G[graph.source, graph.target] = tau
    inverse = np.linalg.inv(G)
    whitening = eigenvectors / np.sqrt(eigenvalues)[:, None] @ eigenvectors.mT

    def multiply_blocks(matrices: Floats, stacked: Floats) -> Floats:
        return (matrices @ stacked[..., None])[..., 0]

    def compute_extreme_eigenvalue(multiply: Callable[[Floats], Floats], which: str) -> float:
        size = node_count * feature_count
        operator = LinearOperator(
            (size, size), lambda v: multiply(v.reshape(node_count, -1)), dtype=float
        )
        start = np.cos(np.arange(size) ** 2)
        return float(eigsh(operator, 1, which=which, v0=start, tol=1e-4, maxiter=500)[0][0])

    try:
        first_bound = compute_extreme_eigenvalue(
            lambda v: inverse @ (v - multiply_blocks(hessians, inverse @ v)), "SA"
        )
        second_bound = 1 / (
            0.5
            + compute_extreme_eigenvalue(
                lambda v: multiply_blocks(whitening, G @ multiply_blocks(whitening, v)), "LA"
            )
        )
    except ArpackNoConvergence:
        return None
    mixing = tau * graph.laplacian_range[0] / 4
    return 1 / (1 + min(mixing * first_bound, second_bound / 2, mixing / eigenvalues.max()))
