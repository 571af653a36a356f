"""Estimates the spectral gap by diffusing pseudo-random vectors over the graph.

Accelerated diffusion leaves mostly the slowest modes, and their Rayleigh–Ritz value bounds the gap
from above. The vectors ride on the messages of discovery, so only the final sum costs rounds.
"""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.protocol.neighborhood import Neighborhood

# Step k of each vector has momentum k/(k + damping). Two values, so that their zeros differ.
_DAMPINGS = np.array([4.0, 4.0, 8.0])


class QuadraticForms(NamedTuple):
    """Over the constant vector and the diffused ones."""

    laplacian: Floats
    degree: Floats


class GapEstimator:
    def __init__(self, links: Neighborhood) -> None:
        self._links, self._step_count = links, 0
        # The fractional parts of squares times irrational numbers are uncorrelated enough.
        phases = (links.nodes[:, None] + 1.0) ** 2 * np.sqrt([2, 3, 5])
        self._previous = self.values = phases % 1 - 0.5  # (nodes, vectors), to be sent next

    def add_step(self, theirs: Floats, weights: Floats) -> None:
        """Take the neighbors' `values` and the symmetric `weights`, both by link."""
        links, self._weights = self._links, weights[:, None]
        self._own, self._differences = self.values, links.spread(self.values) - theirs
        flow = links.total(self._weights * self._differences) / links.total(self._weights)
        updated = self.values - flow / 2
        momentum = self._step_count / (self._step_count + _DAMPINGS)
        self.values, self._previous = updated + momentum * (updated - self._previous), updated
        self._step_count += 1

    def estimate_gap(self, aggregator: Aggregator, phase: str) -> float:
        def compute_forms(node: int) -> QuadraticForms:
            slots = slice(*self._links.offsets[node : node + 2].tolist())
            own, weights = np.append(1, self._own[node]), self._weights[slots]
            differences = np.insert(self._differences[slots], 0, 0, axis=1)
            laplacian = (weights * differences).T @ differences / 2
            return QuadraticForms(laplacian, weights.sum() * np.outer(own, own))

        return aggregator.all_reduce(phase, compute_forms, _compute_gap, float)


def _compute_gap(forms: QuadraticForms) -> float:
    values, vectors = np.linalg.eigh(forms.degree)
    is_independent = values > 1e-13 * values[-1]
    basis = vectors[:, is_independent] / np.sqrt(values[is_independent])
    ritz_values = np.linalg.eigvalsh(basis.T @ forms.laplacian @ basis)
    # If only the constant is left, the graph mixes at once.
    return float(ritz_values[1]) if len(ritz_values) > 1 else 1.0
