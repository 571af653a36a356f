"""Collects a run's warnings from its graph, its tables and its fit."""

from collections.abc import Iterator

from sparsemesh.data.names import format_names
from sparsemesh.data.schema import Schema
from sparsemesh.data.warnings import collect_table_warnings
from sparsemesh.errors import RunWarning
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.protocol.outages import create_regroup_warnings
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.interface import RuntimeResult
from sparsemesh.runtime.plan import Plan


def collect_warnings(
    plan: Plan, runtime: RuntimeResult, live: list[ComponentResult], main_fit: FitResult
) -> list[RunWarning]:
    """`main_fit` is that of the component with the most rows."""
    statuses = [component.fit.status for component in live]
    stuck_ids = _list_flagged_nodes(plan, live, "stuck_sensor")
    reversed_ids = _list_flagged_nodes(plan, live, "reversed_labels")
    return [
        *_check_model(plan, main_fit),
        *_check_nodes(stuck_ids, reversed_ids),
        *_check_policy(runtime.schema, _list_flagged_nodes(plan, live, "sums_only"), main_fit),
        *create_regroup_warnings(statuses, plan.settings.max_rounds),
        *(
            warning
            for warning in collect_table_warnings(runtime.tables, runtime.schema)
            if warning.code != "single_class" or not set(warning.nodes) <= set(stuck_ids)
        ),
        *plan.graph_warnings,
    ]


def _check_model(plan: Plan, fit: FitResult) -> Iterator[RunWarning]:
    if fit.status == "converged" and plan.settings.method != "local" and not fit.coef.any():
        is_given = not isinstance(plan.settings.lam, str)
        remedy = "Lower --lam." if is_given else "No feature predicts the response in these rows."
        yield RunWarning("empty_model", [], f"Every coefficient is zero. {remedy}")
    elif "no_better_than_chance" in fit.warning_codes:
        yield RunWarning(
            "no_better_than_chance",
            [],
            "The model fits no better than the best features of pure noise could. "
            "Test it on new rows before relying on it.",
        )
    if "path_truncated" in fit.warning_codes:
        yield RunWarning(
            "path_truncated",
            [],
            "The search for λ stopped at the largest model that it may try, before a bound ruled "
            "out smaller values. If the signal may be denser, give a smaller --lam.",
        )


def _check_nodes(stuck_ids: list[str], reversed_ids: list[str]) -> Iterator[RunWarning]:
    if stuck_ids:
        yield RunWarning(
            "stuck_sensor",
            stuck_ids,
            f"The response at node {format_names(stuck_ids)} has one sign whatever the features "
            "are, as from a stuck sensor. The refit ignores those rows.",
        )
    if reversed_ids:
        yield RunWarning(
            "reversed_labels",
            reversed_ids,
            f"The response at node {format_names(reversed_ids)} runs opposite to the model that "
            "the other nodes fit. Check its label coding or polarity.",
        )


def _check_policy(
    schema: Schema, restricted_ids: list[str], fit: FitResult
) -> Iterator[RunWarning]:
    if restricted_ids:
        yield RunWarning(
            "sums_only",
            restricted_ids,
            f"No iterates may leave node {format_names(restricted_ids)}, for too few rows or a "
            "column that singles out one or two. The job solved the same problem by masked sums.",
        )
    if columns := fit.details.get("rare_features"):
        names = [schema.features[index] if schema.features else str(index) for index in columns]
        yield RunWarning(
            "rare_feature",
            [],
            f"Feature {format_names(names)} was left out: it singles out one or two rows, which a "
            "total would reveal. To keep it, give the sites --allow totals.",
        )


def _list_flagged_nodes(plan: Plan, live: list[ComponentResult], code: str) -> list[str]:
    flagged = (
        each.nodes[each.fit.node_warnings[code]] for each in live if code in each.fit.node_warnings
    )
    return [plan.ids[node] for node in sorted(node for nodes in flagged for node in nodes)]
