"""The search for λ stops early, but returns the minimum BIC of the whole grid."""

import numpy as np
import pytest
from selection_problems import (
    BIC_TOLERANCE,
    BUNDLED_TABLES,
    compute_excess_bic,
    generate_correlated_design,
    generate_suppressor_pair,
    get_warned_nodes,
    load_bundled_table,
    run_inline,
)

for_each_response = pytest.mark.parametrize("is_binary", [False, True], ids=["numbers", "signs"])


def assert_minimum_bic(X, y, **options):
    result = run_inline(X=X, y=y, nodes=4, **options)
    assert result.status == "converged"
    assert compute_excess_bic(result, X, y) <= BIC_TOLERANCE
    return result


@for_each_response
@pytest.mark.parametrize("correlation", [0.9, 0.999, 1 - 1e-6])
@pytest.mark.parametrize("feature_count", [6, 40, 300])
def test_suppressor_pair_gets_the_minimum_bic(feature_count, correlation, is_binary):
    seed = feature_count + is_binary
    assert_minimum_bic(*generate_suppressor_pair(seed, feature_count, correlation, is_binary))


@for_each_response
@pytest.mark.parametrize("method", ["admm", "tree", "pooled"])
def test_suppressor_pair_gets_opposite_coefficients(method, is_binary):
    X, y = generate_suppressor_pair(1, 6, 0.999, is_binary)
    result = assert_minimum_bic(X, y, method=method)
    assert result.consensus[0] > 0 > result.consensus[1]
    assert np.corrcoef(result.decision_function(X), X[:, 0] - X[:, 1])[0, 1] > 0.98


@for_each_response
@pytest.mark.parametrize("correlation", [0.5, 0.95])
@pytest.mark.parametrize("feature_count", [10, 100])
def test_correlated_design_gets_the_minimum_bic(feature_count, correlation, is_binary):
    seed = feature_count + is_binary
    assert_minimum_bic(*generate_correlated_design(seed, feature_count, correlation, is_binary))


@pytest.mark.parametrize("name", BUNDLED_TABLES)
def test_real_table_gets_the_minimum_bic(name):
    assert_minimum_bic(*load_bundled_table(name))


def test_search_stopped_by_the_size_limit_warns_in_the_summary(monkeypatch):
    X, y = generate_suppressor_pair(0, 100, 0.999, is_binary=False)
    assert not assert_minimum_bic(X, y).warnings
    monkeypatch.setattr("sparsemesh.fitting.path._MAX_DEGREES_OF_FREEDOM", 4)
    result = run_inline(X=X, y=y, nodes=4)
    assert compute_excess_bic(result, X, y) > BIC_TOLERANCE
    assert "path_truncated" in get_warned_nodes(result)
    assert "path_truncated: " in repr(result)
