"""The report's first sentence: whether the model is any good."""

from sparsemesh.results.result import Result
from sparsemesh.results.summary import format_holdout

# The least score for each grade. Those of the AUC follow Hosmer and Lemeshow.
_GRADES = {
    "auc": {0.8: "well", 0.7: "acceptably", 0.55: "poorly"},
    "r2": {0.5: "well", 0.2: "acceptably", 0.02: "poorly"},
}


def format_assessment(result: Result) -> str:
    codes = {warning["code"] for warning in result.warnings}
    if result.status not in ("converged", "partial"):
        return "The estimate is unchecked."
    if "empty_model" in codes:
        return "The model is empty."
    for name, grades in _GRADES.items():
        if result.holdout and (value := result.holdout.get(name)) is not None and value == value:
            grade = next((x for least, x in grades.items() if value >= least), "as chance would")
            return f"The model predicts held-out rows {grade}: {format_holdout(result.holdout)}."
    if "no_better_than_chance" in codes:
        return "The model fits no better than chance."
    if result.score and result.score["error"] is not None:
        return f"The estimate's direction is within {result.score['error']:.0%} of the signal's."
    return "The model is untested on new rows; --holdout 0.2 would score it."
