"""Writes a result to a directory and reads it back."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sparsemesh.errors import InputError
from sparsemesh.results.result import Result
from sparsemesh.results.tables import write_coefficients
from sparsemesh.runtime.storage import FORMAT_VERSION, check_format

RESULT_FILE = "result.json"
ESTIMATES_FILE = "estimates.npz"
TRACE_FILE = "trace.npz"
COEFFICIENTS_FILE = "coefficients.csv"
ALL_FILES = (RESULT_FILE, ESTIMATES_FILE, COEFFICIENTS_FILE, TRACE_FILE)
_NON_JSON_FIELDS = (
    "node",
    "coef",
    "intercept",
    "feature_scales",
    "truth",
    "trace",
    "output_directory",
)


def format_result_json(result: Result) -> str:
    """The text of `result.json`: one line per field, because some fields are long lists."""
    record = {"format": FORMAT_VERSION}
    record |= {key: value for key, value in vars(result).items() if key not in _NON_JSON_FIELDS}
    lines = (f'  "{key}": {to_json(value)}' for key, value in record.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def write_result(result: Result, directory: Path) -> None:
    arrays: dict[str, Any] = {"node": np.array(result.node)}
    if result.trace is not None:
        np.savez(directory / TRACE_FILE, coef=result.trace, **arrays)
    arrays |= {} if result.truth is None else {"truth": result.truth}
    arrays |= {} if result.feature_scales is None else {"feature_scales": result.feature_scales}
    np.savez(directory / ESTIMATES_FILE, coef=result.coef, intercept=result.intercept, **arrays)
    intercept = result.consensus_intercept if result.settings["intercept"] else None
    coef = result.consensus.tolist()
    write_coefficients(
        directory / COEFFICIENTS_FILE,
        result.features,
        coef,
        intercept,
        result.details.get("intervals"),
    )
    (directory / RESULT_FILE).write_text(format_result_json(result), encoding="utf-8")


def read_result(directory: Path) -> Result:
    """Read format 1 or 2. The fields that format 1 lacks keep the defaults of `Result`."""
    try:
        record = check_format(json.loads((directory / RESULT_FILE).read_text(encoding="utf-8")))
        with np.load(directory / ESTIMATES_FILE, allow_pickle=False) as arrays:
            record |= dict(arrays) | {
                "node": arrays["node"].tolist(),
                "output_directory": directory,
            }
        if (directory / TRACE_FILE).exists():
            with np.load(directory / TRACE_FILE, allow_pickle=False) as arrays:
                record["trace"] = arrays["coef"]
        return Result(
            **{field.name: record[field.name] for field in fields(Result) if field.name in record}
        )
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"{directory}: holds no readable result: {error}") from error


def to_json(value: Any) -> str:
    """Standard JSON: numpy values become lists or numbers, and non-finite numbers null."""
    try:
        return json.dumps(value, allow_nan=False, default=lambda array: array.tolist())
    except ValueError:
        nonstandard_json = json.dumps(value, default=lambda array: array.tolist())
        return json.dumps(json.loads(nonstandard_json, parse_constant=lambda _: None))
