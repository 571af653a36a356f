"""The baselines and the default against the values that Chen, Zhu and Zhu published.

The published table is read from ../shared/papers. z is the measured mean minus the published
one, in standard errors of that difference. A published value is assumed to be a mean of 200
repetitions with the measured variance.
"""

import csv
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import get_seeds, print_table, select_cases

from sparsemesh.experiments.studies.definition import load_study
from sparsemesh.experiments.studies.execution import run_study

PUBLISHED_PATH = Path(__file__).parents[3] / "shared" / "papers" / "published-results.csv"
PUBLISHED_REPETITIONS, REPETITIONS = 200, 40
BASELINES = ["pooled", "local", "average"]
SCORES = ["error", "f1"]


def format_z_score(measured: dict[str, float], published: dict[str, str], score: str) -> str:
    error = measured[f"{score} se"] * math.sqrt(
        1 + len(get_seeds(REPETITIONS)) / PUBLISHED_REPETITIONS
    )
    z_score = f"{(measured[score] - float(published[score])) / error:+.1f}" if error else "–"
    return f"{measured[score]:.3f} ({z_score})"


def main() -> None:
    if not PUBLISHED_PATH.is_file():
        print("Skipped, because ../shared/papers/published-results.csv is missing.")
        return
    with PUBLISHED_PATH.open(newline="") as file:
        rows = csv.DictReader(file)
        published = {(row["study"], int(row["value"]), row["method"]): row for row in rows}
    columns = [f"{arm} {score} (z)" for arm in BASELINES for score in SCORES]
    columns = ["Study", "Case", *columns, "default error", "÷ published ADMM's", "÷ our pooled"]
    print_table(columns, iter_rows(published))


def iter_rows(published: dict[tuple, dict[str, str]]) -> Iterator[list]:
    seeds = get_seeds(REPETITIONS)
    for name in select_cases(dict.fromkeys(name for name, _, _ in published), 1):
        study = load_study(
            name, arms=["default", *BASELINES], repetitions=len(seeds), seed=seeds[0]
        )
        with tempfile.TemporaryDirectory() as directory:
            (table,) = run_study(study, Path(directory), jobs=1).tables
        measured = {
            (row[0], row[1]): dict(zip(table.columns, row, strict=True)) for row in table.rows
        }
        for value in (case.label for case in study.experiment.cases):
            default = measured[value, "default"]
            cells = [name, f"{study.experiment.swept_option} {value}"]
            cells += [
                format_z_score(measured[value, arm], published[name, value, arm], score)
                for arm in BASELINES
                for score in SCORES
            ]
            cells.append(f"{default['error']:.3f} ± {default['error se']:.3f}")
            references = published[name, value, "linearized-admm"], measured[value, "pooled"]
            cells += [
                f"{default['error'] / float(reference['error']):.2f}" for reference in references
            ]
            yield cells
