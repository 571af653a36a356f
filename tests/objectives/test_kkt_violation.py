"""`Penalty.compute_kkt_violation` agrees with a linear program over the subdifferential."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import linprog

from sparsemesh.objectives.penalties import L1
from sparsemesh.objectives.slope_penalty import SortedL1

PENALTIES = [L1(), SortedL1(np.array([4.0, 2.5, 2.5, 1.0, 0.5]))]


def list_subgradient_vertices(beta, weights):
    signs = np.array(list(product((-1, 1), repeat=len(beta))))
    vertices = (np.array(list(permutations(weights)))[:, None] * signs).reshape(-1, len(beta))
    values = vertices @ beta
    return np.unique(vertices[values >= values.max() - 1e-12], axis=0)


def has_convex_combination_in_box(vertices, center, radius):
    constraints = np.vstack([vertices.T, -vertices.T])
    bounds = np.concatenate([center + radius, radius - center])
    ones = np.ones((1, len(vertices)))
    return linprog(ones[0], constraints, bounds, ones, [1]).success


@pytest.mark.parametrize("penalty", PENALTIES)
def test_violation_is_zero_exactly_when_a_subgradient_is_within_tolerance(penalty):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        beta = rng.integers(-2, 3, 4).astype(float)
        vertices = list_subgradient_vertices(beta, 0.7 * penalty.get_weights(4))
        subgradient = rng.dirichlet(np.full(len(vertices), 0.2)) @ vertices
        gradient = 0.2 * rng.standard_normal(4) - subgradient
        tolerance = rng.choice([0.01, 0.3, 1.0], 4)
        violation = penalty.compute_kkt_violation(beta, gradient, 0.7, tolerance)
        outcomes.append(has_convex_combination_in_box(vertices, -gradient, tolerance))
        assert violation.min() >= 0
        assert (not violation.any()) == outcomes[-1]
    assert 30 < sum(outcomes) < 170


@pytest.mark.parametrize("penalty", PENALTIES)
def test_large_tolerance_on_one_feature_does_not_hide_another(penalty):
    gradient, tolerance = np.array([1e3, -6.0, 0.1]), np.array([1e9, 1e-12, 1e-12])
    violation = penalty.compute_kkt_violation(np.zeros(3), gradient, 1.0, tolerance)
    assert violation == pytest.approx([0, 6 - penalty.get_weights(1)[0], 0])
