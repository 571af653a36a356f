"""Losses, penalties, sensing models, probabilities and intervals, against independent answers."""

from functools import partial

import numpy as np
import package_data
import selection_problems as problems
from accuracy import load_a1a
from common import format_mean, format_ratio, get_seeds, print_table, run_seeds, select_cases
from model_references import list_models
from selection import split_caravan, split_lung
from selection_problems import run_inline
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from support import SHARED_DATA, compute_distance, generate_pooled_rows, stack_shards

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard, generate_signal

SEED_COUNT, SPLIT_COUNT, COVERAGE_SEED_COUNT, LAM = 20, 20, 500, 0.02
SENSORS = {
    "Signs": {},
    "`--dither 3`": {"dither": 3},
    "`--dither 3 --rows 400`": {"dither": 3, "rows": 400},
    "`--offset 3`": {"offset": 3},
    "`--offset 3 --node-intercepts`": {"offset": 3, "node_intercepts": True},
    **{f"`--reversed 0.2 --bits {bits}`": {"reversed": 0.2, "bits": bits} for bits in (1, 2, 4)},
}


def measure_solutions() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    tables = generate_pooled_rows(run_seeds(2)[0]), (scale(X), 2.0 * y - 1)
    rows = {name: [name] for name in select_cases(list_models(0), 2)}
    for X, y in tables:
        run = partial(sparsemesh.run, X, y, lam=LAM, standardize=False)
        squared_rounds = run(runtime="inline").rounds
        for name, (options, fit_reference) in select_cases(list_models(X.shape[1]).items(), 2):
            expected = np.ravel(fit_reference(X, y, LAM).coef_)
            results = [run(runtime=runtime, **options) for runtime in ("inline", "processes")]
            distance = max(compute_distance(result.coef, expected) for result in results)
            cost = f"{format_ratio(results[0].rounds / squared_rounds)}, {results[0].solved_by}"
            rows[name] += [f"{distance:.0e}", cost]
    columns = ["Generated: distance", "Rounds ÷ lasso's", "Breast cancer: distance"]
    print_table([f"λ = {LAM}", *columns, columns[1]], rows.values())


def measure_dummy_columns(seed: int) -> float:
    settings = Settings(offset=3, seed=seed)
    shards = [generate_shard(settings, node) for node in range(20)]
    data = [(np.c_[X, np.eye(20)[[node] * len(y)]], y) for node, (X, y) in enumerate(shards)]
    coef, signal = run_inline(data=data, seed=seed).consensus[:-20], generate_signal(settings)
    return np.linalg.norm(coef / np.linalg.norm(coef) - signal / np.linalg.norm(signal))


def measure_sensors() -> None:
    rows = []
    for name, options in select_cases(SENSORS.items(), 2):
        results = run_seeds(SEED_COUNT, **options)
        amplitudes = np.array([result.score.get("amplitude", np.nan) for result in results])
        amplitude = f"{amplitudes.mean():.3f}; {abs(amplitudes - 1).max():.1%}"
        errors = [result.score["error"] for result in results]
        rows.append([name, format_mean(errors), amplitude if "dither" in options else None])
    errors = list(map(measure_dummy_columns, get_seeds(SEED_COUNT)))
    rows.insert(5, ["`--offset 3`, with a dummy column for each node", format_mean(errors), None])
    print_table([f"{SEED_COUNT} seeds", "Error", "Amplitude ÷ true: mean; worst deviation"], rows)


def measure_log_loss() -> None:
    cancer, digits = load_breast_cancer(return_X_y=True), load_digits(return_X_y=True)
    tables = {
        "heart, 4 hospitals": list(problems.load_heart(SHARED_DATA).values()),
        "a1a, 8 nodes": load_a1a(SHARED_DATA),
        "breast cancer": problems.split_rows(cancer[0], 2.0 * cancer[1] - 1, 4),
        "digits, odd or even": problems.split_rows(digits[0], 2.0 * (digits[1] % 2) - 1, 4),
    }
    splitters = {name: partial(problems.split_train_test, x) for name, x in tables.items()}
    if package_data.check_installed("lifelines") and package_data.check_installed("ISLP"):
        splitters |= {"lung": split_lung, "Caravan": split_caravan}
    rows = []
    for name, split_data in splitters.items():
        losses = []
        for train, (X, y) in map(split_data, get_seeds(SPLIT_COUNT)):
            models = problems.fit_l1_logistic(train), run_inline(data=train)
            losses.append([log_loss(y, model.predict_proba(X)) for model in models])
        reference, own = np.transpose(losses)
        ratio = f"{own.mean() / reference.mean():.3f}"
        rows.append([name, format_mean(reference), format_mean(own), ratio])
    print_table(["Held-out log-loss", "L1 logistic regression", "Default", "Ratio"], rows)


def generate_known_problem(kind: str, seed: int, correlation: float) -> tuple:
    """Returns X, y, our options, and the coefficients that the intervals should cover."""
    rows, features = (10, 200) if kind == "wide" else (50, 50)
    settings = Settings(
        seed=seed, correlation=correlation, rows=rows, features=features, sparsity=5
    )
    X, y = stack_shards([generate_shard(settings, node) for node in range(20)])
    signal, rng = generate_signal(settings), np.random.default_rng(seed)
    if kind == "signs":  # the best linear predictor of a sign, by Stein's lemma
        covariance = correlation ** abs(np.subtract.outer(*[np.arange(features)] * 2))
        variance = signal @ covariance @ signal + settings.noise**2
        return X, y, {}, signal * (1 - 2 * settings.flip) * np.sqrt(2 / np.pi / variance)
    if kind == "logistic":
        y = np.sign(X @ signal / 2 + rng.logistic(size=len(y)))
        return X, y, {"objective": "logistic", "lam": 0.02}, signal / 2
    return X, X @ signal / 2 + rng.standard_normal(len(y)), {}, signal / 2


def measure_coverage() -> None:
    rows = []
    for kind in ("signs", "linear", "logistic", "wide"):
        rows.append([kind])
        for correlation in (0, 0.7):
            is_covered, is_zero = [], []
            for seed in get_seeds(COVERAGE_SEED_COUNT):
                X, y, options, expected = generate_known_problem(kind, seed, correlation)
                result = run_inline(X=X, y=y, nodes=3, confidence=0.95, **options)
                low, high = result.intervals["low"], result.intervals["high"]
                is_covered += ((low <= expected) & (expected <= high)).tolist()
                is_zero += (expected == 0).tolist()
            rows[-1] += [f"{np.mean(is_covered, where=np.equal(is_zero, x)):.1%}" for x in (1, 0)]
    columns = ["Independent: zeros", "Non-zeros", "Correlation 0.7: zeros", "Non-zeros"]
    print_table(["Coverage of 95% intervals", *columns], rows)


def main() -> None:
    measure_solutions()
    measure_sensors()
    measure_log_loss()
    measure_coverage()
