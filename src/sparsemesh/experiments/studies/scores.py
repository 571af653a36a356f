"""The scores that a study can record, and their chart axes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.results.metrics import (
    compute_direction_error,
    compute_node_errors,
    compute_support_f1,
)
from sparsemesh.results.result import Result


class Record(NamedTuple):
    """One arm's scores in one repetition."""

    arm: str
    x: float | None  # the coordinate on `StudyType.x_axis`, if there is one
    scores: dict[str, float | None]


class Axis(NamedTuple):
    label: str
    log_scale: bool = False


def _compute_false_discovery_proportion(coef: Floats, truth: Floats) -> float:
    selected = coef != 0
    return float(np.mean(selected[:, truth == 0].sum(axis=1) / np.maximum(selected.sum(axis=1), 1)))


_SCORE_FUNCTIONS: dict[str, Callable[[Floats, Floats], Any]] = {
    "error": compute_direction_error,
    "f1": lambda coef, truth: compute_support_f1(coef, truth).mean(),
    "worst_error": lambda coef, truth: compute_node_errors(coef, truth).max(),
    "worst_f1": lambda coef, truth: compute_support_f1(coef, truth).min(),
    "fdr": _compute_false_discovery_proportion,
    "power": lambda coef, truth: np.mean(coef[:, truth != 0] != 0),
}
ESTIMATE_SCORE_AXES = {
    "error": Axis("error of the direction", log_scale=True),
    "f1": Axis("F1 of the support"),
    "worst_error": Axis("error of the worst node", log_scale=True),
    "worst_f1": Axis("F1 of the worst node"),
    "fdr": Axis("false discovery rate"),
    "power": Axis("share of the support found"),
}
RUN_SCORE_AXES = ESTIMATE_SCORE_AXES | {
    "rounds": Axis("rounds", log_scale=True),
    "bytes": Axis("bytes", log_scale=True),
    "lam": Axis("λ"),
    "converged": Axis("share of runs that converged"),
}


def score_estimates(coef: Floats, truth: Floats) -> dict[str, float | None]:
    """`coef` has shape (nodes, features), and `truth` has shape (features,)."""
    with np.errstate(all="ignore"):  # diverging iterates may overflow
        return {name: float(score(coef, truth)) for name, score in _SCORE_FUNCTIONS.items()}


def score_run(result: Result, truth: Floats) -> dict[str, float | None]:
    if result.status == "diverged":
        return dict.fromkeys(RUN_SCORE_AXES) | {"converged": 0.0}
    costs = {"rounds": result.rounds, "bytes": result.bytes, "lam": result.lam}
    converged = float(result.status == "converged")
    return {**score_estimates(result.coef, truth), **costs, "converged": converged}
