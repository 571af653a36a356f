"""`sparsemesh study`."""

import tomllib
from pathlib import Path
from typing import Any

import click

from sparsemesh.cli.experiment_output import plots_option, report_findings, show_progress
from sparsemesh.config import read_toml
from sparsemesh.data.names import split_names
from sparsemesh.errors import InputError
from sparsemesh.experiments.studies.catalog import BUILTIN_STUDIES, find_study


@click.command("study")
@click.argument("name", metavar="[NAME|FILE]", required=False)
@click.option("--repetitions", type=int, metavar="N", help="Override the study's number.")
@click.option("--seed", type=int, metavar="N", help="The first repetition's seed.")
@click.option("--set", "assignments", multiple=True, metavar="OPTION=VALUE", help="Set an option.")
@click.option("--vary", metavar="OPTION=V,...", help="Replace the study's cases.")
@click.option("--arms", metavar="NAME,...", help="Run only these arms.")
@click.option(
    "--recording", multiple=True, type=click.Path(), help="EDF, MAT, npz, or a directory."
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes; by default one for each core.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="results/study-NAME.")
@click.option("--overwrite", is_flag=True, help="Discard the results in that directory.")
@plots_option
@click.option("--show", is_flag=True, help="Print the study's TOML, to start your own from.")
def command(
    name: str | None,
    repetitions: int | None,
    seed: int | None,
    assignments: tuple[str, ...],
    vary: str | None,
    arms: str | None,
    recording: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    out: Path | None,
    overwrite: bool,
    plots: bool,
    show: bool,
) -> None:
    """Repeat an experiment, and tabulate and draw its means. With no name, list the studies.

    Repeating the command resumes an interrupted study.

    \b
    Examples:
      sparsemesh study sample-size --repetitions 20
      sparsemesh study eeg-electrodes --recording subject.edf
      sparsemesh study flip-rate --show > mine.toml; sparsemesh study mine.toml
    """
    if name is None:
        width = max(map(len, BUILTIN_STUDIES))
        for study_name, path in BUILTIN_STUDIES.items():
            click.echo(f"{study_name:<{width}}  {read_toml(path)['title']}")
        return
    path = find_study(name)
    if show:
        click.echo(path.read_bytes(), nl=False)
        return
    if jobs and scheduler:
        raise InputError("--jobs sets local processes, so it cannot be combined with --scheduler")
    from sparsemesh.experiments.studies.definition import load_study
    from sparsemesh.experiments.studies.execution import run_study
    from sparsemesh.experiments.sweep import parse_assignment, parse_sweep

    pairs = [parse_assignment("--set", assignment) for assignment in assignments]
    options = {option: _parse_value(text) for option, text in pairs}
    sweep = None if vary is None else parse_sweep("--vary", vary)
    study = load_study(
        name,
        options=options | ({"recording": list(recording)} if recording else {}),
        vary={sweep.option: list(map(_parse_value, sweep.values))} if sweep else None,
        arms=split_names([arms or ""]),
        repetitions=repetitions,
        seed=seed,
    )
    for warning in study.warnings:
        click.echo(f"sparsemesh: warning: {warning}", err=True)
    output_directory = out or Path("results", f"study-{path.stem}")
    try:
        with show_progress(study.experiment.task_count) as on_progress:
            findings = run_study(
                study,
                output_directory,
                jobs=jobs,
                scheduler=scheduler,
                overwrite=overwrite,
                on_progress=on_progress,
            )
    except KeyboardInterrupt:
        rerun = "the same command, without --overwrite," if overwrite else "the same command"
        click.echo(f"sparsemesh: {rerun} resumes the study in {output_directory}", err=True)
        raise
    report_findings(findings.tables, output_directory, plots)


def _parse_value(text: str) -> Any:
    """The TOML value of `text`, or `text` itself if it is not valid TOML."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
