"""`sparsemesh compare`."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from sparsemesh.cli.experiment_output import plots_option, report_findings, show_progress
from sparsemesh.cli.options import (
    ALL_GROUPS,
    TopicCommand,
    add_setting_options,
    filter_given_options,
)
from sparsemesh.cli.run import generate_output_path
from sparsemesh.config import Settings
from sparsemesh.config.problem import DEFAULT_NODES
from sparsemesh.config.runtime import RuntimeOptions
from sparsemesh.data.names import split_names
from sparsemesh.errors import InputError, RunError

_DEFAULT_METHODS = "admm,tree,linearized-admm,nids,pg-extra"
_OPTION_GROUPS = [group for group in ALL_GROUPS if group is not RuntimeOptions]
# Less data would not repay starting the workers, and more could exhaust the memory.
_PARALLEL_ENTRY_COUNTS = range(10**6, 10**7 + 1)
# With these, as in a sweep, divergence is a finding and not an error.
_STRESS_OPTIONS = {"step", "tau", "directed", "false_nodes", "on_loss", "schedule"}
_EXCLUDED_OPTIONS = (
    "method",
    "tol",
    "polish",
    "refit",
    "holdout",
    "confidence",
    "trace",
    "checkpoint_every",
)


@add_setting_options(*_OPTION_GROUPS, without=_EXCLUDED_OPTIONS)
@click.command("compare", cls=TopicCommand)
@click.option(
    "--methods",
    "--method",
    multiple=True,
    default=[_DEFAULT_METHODS],
    metavar="NAME[+OPTION=VALUE],...",
    show_default=True,
    help="The methods, each with optional overrides and +label=TEXT.",
)
@click.option(
    "--seeds",
    "seed_count",
    type=click.IntRange(min=1),
    default=5,
    show_default=True,
    help="Repetitions, from --seed on.",
)
@click.option(
    "--accuracy",
    default="1e-2,1e-4",
    metavar="A,...",
    show_default=True,
    help="Relative distances from the pooled solution.",
)
@click.option(
    "--sweep",
    "sweep_texts",
    multiple=True,
    metavar="OPTION=V,...",
    help="Repeat at each value of any option. Several give every combination.",
)
@click.option("--tune", is_flag=True, help="Give each method its best step or tau.")
@click.option(
    "--runtime",
    type=click.Choice(["inline", "processes"]),
    default="inline",
    show_default=True,
    help="All nodes in this process, or one process per node.",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes.  [default: 1, or one for each core on large generated data]",
)
@plots_option
def command(
    methods: tuple[str, ...],
    seed_count: int,
    accuracy: str,
    sweep_texts: tuple[str, ...],
    tune: bool,
    runtime: str,
    jobs: int | None,
    plots: bool,
    **setting_values: Any,
) -> None:
    """Measure what several methods cost on the same data, graphs and seeds.

    \b
    Examples:
      sparsemesh compare
      sparsemesh compare --methods admm,admm+compress=int8,nids --latency 20ms
      sparsemesh compare --sweep topology=ring,grid,star --seeds 10
    """
    options, accuracies = filter_given_options(setting_values), _parse_accuracies(accuracy)
    settings = Settings.from_options(options)
    arms = list(dict.fromkeys(split_names(methods)))
    if not arms:
        raise InputError("--methods names no method")
    from sparsemesh.experiments.compare.summary import ComparisonSummary
    from sparsemesh.experiments.compare.trials import define_comparison
    from sparsemesh.experiments.runner import run_experiment
    from sparsemesh.experiments.sweep import parse_sweep
    from sparsemesh.results.findings import check_findings_directory

    output_directory = Path(settings.out or generate_output_path("compare"))
    check_findings_directory(output_directory, settings.overwrite)
    sweeps = [parse_sweep("--sweep", text) for text in sweep_texts]
    options |= {"runtime": runtime}
    experiment = define_comparison(options, arms, accuracies[-1], seed_count, sweeps, tune)
    entry_count = (settings.nodes or DEFAULT_NODES) * settings.rows * settings.features
    if settings.data or runtime != "inline" or entry_count not in _PARALLEL_ENTRY_COUNTS:
        jobs = jobs or 1
    with show_progress(experiment.task_count) as on_progress:
        trials = run_experiment(experiment, jobs=jobs, on_progress=on_progress)
    arguments = {"methods": arms, "seeds": seed_count, "accuracy": accuracies, "tune": tune}
    summary = ComparisonSummary(trials, [sweep.option for sweep in sweeps], accuracies)
    findings = summary.build_findings(
        options | arguments | {"sweep": " ".join(sweep_texts) or None}
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    summary.write_curves(output_directory / "curves.csv")
    findings.write_files(output_directory)
    report_findings(findings.tables[:2], output_directory, plots)
    failures = {
        arm: f"{arm}: {history.failure}"
        for trial in chain.from_iterable(trials.values())
        for arm, history in trial.histories.items()
        if history.failure
    }
    given_options = set(options).union(*experiment.arms.values())
    if failures and not (sweeps or tune or given_options & _STRESS_OPTIONS):
        raise RunError(next(iter(failures.values())))
    for failure in failures.values():
        click.echo(f"diverged  {failure}", err=True)


def _parse_accuracies(text: str) -> list[float]:
    """The distinct values, in descending order."""
    try:
        accuracies = sorted({float(item) for item in text.split(",")}, reverse=True)
    except ValueError:
        accuracies = [0]
    if not all(0 < accuracy < 1 for accuracy in accuracies):
        raise InputError(f"--accuracy must be numbers between 0 and 1, not {text!r}")
    return accuracies
