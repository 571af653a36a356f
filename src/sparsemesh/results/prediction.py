"""Applies a result's consensus estimate to new rows."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsemesh.arrays import Array, Floats, Matrix
from sparsemesh.config import Settings
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.imputation import fill_missing
from sparsemesh.data.matrices import Arrays
from sparsemesh.data.memory import is_data_frame
from sparsemesh.data.new_rows import extract_features, read_features
from sparsemesh.data.sheet import build_frame_sheet
from sparsemesh.errors import InputError
from sparsemesh.objectives.probability import compute_probabilities

if TYPE_CHECKING:  # `Result` calls this module
    from sparsemesh.results.result import Result


def compute_scores(result: Result, X: Any) -> Floats:
    """Return Xβ plus the intercept. A data frame's columns match by name, if the fit had names."""
    match_by_name = is_data_frame(X) and result.schema["features"]
    content = build_frame_sheet("X", X) if match_by_name else Arrays("X", X, None)
    unseen_levels = result.settings.get("unseen_levels", ReadingOptions.unseen_levels)
    options = ReadingOptions(unseen_levels=unseen_levels, missing=result.settings["missing"])
    return _apply_model(result, extract_features(content, options, result.parsed_schema))


def predict(result: Result, X: Any) -> Array:
    """Return labels if the response was binary, and otherwise the scores."""
    scores, labels = compute_scores(result, X), result.schema["labels"]
    return scores if labels is None else _decode_labels(scores, labels)


def predict_probabilities(result: Result, scores: Floats) -> Floats:
    if result.schema["labels"] is None:
        raise InputError("the response was fitted as numbers, so it has no class probabilities")
    return compute_probabilities(np.column_stack([-scores, scores]), result.details)


def predict_file(result: Result, path: Path, overrides: dict[str, Any]) -> dict[str, Array]:
    """Return the columns `score` and, for a binary response, `label` and `probability`.

    The file is read with the run's options, updated by `overrides`.
    """
    options = Settings.from_options(result.settings | overrides)
    scores = _apply_model(result, read_features(path, options, result.parsed_schema))
    labels = result.schema["labels"]
    if labels is None:
        return {"score": scores}
    probabilities = compute_probabilities(scores, result.details)
    return {"score": scores, "label": _decode_labels(scores, labels), "probability": probabilities}


def _apply_model(result: Result, X: Matrix) -> Floats:
    if result.status == "diverged":
        raise InputError(
            f"{result.output_directory or 'the result'}: the run diverged, so cannot predict"
        )
    coef = result.consensus
    if result.settings.get("threshold_column"):
        coef = np.append(coef, result.details.get("threshold_coefficient", -1))
    if result.settings["missing"] == "mean":
        means = result.details.get("imputed_means", np.full(len(coef), np.nan))
        X = fill_missing(X, np.array(means))
    return X @ coef + result.consensus_intercept


def _decode_labels(scores: Floats, labels: list[Any]) -> Array:
    """The schema stores 1 as 1.0 and True as "True"; this restores the data's types."""
    if labels == ["False", "True"]:
        labels = [False, True]
    elif all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = list(map(int, labels))
    return np.array(labels)[(scores > 0).astype(int)]
