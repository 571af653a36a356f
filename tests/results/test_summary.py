from dataclasses import replace

import numpy as np
import pytest

import sparsemesh
from sparsemesh.results.files import write_result
from sparsemesh.results.ranking import rank_coefficients

WARNINGS = [
    {"code": "empty_model", "nodes": [], "message": "no feature was selected"},
    {"code": "stuck_sensor", "nodes": ["<b>"], "message": "node '<b>' has one sign"},
]


@pytest.fixture
def result():
    return sparsemesh.run(nodes=2, features=4, sparsity=2, lam=0.05, runtime="inline")


def get_summary_values(result, label):
    lines = repr(result).splitlines()
    return [line.removeprefix(label).strip() for line in lines if line.startswith(label)]


def test_each_warning_has_a_row_and_is_escaped_in_notebooks(result):
    result.warnings = WARNINGS
    assert get_summary_values(result, "warning") == [
        "empty_model: no feature was selected",
        "stuck_sensor: node '<b>' has one sign",
    ]
    table = result._repr_html_()
    assert table.count("<th>warning</th>") == 2
    assert "&lt;b&gt;" in table and "<b>" not in table


@pytest.mark.parametrize("solved_by", ["iterates", "aggregation"])
def test_the_summary_shows_solved_by(result, solved_by):
    (text,) = get_summary_values(replace(result, solved_by=solved_by), "solved by")
    assert text.startswith(f"{solved_by}:")


@pytest.mark.parametrize(
    ("scales", "expected"),
    [
        (None, "x3 +3, x2 -0.5, x1 +0.001"),
        (
            np.array([4000, 2, 0.1, 7]),
            "x1 +0.001, x2 -0.5, x3 +3 (ranked by effect per standard deviation)",
        ),
    ],
)
def test_largest_coefficients_are_ranked_by_effect(result, scales, expected):
    result.coef[:] = [0.001, -0.5, 3, 0]
    assert get_summary_values(replace(result, feature_scales=scales), "largest") == [expected]


def test_ranking_keeps_constant_features_and_puts_nan_last():
    coef, scales = np.array([np.nan, 0, 5, -1]), np.array([1.0, 1, 0, 1])
    assert rank_coefficients(coef, scales).tolist() == [3, 2, 0]


def test_format_2_fields_are_stored(result, tmp_path):
    scales = np.array([1.0, 2, 3, 4])
    result = replace(result, warnings=WARNINGS, solved_by="iterates", feature_scales=scales)
    write_result(result, tmp_path)
    loaded = sparsemesh.load(tmp_path)
    assert (loaded.warnings, loaded.solved_by) == (WARNINGS, "iterates")
    np.testing.assert_array_equal(loaded.feature_scales, scales)
