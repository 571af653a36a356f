"""The health state of each node, and the table of nodes."""

from typing import NamedTuple

import numpy as np

from sparsemesh.report.style import BLACK, BLUE, GRAY, ORANGE, PINK, RED
from sparsemesh.results.findings import Table
from sparsemesh.results.result import Result
from sparsemesh.results.summary import HOLDOUT_LABELS, format_bytes

# At a flip rate of 0.5 the signs carry no information about the signal.
SUSPECT_FLIP_RATE = 0.4
_SENSOR_WARNING_CODES = ("reversed_labels", "stuck_sensor")
_MAX_TABLE_ROWS = 200


class HealthState(NamedTuple):
    name: str
    color: str
    marker: str


LOST = HealthState("lost", BLACK, "s")
DISCONNECTED = HealthState("cut off", ORANGE, "p")
SUSPECT = HealthState("suspect", RED, "D")
WARNED = HealthState("has a warning", GRAY, "8")
FAULT_AFFECTED = HealthState("hit by a fault", PINK, "h")
HEALTHY = HealthState("healthy", BLUE, "o")
STATES_BY_SEVERITY = (LOST, DISCONNECTED, SUSPECT, WARNED, FAULT_AFFECTED, HEALTHY)


def get_node_noun(result: Result) -> str:
    """The nodes of a table with named columns are sites, not sensors."""
    return "node" if result.schema["features"] and result.truth is None else "sensor"


def classify_nodes(result: Result) -> list[HealthState]:
    """The most severe state of each entry of `result.nodes`."""
    members = {
        LOST: set(result.lost),
        DISCONNECTED: {name for component in result.parts[1:] for name in component["nodes"]},
        SUSPECT: find_suspect_nodes(result),
        WARNED: {name for warning in result.warnings for name in warning["nodes"]},
        FAULT_AFFECTED: {name for event in result.events for name in event["nodes"]},
    }
    return [
        next((state for state, names in members.items() if node["id"] in names), HEALTHY)
        for node in result.nodes
    ]


def find_suspect_nodes(result: Result) -> set[str]:
    """The ids of the nodes with a high flip rate or a warning about their sensor."""
    flip_rates = {node["id"]: node.get("flip_rate") or 0 for node in result.nodes}
    noisy_nodes = {name for name, rate in flip_rates.items() if rate >= SUSPECT_FLIP_RATE}
    return noisy_nodes | find_sensor_warning_nodes(result)


def find_sensor_warning_nodes(result: Result) -> set[str]:
    warnings = (entry for entry in result.warnings if entry["code"] in _SENSOR_WARNING_CODES)
    return {name for warning in warnings for name in warning["nodes"]}


def build_node_table(result: Result) -> Table:
    states, consensus = classify_nodes(result), result.consensus
    distances = np.linalg.norm(result.coef - consensus, axis=1) / (np.linalg.norm(consensus) or 1)
    distance_by_node = dict(zip(result.node, distances.tolist(), strict=True))
    degrees = np.bincount(np.array(result.links["source"], dtype=int), minlength=len(states))
    severity = [STATES_BY_SEVERITY.index(state) for state in states]
    order = np.argsort(severity, kind="stable")[:_MAX_TABLE_ROWS].tolist()
    nodes = [result.nodes[index] for index in order]
    columns = {
        "node": [node["id"] for node in nodes],
        "health": [states[index].name for index in order],
        "rows": [node["rows"] for node in nodes],
        "dropped rows": [node["dropped_rows"] or None for node in nodes],
        "neighbours": degrees[order].tolist(),
        "rounds": [node["rounds"] for node in nodes],
        "messages": [node["messages"] for node in nodes],
        "sent": [format_bytes(node["bytes"]) for node in nodes],
        "flip rate": [node.get("flip_rate") for node in nodes],
        "weight": [node.get("weight") for node in nodes],
        **{
            f"held-out {label}": [node.get(f"holdout_{name}") for node in nodes]
            for name, label in HOLDOUT_LABELS.items()
        },
        "from consensus": [distance_by_node.get(node["id"]) for node in nodes],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    title = "Nodes" + (f": {len(order)} of {len(states):,}" if len(order) < len(states) else "")
    title += ", unhealthy first" if set(states) != {HEALTHY} else ""
    return Table(
        "nodes", title, list(columns), list(map(list, zip(*columns.values(), strict=True)))
    )
