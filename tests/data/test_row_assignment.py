"""`--split` deals every row of one table to exactly one node."""

import numpy as np
import pytest
from support import TOL, compute_distance, fit_reference_lasso

import sparsemesh
from sparsemesh.data.row_assignment import assign_rows

SIGNS = np.tile([1.0, -1.0], 1000)


def compute_mean_imbalance(split):
    nodes = assign_rows(SIGNS, 10, split, 0)
    return np.abs(np.bincount(nodes, SIGNS)).sum() / len(SIGNS)


def test_the_rules_differ_in_how_they_mix_the_classes():
    assert compute_mean_imbalance("sorted") == 1
    assert compute_mean_imbalance("dirichlet:0.1") > 0.6
    assert max(map(compute_mean_imbalance, ["random", "dirichlet:1000"])) < 0.12


@pytest.mark.parametrize("split", ["random", "sorted", "dirichlet:0.01"])
def test_every_node_gets_a_row_and_the_seed_decides_which(split):
    first, again, other = (assign_rows(SIGNS[:40], 30, split, seed) for seed in (1, 1, 2))
    assert set(first) == set(range(30))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("split", ["random", "sorted", "dirichlet:0.5"])
def test_the_pooled_solution_does_not_depend_on_the_split(split):
    X = np.random.default_rng(0).normal(size=(300, 6))
    y = X[:, 0] - X[:, 1] + X[:, 2] ** 2
    result = sparsemesh.run(X=X, y=y, nodes=5, split=split, lam=0.1, runtime="inline")
    expected, _ = fit_reference_lasso(X, y, 0.1, intercept=True, standardize=True)
    assert sum(node["rows"] for node in result.nodes) == 300
    assert compute_distance(result.coef, expected) <= 10 * TOL


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split": "dirichlet:0"}, "ALPHA above 0"),
        ({"split": "shuffled"}, "must be contiguous"),
        ({"split": "random", "groups": [0, 1] * 10}, "already says which node"),
        ({"split": "random", "X": None, "y": None}, "needs one table"),
    ],
)
def test_an_unusable_split_is_refused(options, cause):
    data = {"X": np.arange(40.0).reshape(20, 2), "y": SIGNS[:20], "nodes": 2}
    with pytest.raises(sparsemesh.InputError, match=cause):
        sparsemesh.run(**data | options, runtime="inline")
