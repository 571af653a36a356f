"""The choice of λ, weak signals and stuck sensors, against independent answers."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import package_data
import selection_problems as problems
from common import FIRST_SEED, format_iterates_share, format_mean, get_seeds, print_table, run_seeds
from selection_problems import run_inline

from sparsemesh.arrays import Floats

Table = tuple[Floats, Floats]
Split = tuple[list[Table], Table]  # the training shards and the test rows

# Feature counts, correlations, and whether the response is binary. Seeds cycle through these.
SUPPRESSOR_GRID = list(product((6, 20, 100, 300), (0.9, 0.99, 0.9999, 1 - 1e-6), (False, True)))
CORRELATED_GRID = list(product((10, 50, 200), (0.5, 0.8, 0.95, 0.99), (False, True)))
SUPPRESSOR_COUNT, CORRELATED_COUNT, SUBSAMPLE_COUNT = 96, 48, 7  # 200 problems, with 8 tables
SPLIT_COUNT, CLEAN_SEED_COUNT, CARAVAN_ROW_COUNT = 20, 50, 1000
STUCK_SIGNS = {"5 at +1": [1] * 5, "11 at +1": [1] * 11, "6 at +1, 5 at −1": [1] * 6 + [-1] * 5}


def generate_tables(generator: Callable[..., Table], grid: list, count: int) -> Iterator[Table]:
    return (generator(seed, *grid[seed % len(grid)]) for seed in get_seeds(count))


def subsample_table(X: Floats, y: Floats) -> Iterator[Table]:
    """The whole table, and then random 70% subsets of its rows."""
    for seed in get_seeds(SUBSAMPLE_COUNT):
        yield (X, y) if seed == FIRST_SEED else problems.split_train_test([(X, y)], seed)[0][0]


def measure_bic_search() -> None:
    groups = {
        "Suppressor pairs": generate_tables(
            problems.generate_suppressor_pair, SUPPRESSOR_GRID, SUPPRESSOR_COUNT
        ),
        "Correlated designs": generate_tables(
            problems.generate_correlated_design, CORRELATED_GRID, CORRELATED_COUNT
        ),
    }
    sources = {"scikit-learn": (problems.load_bundled_table, problems.BUNDLED_TABLES)}
    if package_data.check_installed("ISLP"):
        sources["ISLP"] = package_data.load_islp_table, package_data.ISLP_RESPONSES
    for package, (load_table, names) in sources.items():
        tables = [table for name in names for table in subsample_table(*load_table(name))]
        groups[f"{package}'s {', '.join(names)}"] = tables
    rows = []
    for name, tables in groups.items():
        results, excesses = [], []
        for X, y in tables:
            results.append(run_inline(X=X, y=y, nodes=4))
            excesses.append(problems.compute_excess_bic(results[-1], X, y))
        minimum_count = sum(int(excess <= problems.BIC_TOLERANCE) for excess in excesses)
        mean_path_length = np.mean([len(result.details["path"]["lam"]) for result in results])
        counts = [len(results), minimum_count, round(mean_path_length)]
        rows.append([name, *counts, format_iterates_share(results)])
    print("The chosen λ against the whole grid of 61, scored by scikit-learn's `lars_path`:\n")
    columns = ["Problems", "At the minimum BIC", "Mean values scored", "By iterates"]
    print_table(["Data, on 4 nodes", *columns], rows)


def split_lung(seed: int) -> Split:
    return problems.split_train_test(package_data.load_lung(), seed)


def split_caravan(seed: int) -> Split:
    X, y = package_data.load_caravan()
    is_train = np.random.default_rng(seed).permutation(len(y)) < CARAVAN_ROW_COUNT
    return problems.split_rows(X[is_train], y[is_train], 4), (X[~is_train], y[~is_train])


def measure_weak_signals() -> None:
    splitters: dict[str, Callable[[int], Split]] = {}
    if package_data.check_installed("lifelines"):
        splitters["lung, by institution"] = split_lung
    if package_data.check_installed("ISLP"):
        splitters[f"Caravan, {CARAVAN_ROW_COUNT:,} rows"] = split_caravan
    for name in problems.WEAK_SIGNALS:
        splitters[name] = partial(problems.generate_weak_signal, name)
    rows = []
    for name, split_data in splitters.items():
        aucs, empty_count = [], 0
        for train, test in map(split_data, get_seeds(SPLIT_COUNT)):
            models = problems.fit_l1_logistic(train), run_inline(data=train)
            aucs.append([problems.compute_auc(model, *test) for model in models])
            empty_count += not models[1].coef.any()
        reference_auc, auc = np.transpose(aucs)
        rows.append(
            [name, *map(format_mean, (reference_auc, auc, auc - reference_auc)), empty_count]
        )
    print(f"Held-out AUC on weak signals, {SPLIT_COUNT} splits:\n")
    print_table(["Data", "L1 logistic regression", "Default", "Difference", "Empty models"], rows)


def measure_stuck_sensors() -> None:
    rows = []
    for name, stuck_signs in STUCK_SIGNS.items():
        losses, exact_count = [], 0
        for seed in get_seeds(SPLIT_COUNT):
            clean, faulty, stuck_ids, test = problems.generate_sensors(seed, stuck_signs)
            results = [run_inline(data=shards, seed=seed) for shards in (clean, faulty)]
            losses.append([problems.compute_log_loss(result, *test) for result in results])
            exact_count += problems.get_warned_nodes(results[1]) == {"stuck_sensor": stuck_ids}
        clean_loss, loss = np.transpose(losses)
        cells = [format_mean(clean_loss), format_mean(loss), f"{max(loss / clean_loss):.2f}"]
        rows.append([name, f"{exact_count} of {len(losses)}", *cells])
    print(f"Stuck sensors among {problems.SENSOR_COUNT} nodes of the default problem:\n")
    columns = ["Exactly those named", "Clean log-loss", "Log-loss", "Worst ratio"]
    print_table(["Stuck", *columns], rows)


def main() -> None:
    measure_bic_search()
    measure_weak_signals()
    measure_stuck_sensors()
    results = run_seeds(CLEAN_SEED_COUNT)
    warned_count = sum(bool(result.warnings) for result in results)
    print(f"Of {len(results)} clean default runs, {warned_count} gave a warning.")
