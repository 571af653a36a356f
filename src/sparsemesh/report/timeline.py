"""A timeline of the emulated faults, real link outages and membership changes."""

from collections import defaultdict
from typing import Any

from sparsemesh.report.content import FigureSection
from sparsemesh.report.style import (
    BLACK,
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    PINK,
    RED,
    create_figure,
    set_integer_ticks,
    truncate_label,
)
from sparsemesh.results.result import Result

_INTERVAL_COLORS = {"crash": RED, "sleep": BLUE, "cut": ORANGE, "partition": PINK}
_POINT_STYLES = {"died": (BLACK, "X"), "joined": (GREEN, "^"), "absent": (GRAY, "s")}
_MAX_ROWS = 24


def plot_faults(result: Result) -> FigureSection | None:
    if not result.events:
        return None
    rows = _group_events(result.events)
    last_round = max(result.rounds, *(event["start"] for event in result.events), 1)
    figure = create_figure(1.1 + 0.3 * len(rows))
    axes = figure.add_subplot()
    legend_handles: dict[str, Any] = {}
    for row, events in enumerate(rows.values()):
        for kind, start, end in dict.fromkeys((e["kind"], e["start"], e["end"]) for e in events):
            if kind in _INTERVAL_COLORS:
                length = max(min(end or last_round, last_round) - start, last_round / 300)
                legend_handles[kind] = axes.barh(
                    row, length, 0.55, start, color=_INTERVAL_COLORS[kind]
                )
            else:
                color, marker = _POINT_STYLES[kind]
                (legend_handles[kind],) = axes.plot(
                    start, row, marker, c=color, ms=8, clip_on=False
                )
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlim=(0, last_round * 1.005), ylim=(len(rows) - 0.4, -0.6), xlabel="rounds")
    set_integer_ticks(axes.xaxis)
    figure.legend(
        list(legend_handles.values()),
        list(legend_handles),
        loc="outside upper center",
        ncols=len(legend_handles),
    )
    caption = (
        "Bars are emulated faults and real link outages. "
        "Markers are nodes that died, joined or were absent."
    )
    return FigureSection("faults", "Faults", caption, figure)


def _group_events(events: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """Events by row label: one row per set of nodes, or per event kind above `_MAX_ROWS`."""
    by_nodes, by_kind = defaultdict(list), defaultdict(list)
    for event in sorted(events, key=lambda event: event["start"]):
        by_nodes[_format_event_label(event)].append(event)
        by_kind[event["kind"]].append(event)
    if len(by_nodes) <= _MAX_ROWS:
        return by_nodes
    return {f"{kind} × {len(group):,}": group for kind, group in by_kind.items()}


def _format_event_label(event: dict[str, Any]) -> str:
    names = [truncate_label(name, 14) for name in event["nodes"]]
    if event["kind"] == "cut":
        return f"link {' – '.join(names)}"
    suffix = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return f"{'node' if len(names) == 1 else 'nodes'} {', '.join(names[:3])}{suffix}"
