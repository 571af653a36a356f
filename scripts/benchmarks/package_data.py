"""Reads the tables that ISLP and lifelines ship, without importing either package.

Neither is in the `bench` extra, because ISLP requires torch and lifelines requires pandas < 3.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemesh.arrays import Floats

ISLP_RESPONSES = {"College": "Apps", "Hitters": "Salary", "Boston": "medv", "Credit": "Balance"}


def check_installed(package: str) -> bool:
    """If `package` is missing, prints how to install it."""
    if not (is_installed := find_spec(package) is not None):
        print(f"The data of {package} is skipped; `pip install --no-deps {package}` adds it.\n")
    return is_installed


def read_package_csv(package: str, path: str) -> pd.DataFrame:
    """The complete rows of the CSV file at `path`, which is relative to the package."""
    return pd.read_csv(Path(find_spec(package).origin).parent / path).dropna()


def load_islp_table(name: str) -> tuple[Floats, Floats]:
    """`(X, y)`, with indicator columns for text. `name` is a key of ISLP_RESPONSES."""
    frame = read_package_csv("ISLP", f"data/{name}.csv").drop(columns="ID", errors="ignore")
    y = frame.pop(ISLP_RESPONSES[name]).to_numpy(float)
    return pd.get_dummies(frame, drop_first=True).to_numpy(float), y


def load_caravan() -> tuple[Floats, Floats]:
    frame = read_package_csv("ISLP", "data/Caravan.csv")
    y = np.where(frame.pop("Purchase") == "Yes", 1.0, -1.0)
    return frame.to_numpy(float), y


def load_lung() -> list[tuple[Floats, Floats]]:
    """Each institution's `(X, y)`. `time` is left out, because it is part of the outcome."""
    frame = read_package_csv("lifelines", "datasets/lung.csv")
    return [
        (
            rows.drop(columns=["inst", "time", "status"]).to_numpy(float),
            np.where(rows["status"] == 1, 1.0, -1.0),
        )
        for _, rows in frame.groupby("inst")
    ]
