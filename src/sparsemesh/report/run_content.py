"""The report of one run."""

from sparsemesh.data.names import format_names, sort_naturally
from sparsemesh.report.assessment import format_assessment
from sparsemesh.report.coefficients import build_coefficient_table, plot_signal
from sparsemesh.report.content import ReportContent
from sparsemesh.report.health import (
    build_node_table,
    find_sensor_warning_nodes,
    find_suspect_nodes,
    get_node_noun,
)
from sparsemesh.report.network import plot_network
from sparsemesh.report.progress import plot_progress
from sparsemesh.report.sensors import plot_sensors
from sparsemesh.report.timeline import plot_faults
from sparsemesh.report.tuning import plot_path
from sparsemesh.results.findings import Table, format_cell
from sparsemesh.results.result import Result
from sparsemesh.results.summary import build_summary_rows, format_bytes, format_warning


def build_run_content(result: Result) -> ReportContent:
    summary = dict(build_summary_rows(result))
    sections = [
        plot_signal(result),
        plot_network(result),
        plot_sensors(result),
        plot_faults(result),
        plot_progress(result),
        plot_path(result),
        build_coefficient_table(result),
        build_node_table(result),
        _build_phase_table(result),
    ]
    description = ". ".join(summary[label] for label in ("network", "data", "estimate"))
    versions = {f"{name} version": version for name, version in result.versions.items()}
    return ReportContent(
        title="A sparse model"
        if get_node_noun(result) == "node"
        else "Recovery of a sparse signal",
        description=f"{format_assessment(result)} {description}.",
        sections=[section for section in sections if section],
        settings=result.settings | versions,
        key_metrics=_build_key_metrics(result),
        warnings=_format_warnings(result, summary),
    )


def _build_key_metrics(result: Result) -> dict[str, str]:
    score, holdout = result.score or {}, result.holdout or {}
    metrics = {
        "status": result.status.replace("_", " "),
        "solved by": result.solved_by,
        "held-out AUC": holdout.get("auc") and format_cell(holdout["auc"]),
        "held-out R²": holdout.get("r2") and format_cell(holdout["r2"]),
        "error": score and format_cell(score["error"]),
        "support F1": score and format_cell(score["f1"]),
        "rounds": format_cell(result.rounds),
        "traffic": format_bytes(result.bytes),
        "time": f"{format_cell(result.seconds)} s",
        "network time": result.network_seconds and f"{format_cell(result.network_seconds)} s",
    }
    return {label: str(text) for label, text in metrics.items() if text}


def _format_warnings(result: Result, summary: dict[str, str]) -> list[str]:
    # Nodes that `result.warnings` already reports are not repeated.
    suspects = sort_naturally(find_suspect_nodes(result) - find_sensor_warning_nodes(result))
    warnings = [
        result.exit_code and f"{summary['status'].capitalize()}.",
        result.failure,
        result.lost and f"Lost nodes: {summary['lost']}.",
        "split" in summary and f"The network split {summary['split']}.",
        suspects
        and f"{get_node_noun(result).capitalize()}s that look broken or reversed: "
        f"{format_names(suspects, max_count=10)}.",
        *map(format_warning, result.warnings),
    ]
    return [str(warning) for warning in warnings if warning]


def _build_phase_table(result: Result) -> Table:
    totals = {"rounds": result.rounds, "messages": result.messages, "bytes": result.bytes}
    rows = [
        [name, counts["rounds"], counts["messages"], format_bytes(counts["bytes"])]
        for name, counts in (result.phases | {"total": totals}).items()
    ]
    return Table("phases", "Cost by phase", ["phase", "rounds", "messages", "sent"], rows)
