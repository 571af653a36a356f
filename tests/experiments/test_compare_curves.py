import csv
from pathlib import Path

import numpy as np
import pytest
from support import fit_reference_lasso, generate_pooled_rows, run_cli

import sparsemesh
from sparsemesh.experiments.compare.charts import build_curve_chart
from sparsemesh.experiments.compare.trials import define_comparison
from sparsemesh.experiments.runner import run_experiment

PROBLEM = {"nodes": 5, "features": 12, "lam": 0.05, "seed": 2}


def run_trials(options, methods, **arguments):
    (trials,) = run_experiment(define_comparison(options, methods, 1e-4, **arguments)).values()
    return trials


def test_curve_metrics_equal_those_of_a_run_with_as_many_rounds():
    (trial,) = run_trials(PROBLEM, ["nids"])
    sample = next(each for each in trial.histories["nids"].samples if each.rounds == 12)
    run = sparsemesh.run(**PROBLEM, method="nids", tol=0, max_rounds=12, runtime="inline")
    X, y = generate_pooled_rows(run)
    solution, mean = fit_reference_lasso(X, y, 0.05)[0], run.coef.mean(axis=0)
    values = [
        np.mean((y - X @ beta) ** 2) / 2 + 0.05 * abs(beta).sum() for beta in (mean, solution)
    ]
    spread = np.linalg.norm(run.coef - mean, axis=1).max() / np.linalg.norm(solution)
    assert sample[5:] == pytest.approx((values[0] - values[1], spread, run.score["error"]))


def test_processes_give_the_same_costs_as_inline():
    options, methods = PROBLEM | {"latency": 5}, ["admm", "tree", "gradient-tracking"]
    (inline,), (processes,) = (
        run_trials(options | {"runtime": runtime}, methods) for runtime in ("inline", "processes")
    )
    for method in methods:
        expected = inline.histories[method].find_settled_sample(1e-4)
        assert processes.histories[method].find_settled_sample(1e-4) == pytest.approx(expected)


def test_tuning_is_as_good_as_a_fine_grid():
    steps = [f"nids+step={step:.3f}" for step in np.geomspace(0.1, 1.5, 15)]
    (grid,), (tuned,) = run_trials(PROBLEM, steps), run_trials(PROBLEM, ["nids"], is_tuned=True)
    samples = [history.find_settled_sample(1e-4) for history in grid.histories.values()]
    rounds = tuned.histories["nids"].find_settled_sample(1e-4).rounds
    assert rounds <= 1 + min(sample.rounds for sample in samples if sample)
    assert list(tuned.tuned_options["nids"]) == ["step"]


def test_a_diverged_run_does_not_stretch_the_axes():
    trials = run_trials(PROBLEM, ["admm", "nids+step=9+label=wild", "tree", "local"], seed_count=2)
    histories = {arm: [trial.histories[arm] for trial in trials] for arm in trials[0].histories}
    chart = build_curve_chart(histories, "distance", "rounds", 1e-4)
    assert [(each.name, each.kind) for each in chart.series] == [
        ("admm", "curve"),
        ("wild (diverged on 2 of 2)", "curve"),
        ("tree", "vertical"),
        ("local", "horizontal"),
    ]
    assert chart.y_limits[1] < 10
    assert chart.x_limits[1] < 2 * chart.series[0].x[-1]


def test_two_sweeps_on_a_table_whose_split_follows_the_seed():
    X = np.random.default_rng(0).standard_normal((120, 5))
    np.savez("all.npz", X=X, y=X[:, 0] + X[:, 1] ** 2)
    flags = "--data all.npz --nodes 4 --split random --lam 0.1 --methods nids --seeds 2 --out out"
    sweeps = "--sweep step=0.3,9 --sweep topology=ring,star --no-plots"
    process = run_cli("compare", *flags.split(), *sweeps.split())
    assert process.returncode == 0
    assert "diverged  nids: node" in process.stderr
    with Path("out/curves.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["round"] == "8"]
    assert len({(row["step"], row["topology"], row["seed"]) for row in rows}) == 8
    assert len({row["distance"] for row in rows}) == 8


def test_an_unsound_method_is_shown_failing():
    options = PROBLEM | {"topology": "complete", "false_nodes": "1", "max_rounds": 200}
    (trial,) = run_trials(options, ["admm", "trimmed-mean"])
    distances = [history.samples[-1].distance for history in trial.histories.values()]
    assert distances[0] > 1 > 0.3 > distances[1]
