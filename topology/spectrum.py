"""Link weights and Laplacian eigenvalues, in time linear in the number of links.

`source`, `target` and `weights` have shape (link_count,). `distances`, of shape (node_count,), are
the hops from a peripheral node, which give an initial estimate of the Fiedler vector.
"""

import numpy as np

from sparsemesh.arrays import Floats, Ints

_KRYLOV_STEPS = 100
_MAX_NODES_TO_TUNE = 200  # tuning inverts a dense Laplacian


def compute_mixing_weights(source: Ints, target: Ints, degree: Ints) -> Floats:
    """Weights 1/√(dᵢdⱼ); on small graphs, four reweighting steps then favor bottleneck edges."""
    node_count, weights = len(degree), 1 / np.sqrt(degree[source] * degree[target])
    if node_count == 1:
        return weights
    for _ in range(4 * (node_count <= _MAX_NODES_TO_TUNE)):
        # The rank-one term makes the Laplacian invertible and preserves potential differences.
        strength = np.bincount(source, weights)
        laplacian = np.diag(strength) + np.outer(strength, strength) / strength.sum()
        laplacian[source, target] -= weights
        potentials = np.linalg.inv(laplacian)
        gram = potentials * strength @ potentials
        biharmonic_distance = gram[source, source] + gram[target, target]
        biharmonic_distance -= gram[source, target] + gram[target, source]
        weights = weights * biharmonic_distance**0.25
        strength = np.bincount(source, weights)
        weights /= (strength[source] * strength[target]) ** 0.1
    return weights * (node_count / weights.sum())


def compute_spectral_gap(source: Ints, target: Ints, weights: Floats, distances: Ints) -> float:
    """The second-smallest eigenvalue of a connected graph's normalized Laplacian."""
    if len(distances) == 1:
        return 1.0
    sqrt_degree = np.sqrt(np.bincount(source, weights))
    entries = weights / (sqrt_degree[source] * sqrt_degree[target])
    start = sqrt_degree * np.cos(np.pi * distances / distances.max())
    eigenvalues = _compute_eigenvalues(source, target, entries, 0.0 * start, sqrt_degree, start)
    return float(1 - eigenvalues[-1])


def compute_laplacian_range(
    source: Ints, target: Ints, weights: Floats, distances: Ints
) -> tuple[float, float]:
    """The second-smallest and the largest eigenvalue of a connected graph's Laplacian."""
    if len(distances) == 1:
        return 0.0, 0.0
    degree = np.bincount(source, weights).astype(float)
    start = np.cos(np.pi * distances / distances.max())
    eigenvalues = _compute_eigenvalues(source, target, -weights, degree, np.ones(len(start)), start)
    return float(eigenvalues[0]), float(eigenvalues[-1])


def _compute_eigenvalues(
    source: Ints, target: Ints, entries: Floats, diagonal: Floats, deflated: Floats, start: Floats
) -> Floats:
    """The eigenvalues, ascending, on the orthogonal complement of the eigenvector `deflated`.

    They are exact up to `_KRYLOV_STEPS` nodes. Above that they are Ritz values of a Lanczos
    iteration from `start`, which lie inside the spectrum's range.
    """
    node_count = len(deflated)

    def multiply_vector(vector: Floats) -> Floats:
        return np.bincount(source, entries * vector[target], node_count) + diagonal * vector

    if node_count <= _KRYLOV_STEPS:
        matrix = np.diag(diagonal)
        matrix[source, target] = entries
        basis = np.linalg.qr(deflated[:, None], mode="complete")[0][:, 1:]
        return np.linalg.eigvalsh(basis.T @ matrix @ basis)
    basis = np.zeros((_KRYLOV_STEPS, node_count))
    basis[0] = deflated / np.linalg.norm(deflated)
    vector, products = start + 0.01 * np.sin(np.arange(node_count) ** 2), []
    for step in range(1, _KRYLOV_STEPS):
        for _ in range(2):  # one Gram–Schmidt pass loses orthogonality to rounding
            vector = vector - (basis[:step] @ vector) @ basis[:step]
        if np.linalg.norm(vector) < 1e-9:
            break
        basis[step] = vector / np.linalg.norm(vector)
        vector = multiply_vector(basis[step])
        products.append(vector)
    return np.linalg.eigvalsh(basis[1 : len(products) + 1] @ np.array(products).T).astype(float)
