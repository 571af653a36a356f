"""Runs the repetitions that a study's journal lacks, and writes the findings."""

from pathlib import Path

from sparsemesh.experiments.runner import ProgressCallback, run_experiment
from sparsemesh.experiments.studies.definition import Study
from sparsemesh.experiments.studies.journal import Journal
from sparsemesh.experiments.studies.summary import summarize_study
from sparsemesh.results.findings import Findings


def run_study(
    study: Study,
    output_directory: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    on_progress: ProgressCallback = lambda count: None,
) -> Findings:
    """`overwrite` discards an existing journal. The other keywords are `run_experiment`'s."""
    journal = Journal(study, output_directory)
    journal.prepare_directory(overwrite)
    records = run_experiment(
        study.experiment, jobs=jobs, scheduler=scheduler, cache=journal, on_progress=on_progress
    )
    findings = summarize_study(study, records)
    findings.write_files(output_directory)
    return findings
