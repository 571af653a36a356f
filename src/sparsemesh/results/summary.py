"""The summary of a result, for terminals and notebooks."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsemesh.data.names import format_names
from sparsemesh.results.ranking import rank_coefficients

if TYPE_CHECKING:  # `Result` calls this module
    from sparsemesh.results.result import Result

STATUS_DESCRIPTIONS = {
    "converged": "converged",
    "budget": "ran to the budget, unchecked",
    "max_rounds": "out of rounds before converging; raise --max-rounds",
    "partial": "partial: not all nodes stayed connected; see the parts and warnings",
    "diverged": "diverged",
    "interrupted": "interrupted",
}
_SOLVED_BY_DESCRIPTIONS = {
    "iterates": "iterates: each estimate is that node's own last iterate",
    "aggregation": "aggregation: the estimate was solved from sums over the nodes",
}
HOLDOUT_LABELS = {
    "auc": "AUC",
    "log_loss": "log-loss",
    "accuracy": "accuracy",
    "r2": "R²",
    "rmse": "RMSE",
}
_MAX_LISTED_COEFFICIENTS = 5


def format_bytes(byte_count: float) -> str:
    for exponent, unit in ((9, "GB"), (6, "MB"), (3, "kB")):
        if byte_count >= 999.5 * 10 ** (exponent - 3):
            return f"{byte_count / 10**exponent:.3g} {unit}"
    return f"{byte_count:.0f} B"


def format_warning(warning: dict[str, Any]) -> str:
    """An entry of `Result.warnings` as text. Its message already names the nodes."""
    return f"{warning['code']}: {warning['message']}"


def format_holdout(scores: dict[str, float]) -> str:
    clauses = [
        f"{label} {value:.3f}"
        for name, label in HOLDOUT_LABELS.items()
        if (value := scores.get(name)) is not None and np.isfinite(value)
    ]
    return f"{', '.join(clauses) or 'no score'}, on {scores['rows']:,} rows"


def build_summary_rows(result: Result) -> list[tuple[str, str]]:
    """Pairs of label and text. Only the label `warning` can repeat."""
    method, score = result.settings["method"], result.score
    phases = ", ".join(f"{name} {counts['rounds']:,}" for name, counts in result.phases.items())
    rows = {
        "status": STATUS_DESCRIPTIONS[result.status],
        "network": f"{len(result.nodes):,} nodes, {len(result.edges):,} edges, {method}",
        "lost": result.lost and format_names(result.lost, max_count=10),
        "split": len(result.parts) > 1
        and f"into {len(result.parts)} parts; below is the one with the most rows",
        "data": _describe_data(result),
        "estimate": f"{np.count_nonzero(result.consensus):,} non-zeros"
        + ("" if result.lam is None else f" at lam = {result.lam:.4g}")
        + (f", refitted by {result.details['refit']}" if result.details.get("refit") else ""),
        "solved by": result.solved_by
        and method not in ("local", "average", "pooled")
        and _SOLVED_BY_DESCRIPTIONS[result.solved_by],
        "largest": _describe_largest_coefficients(result),
        "note": "; ".join(_list_notes(result)),
        "recovery": score
        and score["error"] is not None
        and f"error {score['error']:.3f}, F1 {score['f1']:.2f}"
        + (f", {score['amplitude']:.3f} of the true amplitude" if score.get("amplitude") else ""),
        "held out": result.holdout and format_holdout(result.holdout),
        "rounds": f"{result.rounds:,}" + (f" ({phases})" if phases else ""),
        "traffic": f"{result.messages:,} messages, {format_bytes(result.bytes)}",
        "time": f"{result.seconds:.2f} s"
        + (f"; network time {result.network_seconds:.3g} s" if result.network_seconds else ""),
        "result": result.output_directory,
    }
    warnings = [("warning", format_warning(warning)) for warning in result.warnings]
    return [(label, str(text)) for label, text in rows.items() if text] + warnings


def format_summary(result: Result) -> str:
    return "\n".join(f"{label:<9} {text}" for label, text in build_summary_rows(result))


def format_summary_html(result: Result) -> str:
    template = '<tr><th>{}</th><td style="text-align: left">{}</td></tr>'
    rows = (template.format(label, html.escape(text)) for label, text in build_summary_rows(result))
    return f"<table>{''.join(rows)}</table>"


def _describe_data(result: Result) -> str:
    clauses = [f"{result.parts[0]['rows']:,} rows, {len(result.features):,} features"]
    if dropped_rows := sum(node.get("dropped_rows", 0) for node in result.nodes):
        clauses.append(f"{dropped_rows:,} incomplete rows dropped")
    if not (labels := result.schema["labels"]):
        clauses.append("the response is fitted as numbers, not as two labels")
    elif labels != [-1, 1]:
        clauses.append(f"{labels[0]} is -1, {labels[1]} is +1")
    return "; ".join(clauses)


def _list_notes(result: Result) -> list[str]:
    notes = list(result.details.get("notes", ()))
    if result.details.get("kept_progress"):
        notes.append("the job kept what it had chosen, such as λ, when the network changed")
    elif result.phases.get("repair", {}).get("rounds"):
        notes.append("the job restarted when the network changed")
    return notes


def _describe_largest_coefficients(result: Result) -> str:
    coef, names = result.consensus, result.features
    indices = rank_coefficients(coef, result.feature_scales)[:_MAX_LISTED_COEFFICIENTS]
    text = ", ".join(f"{names[index]} {coef[index]:+.3g}" for index in indices)
    is_ranked_by_effect = len(indices) > 1 and result.feature_scales is not None
    return text + (" (ranked by effect per standard deviation)" if is_ranked_by_effect else "")
