"""The default estimator against the pooled lasso and pooled logistic regression."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    FIRST_SEED,
    format_costs,
    format_iterates_share,
    format_mean,
    get_seeds,
    print_table,
    reduce_count,
    run_seeds,
    select_cases,
)
from selection_problems import (
    fit_l1_logistic,
    load_heart,
    run_inline,
    split_rows,
    split_train_test,
)
from sklearn.datasets import load_svmlight_file
from support import SHARED_DATA

import sparsemesh
from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard
from sparsemesh.results.metrics import compute_direction_error

Shards = list[tuple[Floats, Floats]]

DEFAULT_SEED_COUNT, SEED_COUNT, SPLIT_COUNT = 200, 30, 20
LASSO_OPTIONS = {"refit": "none"}
SETTINGS: dict[str, dict[str, Any]] = {
    "50 rows a node": {"rows": 50},
    "300 rows a node": {"rows": 300},
    "5 nodes": {"nodes": 5},
    "50 nodes": {"nodes": 50},
    "200 nodes of 3 rows": {"nodes": 200, "rows": 3, "edge_prob": 0.04},
    "600 features, 2 nodes": {"features": 600, "nodes": 2},
    "600 features, 3 nodes": {"features": 600, "nodes": 3},
    "600 features, 6 nodes": {"features": 600, "nodes": 6},
    "2 non-zeros": {"sparsity": 2},
    "30 non-zeros": {"sparsity": 30},
    "100 non-zeros (dense)": {"sparsity": 100},
    "No flips": {"flip": 0},
    "No flips or noise (separable)": {"flip": 0, "noise": 0},
    "20% flips": {"flip": 0.2},
    "35% flips": {"flip": 0.35},
    "Correlation 0.8": {"correlation": 0.8},
    "t-copula covariates": {"covariates": "t-copula"},
    "t-copula with t₂ margins": {"covariates": "heavy-t-copula"},
    "Cauchy noise": {"noise_law": "cauchy"},
    "Covariance by node": {"variance": "1,3", "correlation": "0.1,0.3"},
    "Noise law by node": {"noise_law": "normal,t2,cauchy"},
    "Flips of 5% or 10% by node": {"flip": "0.05,0.1"},
    "Widely unequal nodes": {"rows": 200, "noise": "0.32,3.2,9.5", "flip": "0.02,0.2,0.45"},
    "A quarter reversed": {"reversed": 0.25},
}
EEG_SIZES = [(61, 1500, 200), (15, 300, 40)]


def get_scores(results: list[sparsemesh.Result]) -> Floats:
    """The errors and the F1 scores, with shape (2, results)."""
    return np.array([[result.score[name] for result in results] for name in ("error", "f1")])


def iter_default_rows() -> Iterator[list[str]]:
    variants = {
        "Default": {},
        "`--refit none`": LASSO_OPTIONS,
        "`--lam cv`": {"lam": "cv"},
        "`--lam cv --refit none`": {"lam": "cv"} | LASSO_OPTIONS,
    }
    for name, options in variants.items():
        results = run_seeds(DEFAULT_SEED_COUNT, **options)
        error, f1 = get_scores(results)
        costs = [*format_costs(results), format_iterates_share(results)]
        yield [name, format_mean(error), f"{f1.mean():.3f}", *costs]


def iter_simulated_rows() -> Iterator[list[str]]:
    for name, setting in select_cases(SETTINGS.items(), 4):
        lasso_error, lasso_f1 = get_scores(run_seeds(SEED_COUNT, **setting, **LASSO_OPTIONS))
        error, f1 = get_scores(results := run_seeds(SEED_COUNT, **setting))
        yield [
            name,
            format_mean(lasso_error),
            format_mean(error),
            f"{error.mean() / lasso_error.mean():.2f}",
            f"{lasso_f1.mean():.2f}, {f1.mean():.2f}",
            format_iterates_share(results),
        ]


def iter_eeg_rows(directory: Path) -> Iterator[list[str]]:
    recording = np.load(directory / "eeg" / "uci_eeg_20x5x64x256.npz")
    on_scalp = ~np.isin(recording["channels"], ["X", "Y", "nd"])
    by_subject = recording["microvolts"][:, -1, on_scalp].mean(axis=1, dtype=float)
    for nodes, rows, features in EEG_SIZES[-reduce_count(len(EEG_SIZES)) :]:
        errors, default_results = [], []
        for seed in get_seeds(len(by_subject)):
            samples = by_subject[seed - FIRST_SEED]
            signal = samples[:features] / np.linalg.norm(samples[:features])
            options = Settings(rows=rows, features=features, correlation=0.3, flip=0.1, seed=seed)
            data = [generate_shard(options, node, signal) for node in range(nodes)]
            runs = [
                run_inline(data=data, intercept=False, standardize=False, basis=basis, refit=refit)
                for basis in ("identity", "dct")
                for refit in ("none", "auto")
            ]
            errors.append([compute_direction_error(run.coef, signal) for run in runs])
            default_results += runs[1::2]
        yield [
            f"{nodes} × {rows:,} × {features}",
            *map(format_mean, np.transpose(errors)),
            format_iterates_share(default_results),
        ]


def load_a1a(directory: Path) -> Shards:
    X, y = load_svmlight_file(directory / "libsvm" / "a1a")
    return split_rows(X.toarray(), np.where(y > 0, 1.0, -1.0), 8)


def iter_real_data_rows(directory: Path) -> Iterator[list[str]]:
    for name, shards in {
        "heart, 4 hospitals": list(load_heart(directory).values()),
        "a1a, 8 nodes": load_a1a(directory),
    }.items():
        accuracies, results = [], []
        for seed in get_seeds(SPLIT_COUNT):
            train, (X, y) = split_train_test(shards, seed)
            results.append(run_inline(data=train))
            models = fit_l1_logistic(train), run_inline(data=train, **LASSO_OPTIONS), results[-1]
            accuracies.append([np.mean(model.predict(X) == y) for model in models])
        yield [name, *map(format_mean, np.transpose(accuracies)), format_iterates_share(results)]


def main() -> None:
    print(f"The default problem, {DEFAULT_SEED_COUNT} seeds; costs are for the whole job:\n")
    columns = ["Options", "Error", "F1", "Rounds (max)", "MB (max)"]
    print_table([*columns, "By iterates"], iter_default_rows())
    print(f"One change at a time, {SEED_COUNT} seeds each:\n")
    columns = ["Setting", "Lasso", "Default", "Ratio", "F1 of each"]
    print_table([*columns, "By iterates"], iter_simulated_rows())
    if not SHARED_DATA.is_dir():
        print("The real data is skipped, because ../shared/data is missing.")
        return
    print("Error on the EEG:\n")
    columns = ["Lasso", "Default", "Lasso, `dct`", "Default, `dct`"]
    print_table(["Nodes × rows × samples", *columns, "By iterates"], iter_eeg_rows(SHARED_DATA))
    print(f"Held-out accuracy, {SPLIT_COUNT} splits:\n")
    columns = ["Data", "L1 logistic regression", "Lasso", "Default"]
    print_table([*columns, "By iterates"], iter_real_data_rows(SHARED_DATA))
