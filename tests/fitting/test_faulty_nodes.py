"""Stuck sensors and reversed labels are named, and do not degrade the other nodes' model."""

import numpy as np
import pytest
from selection_problems import (
    compute_auc,
    compute_log_loss,
    generate_sensors,
    get_warned_nodes,
    load_heart,
    run_inline,
    split_rows,
    split_train_test,
)

from sparsemesh.fitting.node_roles import ClassSums, normalize_model


def generate_patients(rng, row_count):
    """A probit model with 3 relevant features of 10, and about 30% cases."""
    X = rng.standard_normal((row_count, 10))
    return X, np.sign(X[:, :3] @ [1, -1, 0.5] - 1 + rng.standard_normal(row_count))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "stuck_signs", [[1] * 11, [-1] * 11, [1] * 6 + [-1] * 5], ids=["positive", "negative", "mixed"]
)
@pytest.mark.slow_cases
def test_exactly_the_stuck_sensors_are_named(stuck_signs, intercept):
    clean, faulty, stuck_ids, test = generate_sensors(stuck_signs.count(1), stuck_signs)
    expected, result = (
        run_inline(data=shards, intercept=intercept, edge_prob=0.15) for shards in (clean, faulty)
    )
    assert not expected.warnings
    assert get_warned_nodes(result) == {"stuck_sensor": stuck_ids}
    assert f"stuck_sensor: {result.warnings[0]['message']}" in repr(result)
    assert compute_log_loss(result, *test) <= 1.25 * compute_log_loss(expected, *test)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case_count", [100, 450, 900])
def test_case_only_hospital_contributes_without_changing_the_link(case_count, seed):
    rng = np.random.default_rng(seed)
    hospitals = split_rows(*generate_patients(rng, 1600), node_count=4)
    (X, y), test = generate_patients(rng, 4000), generate_patients(rng, 5000)
    cases = X[y > 0][:case_count], np.ones(case_count)
    expected, result = (run_inline(data=shards) for shards in (hospitals, [*hospitals, cases]))
    assert get_warned_nodes(result) == {"single_class": {"4"}}
    assert result.nodes[4]["weight"] > 0.2
    link, expected_link = result.details["link"], expected.details["link"]
    assert link["flip_rate"] == pytest.approx(expected_link["flip_rate"], abs=0.01)
    assert link["gain"] == pytest.approx(expected_link["gain"], rel=0.05)
    # The gain is relative to the coefficients' scale, so their product must agree too.
    slope, expected_slope = (
        each.details["link"]["gain"] * np.linalg.norm(each.consensus) for each in (result, expected)
    )
    assert slope == pytest.approx(expected_slope, rel=0.1)
    expected_log_loss = compute_log_loss(expected, *test)
    assert compute_log_loss(result, *test) == pytest.approx(expected_log_loss, rel=0.02)


@pytest.mark.parametrize("has_intercept", [False, True])
def test_normalized_model_is_the_least_squares_fit_with_unit_rms(has_intercept):
    X, y = generate_patients(np.random.default_rng(0), 500)
    scores, classes = 2 * X[:, 0] + 0.5 * has_intercept, (y > 0).astype(int)
    sums = ClassSums(np.bincount(classes), np.bincount(classes, scores), scores @ scores)
    theta = np.array([[0.5 * has_intercept, 2.0]])
    ((offset, coef),) = normalize_model(theta, sums, has_intercept)
    design = np.c_[np.full(len(y), has_intercept), X[:, 0]]
    expected = design @ np.linalg.lstsq(design, y)[0]
    assert offset + coef * X[:, 0] == pytest.approx(expected / np.sqrt(np.mean(expected**2)))


def test_model_with_constant_scores_is_not_normalized():
    counts, theta = np.array([70.0, 30.0]), np.array([[0.3, 1.0]])
    sums = ClassSums(counts, 0.3 * counts, 0.3**2 * counts.sum())
    assert np.array_equal(normalize_model(theta, sums, True), theta)


def test_reversed_sensors_are_named_in_the_summary():
    result = run_inline(reversed=0.25)
    assert get_warned_nodes(result) == {"reversed_labels": {"3", "7", "11", "15", "19"}}
    assert f"reversed_labels: {result.warnings[0]['message']}" in repr(result)


@pytest.mark.parametrize("seed", range(3))
def test_hospital_with_swapped_labels_is_named_and_auc_is_kept(shared_data, seed):
    hospitals = load_heart(shared_data)
    train, test = split_train_test(hospitals.values(), seed)
    clean = dict(zip(hospitals, train, strict=True))
    X, y = clean["hungarian"]
    expected, result = run_inline(data=clean), run_inline(data=clean | {"hungarian": (X, -y)})
    assert "reversed_labels" not in get_warned_nodes(expected)
    assert get_warned_nodes(result)["reversed_labels"] == {"hungarian"}
    assert compute_auc(result, *test) >= compute_auc(expected, *test) - 0.02
