"""Wall time of each command, and of each Python interface excluding imports."""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from common import FIRST_SEED, measure_min_seconds, print_table, reduce_count, select_cases
from growth import measure_command
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import COMMAND

import sparsemesh

COMMANDS = {
    "`--help`": "--help",
    "`run`": "run --out first --overwrite",
    "`run --runtime inline`": "run --runtime inline",
    "`run --transport tcp`": "run --transport tcp",
    "`run --workers 2`": "run --workers 2",
    "`run`, logistic, with scores and intervals": "run --objective logistic --holdout 0.2 "
    "--confidence 0.95",
    "`report`": "report first",
    "`compare`": "compare",
    "`compare --features 2000`": "compare --features 2000",
    "`study default --repetitions 20`": "study default --repetitions 20 --overwrite",
    "`run` on 10 `.npz` files of 20,000 × 100": "run --data npz",
    "The same as CSV": "run --data csv --out fit --overwrite",
    "`predict` on one of those CSV files": "predict fit csv/0.csv",
}
SIZES = ((2_000, 100), (1_000_000, 50), (2_000, 20_000))
LAM = 0.05


def time_commands() -> Iterator[list]:
    with tempfile.TemporaryDirectory() as directory:
        for file_format in ("npz", "csv"):
            size = ("--nodes", "10", "--rows", str(reduce_count(20_000, 100)))
            measure_command(
                [*COMMAND, "generate", file_format, "--format", file_format, *size], directory
            )
        for name, arguments in select_cases(COMMANDS.items(), 5):
            command = [*COMMAND, *arguments.split()]
            yield [
                name,
                min(measure_command(command, directory)[0] for _ in range(reduce_count(3))),
            ]


def time_python_interfaces(rows: int, features: int) -> list[float]:
    rng = np.random.default_rng(FIRST_SEED)
    X = rng.standard_normal((rows, features))
    y = np.sign(X[:, :10].sum(axis=1) + rng.standard_normal(rows))
    fits = (
        partial(sparsemesh.run, lam=LAM),
        sparsemesh.DecentralizedRegressor(LAM).fit,
        sparsemesh.OneBitClassifier().fit,
        make_pipeline(StandardScaler(), Lasso(LAM)).fit,
    )
    return [measure_min_seconds(partial(fit, X, y), 3) for fit in fits]


def main() -> None:
    print_table(["Command", "Seconds"], time_commands())
    columns = ["`run`, one λ", "`DecentralizedRegressor`, one λ", "`OneBitClassifier`, choosing λ"]
    rows = (["{:,} × {:,}".format(*x), *time_python_interfaces(*x)] for x in select_cases(SIZES, 1))
    print_table(["Rows × features; seconds", *columns, "scikit-learn's scaler and lasso"], rows)
