"""The default fit keeps a weak signal, and warns where there is none."""

from itertools import product

import numpy as np
import pytest
from selection_problems import (
    WEAK_SIGNALS,
    compute_auc,
    fit_l1_logistic,
    generate_weak_signal,
    get_warned_nodes,
    run_inline,
)


def generate_noise(seed, row_count, feature_count, is_binary):
    rng = np.random.default_rng(seed)
    y = rng.standard_normal(row_count)
    return {"X": rng.standard_normal((len(y), feature_count)), "y": np.sign(y) if is_binary else y}


@pytest.mark.parametrize("name", WEAK_SIGNALS)
@pytest.mark.slow
def test_auc_is_near_that_of_cross_validated_logistic_regression(name):
    aucs = []
    for seed in range(5):
        train, test = generate_weak_signal(name, seed)
        models = run_inline(data=train), fit_l1_logistic(train)
        aucs.append([compute_auc(model, *test) for model in models])
    auc, reference_auc = np.mean(aucs, axis=0)
    assert reference_auc > 0.56  # otherwise an empty model would pass
    assert auc >= reference_auc - 0.04


@pytest.mark.parametrize("is_binary", [False, True], ids=["numbers", "signs"])
def test_pure_noise_gives_an_empty_model_or_a_warning(is_binary):
    """The warning is a significance test, so it may miss 5% of the tables."""
    missed = []
    for seed, shape in product(range(10), [(100, 5), (400, 30), (200, 300)]):
        result = run_inline(**generate_noise(seed, *shape, is_binary), nodes=4)
        expected_code = "no_better_than_chance" if result.coef.any() else "empty_model"
        if expected_code not in get_warned_nodes(result):
            missed.append((seed, shape))
    assert len(missed) <= 1


@pytest.mark.parametrize(("lam", "code"), [(1.0, "empty_model"), (0.02, "no_better_than_chance")])
def test_model_warning_appears_in_the_summary(lam, code):
    result = run_inline(**generate_noise(0, 400, 30, is_binary=True), nodes=4, lam=lam)
    assert get_warned_nodes(result) == {code: set()}
    assert f"{code}: {result.warnings[0]['message']}" in repr(result)


def test_clean_default_runs_do_not_warn():
    assert [run_inline(seed=seed).warnings for seed in range(10)] == [[]] * 10
