"""Combines what the nodes reported into a `Result`."""

import math
import platform
from collections import defaultdict
from typing import Any

import numpy as np

from sparsemesh import __version__
from sparsemesh.arrays import Floats, Ints
from sparsemesh.data.transform import make_signal_basis
from sparsemesh.errors import RunError
from sparsemesh.protocol.traffic import TrafficLog
from sparsemesh.results.amplitude import rescale_to_thresholds
from sparsemesh.results.metrics import compute_direction_error, compute_support_f1
from sparsemesh.results.result import Result
from sparsemesh.results.warnings import collect_warnings
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.history import HistorySample
from sparsemesh.runtime.interface import RuntimeResult
from sparsemesh.runtime.plan import Plan

_STATUS_PRECEDENCE = ("diverged", "interrupted", "max_rounds", "partial", "budget", "converged")


def assemble_result(
    plan: Plan, runtime: RuntimeResult, truth: Floats | None, seconds: float
) -> Result:
    ids, graph = plan.ids, plan.graph
    live = [component for component in runtime.components if component.fit.status != "lost"]
    if not live:
        raise RunError(runtime.failure or "no node is left to give an estimate")
    nodes = np.concatenate([component.nodes for component in live])
    order = np.argsort(nodes)
    coef = np.concatenate([component.fit.coef for component in live])[order] + 0.0
    longest = max(live, key=lambda component: (component.rounds, -component.nodes[0]))
    parts = _describe_parts(plan, runtime, live)
    lost = [ids[node] for node in np.delete(graph.nodes, nodes)]
    statuses = {component.fit.status for component in live}
    statuses |= {"partial"} if lost or len(parts) > 1 else set()
    messages, byte_counts = _sum_by_link(runtime.traffic, len(graph.links))
    main = next(each.fit for each in live if ids[each.nodes[0]] == parts[0]["nodes"][0])
    signal_shape = (coef.shape[1] - bool(plan.settings.threshold_column),)
    truth = truth if truth is not None and truth.shape == signal_shape else None
    times = [each.network_seconds for each in live if each.network_seconds is not None]
    result = Result(
        status=min(statuses, key=_STATUS_PRECEDENCE.index),
        lam=main.lam,
        rounds=longest.rounds,
        messages=int(messages.sum()),
        bytes=int(byte_counts.sum()),
        phases=_sum_by_phase(runtime.traffic, longest),
        seconds=seconds,
        network_seconds=max(times, default=None),
        lost=lost,
        parts=parts,
        failure=runtime.failure,
        score=None,
        details=main.details,
        upkeep=dict(runtime.upkeep),
        events=_list_scheduled_events(plan, longest.rounds) + runtime.events,
        settings=dict(vars(plan.settings)),
        schema=runtime.schema.to_dict(),
        versions={
            "sparsemesh": __version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        nodes=_describe_nodes(plan, runtime, messages, byte_counts),
        edges=[[ids[source], ids[target]] for source, target in graph.edges.tolist()],
        links={
            "source": graph.source.tolist(),
            "target": graph.target.tolist(),
            "messages": messages.tolist(),
            "bytes": byte_counts.tolist(),
        },
        history=_merge_histories(runtime.histories),
        node=[ids[node] for node in nodes[order]],
        coef=coef,
        intercept=np.concatenate([component.fit.intercept for component in live])[order],
        solved_by=main.solved_by,
        warnings=[warning._asdict() for warning in collect_warnings(plan, runtime, live, main)],
        feature_scales=main.feature_scales,
        truth=truth,
        trace=_merge_traces(live, longest.rounds, np.argsort(order))
        if plan.settings.trace
        else None,
    )
    if plan.settings.threshold_column:
        rescale_to_thresholds(result)
    result.score = None if truth is None else _compute_score(plan, result.coef, truth)
    return result


def _compute_score(plan: Plan, coef: Floats, truth: Floats) -> dict[str, float]:
    weights = np.vstack([truth, coef])
    with np.errstate(all="ignore"):
        if plan.settings.basis != "identity":  # the transforms leave rounding error for zeros
            weights = make_signal_basis(plan.settings, len(truth)).to_weights(weights)
            weights *= abs(weights) > 1e-12 * abs(weights).max(axis=1, keepdims=True)
        score = {
            "error": compute_direction_error(coef, truth),
            "f1": float(compute_support_f1(weights[1:], weights[0]).mean()),
        }
        if plan.settings.threshold_column:
            score["amplitude"] = float(np.linalg.norm(coef, axis=1).mean() / np.linalg.norm(truth))
    return score


def _sum_by_link(traffic: TrafficLog, link_count: int) -> tuple[Ints, Ints]:
    messages, byte_counts = np.zeros((2, link_count), dtype=np.int64)
    for counters in traffic:
        messages[counters.links] += counters.messages
        byte_counts[counters.links] += counters.bytes
    return messages, byte_counts


def _sum_by_phase(traffic: TrafficLog, longest: ComponentResult) -> dict[str, dict[str, int]]:
    """Rounds are those of the node that ran longest; any in which it was idle count as repair."""
    phases = defaultdict[str, dict[str, int]](lambda: {"rounds": 0, "messages": 0, "bytes": 0})
    remaining_rounds = longest.rounds
    for counters in traffic:
        rounds = min(counters.rounds, remaining_rounds) if longest.nodes[0] in counters.nodes else 0
        remaining_rounds -= rounds
        totals = phases[counters.phase]
        totals["rounds"] += rounds
        totals["messages"] += int(counters.messages.sum())
        totals["bytes"] += int(counters.bytes.sum())
    phases["repair"]["rounds"] += remaining_rounds
    return {name: totals for name, totals in phases.items() if any(totals.values())}


def _describe_parts(
    plan: Plan, runtime: RuntimeResult, live: list[ComponentResult]
) -> list[dict[str, Any]]:
    """Return the connected components that finished, those with the most rows first."""
    blocks_by_component = defaultdict(list)
    for block in sorted(live, key=lambda block: block.nodes[0]):
        blocks_by_component[block.first_node].append(block)
    parts = []
    for blocks in blocks_by_component.values():
        ids, fit = [plan.ids[node] for block in blocks for node in block.nodes], blocks[0].fit
        row_count = sum(runtime.tables[node_id].row_count for node_id in ids)
        parts.append({"nodes": ids, "rows": row_count, "status": fit.status, "lam": fit.lam})
    return sorted(parts, key=lambda part: -part["rows"])


def _describe_nodes(
    plan: Plan, runtime: RuntimeResult, messages: Ints, byte_counts: Ints
) -> list[dict[str, Any]]:
    graph, nodes = plan.graph, []
    sent_messages, sent_bytes = (
        np.bincount(graph.source, by_link, graph.node_count).astype(int).tolist()
        for by_link in (messages, byte_counts)
    )
    for index, node_id in enumerate(plan.ids):
        table = runtime.tables.get(node_id)
        node = {"id": node_id, "pid": runtime.pids.get(node_id), "rounds": 0}
        node |= {"messages": sent_messages[index], "bytes": sent_bytes[index]}
        energy = plan.settings.energy_per_byte
        node |= {"joules": None if energy is None else energy * sent_bytes[index]}
        node |= {"compute_seconds": None, "wait_seconds": None}
        node |= {"rows": table.row_count if table else 0}
        node |= {"dropped_rows": table.dropped_row_count if table else 0}
        nodes.append(node | ({"position": plan.positions[index]} if plan.positions else {}))
    for component in runtime.components:
        details = component.fit.node_details
        for row, index in enumerate(component.nodes.tolist()):
            nodes[index]["rounds"] = component.rounds
            nodes[index] |= {key: values[row].item() for key, values in details.items()}
    return nodes


def _list_scheduled_events(plan: Plan, rounds: int) -> list[dict[str, Any]]:
    return [
        {
            "kind": outage.kind,
            "nodes": [plan.ids[node] for node in np.flatnonzero(outage.nodes)],
            "start": outage.start,
            "end": None if math.isinf(outage.end) else outage.end,
        }
        for outage in plan.faults.outages
        if outage.start <= rounds
    ]


def _merge_histories(histories: list[list[HistorySample]]) -> dict[str, list[Any]]:
    """Over all blocks: the bytes sent by each sampled round, and the largest residual."""
    increments, phases = defaultdict[int, int](int), {}
    residuals = defaultdict[int, list[float]](list)
    for samples in histories:
        previous_bytes = 0
        for round, phase, byte_count, residual in samples:
            increments[round] += byte_count - previous_bytes
            previous_bytes, phases[round] = byte_count, phase
            residuals[round] += [residual] if residual else []
    rounds = sorted(increments)
    return {
        "round": rounds,
        "phase": [phases[round] for round in rounds],
        "bytes": np.cumsum([increments[round] for round in rounds], dtype=int).tolist(),
        "residual": [max(residuals[round], default=None) for round in rounds],
    }


def _merge_traces(live: list[ComponentResult], rounds: int, positions: Ints) -> Floats | None:
    """A component that finished early keeps its final estimates. `positions` are by node."""
    if len(live) == 1:
        return live[0].trace
    trace = np.empty((rounds, len(positions), live[0].fit.coef.shape[1]))
    for component in live:
        own, positions = np.split(positions, [len(component.nodes)])
        trace[: component.rounds, own] = component.trace
        trace[component.rounds :, own] = component.fit.coef
    return trace
