"""The result of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparsemesh.arrays import Array, Floats
from sparsemesh.data.schema import Schema

EXIT_CODES = {
    "converged": 0,
    "budget": 0,
    "diverged": 1,
    "max_rounds": 3,
    "partial": 3,
    "interrupted": 130,
}


@dataclass(repr=False, eq=False)
class Result:
    """The fields of `result.json`, then the arrays. docs/results.md describes each."""

    status: str
    lam: float | None
    rounds: int
    messages: int
    bytes: int
    phases: dict[str, dict[str, int]]
    seconds: float
    network_seconds: float | None
    lost: list[str]
    parts: list[dict[str, Any]]
    failure: str | None
    score: dict[str, float] | None
    details: dict[str, Any]
    upkeep: dict[str, int]
    events: list[dict[str, Any]]
    settings: dict[str, Any]
    schema: dict[str, Any]
    versions: dict[str, str]
    nodes: list[dict[str, Any]]
    edges: list[list[str]]
    links: dict[str, list[int]]
    history: dict[str, list[Any]]

    node: list[str]
    coef: Floats
    intercept: Floats
    solved_by: str | None = None  # None in a format 1 result
    warnings: list[dict[str, Any]] = field(default_factory=list)
    feature_scales: Floats | None = None  # pooled standard deviations, if the job computed them
    truth: Floats | None = None
    trace: Floats | None = None
    output_directory: Path | None = None

    @property
    def consensus(self) -> Floats:
        """The mean estimate of the component with the most rows; 0 where most nodes have 0."""
        coef = self.coef[self._main_component_rows]
        if self.settings["method"] != "local":
            coef = coef * (np.count_nonzero(coef, axis=0) >= len(coef) / 2)
        # Centered on the first row, so that the mean of identical estimates has no rounding error.
        return coef[0] + (coef - coef[0]).mean(axis=0) + 0.0

    @property
    def consensus_intercept(self) -> float:
        return float(self.intercept[self._main_component_rows].mean())

    @property
    def features(self) -> list[str]:
        return self.parsed_schema.list_feature_names()[: self.coef.shape[1]]

    @property
    def holdout(self) -> dict[str, float] | None:
        """The network's scores under `--holdout`."""
        return self.details.get("holdout")

    @property
    def intervals(self) -> dict[str, Floats] | None:
        """Under `--confidence`: `debiased`, `standard_error`, `low` and `high`, by feature."""
        columns = self.details.get("intervals")
        return columns and {name: np.array(values, float) for name, values in columns.items()}

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def parsed_schema(self) -> Schema:
        return Schema.from_dict(self.schema)

    def predict(self, X: Any) -> Array:
        """Labels where the response had two values, and otherwise the fitted values."""
        from sparsemesh.results.prediction import predict

        return predict(self, X)

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of the two labels, the negative one first."""
        from sparsemesh.results.prediction import predict_probabilities

        return predict_probabilities(self, self.decision_function(X))

    def decision_function(self, X: Any) -> Floats:
        """Xβ plus the intercept, for an array, a sparse matrix or a data frame."""
        from sparsemesh.results.prediction import compute_scores

        return compute_scores(self, X)

    def __repr__(self) -> str:
        from sparsemesh.results.summary import format_summary

        return format_summary(self)

    def _repr_html_(self) -> str:
        from sparsemesh.results.summary import format_summary_html

        return format_summary_html(self)

    @property
    def _main_component_rows(self) -> list[int]:
        members = set(self.parts[0]["nodes"])
        return [row for row, name in enumerate(self.node) if name in members]
