"""The graph, with the traffic on each link and the health of each node."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from sparsemesh.arrays import Floats, Ints
from sparsemesh.report.content import FigureSection
from sparsemesh.report.health import HEALTHY, STATES_BY_SEVERITY, HealthState, classify_nodes
from sparsemesh.report.layout import compute_layout
from sparsemesh.report.style import BLACK, GRAY, MAX_VECTOR_MARKERS, create_figure, truncate_label
from sparsemesh.results.result import Result
from sparsemesh.results.summary import format_bytes

_MAX_LINKS = 5_000
_MAX_LABELED_NODES = 60
_TRAFFIC_COLORMAP = LinearSegmentedColormap.from_list("traffic", ["#b3c0cf", "#7f88b3", "#4b2e83"])


def plot_network(result: Result) -> FigureSection:
    figure = create_figure(float(np.interp(len(result.nodes), [1, 5, 20, 200], [1.6, 3.4, 5, 6])))
    draw_network(figure.add_subplot(), result)
    caption = "Darker, thicker links carried more bytes, both directions together."
    if len(result.edges) > _MAX_LINKS:
        caption += f" The busiest {_MAX_LINKS:,} of {len(result.edges):,} links are drawn."
    return FigureSection(
        "network", "Network", caption if result.edges else "There are no links.", figure
    )


def draw_network(axes: Axes, result: Result) -> None:
    edges, traffic = _sum_edge_traffic(result)
    if "position" in result.nodes[0]:
        positions = np.array([node["position"][:2] for node in result.nodes], dtype=float)
        axes.set_aspect("equal", adjustable="datalim")
    else:
        positions = compute_layout(len(result.nodes), edges)
        # Limit the stretching of each axis, which would amplify noise in a collinear layout.
        center, half_width = positions.mean(axis=0), np.ptp(positions, axis=0).max() / 6
        axes.update_datalim([center - half_width, center + half_width])
    if len(edges):
        _draw_links(axes, positions, edges, traffic)
    _draw_nodes(axes, positions, [node["id"] for node in result.nodes], classify_nodes(result))
    axes.margins(0.07, 0.09)
    axes.set_axis_off()


def _sum_edge_traffic(result: Result) -> tuple[Ints, Floats]:
    node_count = len(result.nodes)
    endpoints = np.sort(
        np.array([result.links["source"], result.links["target"]], dtype=int), axis=0
    )
    keys, edge_index = np.unique(endpoints[0] * node_count + endpoints[1], return_inverse=True)
    traffic = np.bincount(edge_index, result.links["bytes"]).astype(float)
    return np.column_stack(np.divmod(keys, node_count)), traffic


def _draw_links(axes: Axes, positions: Floats, edges: Ints, traffic: Floats) -> None:
    drawn_edges = np.argsort(traffic, kind="stable")[-_MAX_LINKS:]
    max_traffic = max(traffic.max(), 1)
    # The color range spans at least a factor of 2, so small differences are not exaggerated.
    norm = Normalize(min(traffic.min(), max_traffic / 2), max_traffic)
    max_width = np.interp(len(drawn_edges), [50, 300, 2000], [2.2, 1.0, 0.35])
    links = LineCollection(
        list(positions[edges[drawn_edges]]),
        array=traffic[drawn_edges],
        cmap=_TRAFFIC_COLORMAP,
        norm=norm,
        linewidths=max_width * (0.3 + 0.7 * norm(traffic[drawn_edges])),
        rasterized=len(drawn_edges) > MAX_VECTOR_MARKERS,
        zorder=1,
    )
    axes.add_collection(links)
    colorbar = axes.figure.colorbar(links, ax=axes, shrink=0.6, aspect=22, pad=0.01, fraction=0.05)
    colorbar.ax.yaxis.set_major_formatter(lambda byte_count, _: format_bytes(byte_count))
    colorbar.set_label("traffic per link", color=GRAY, labelpad=8)
    colorbar.ax.set_frame_on(False)


def _draw_nodes(axes: Axes, positions: Floats, names: list[str], states: list[HealthState]) -> None:
    label_all = len(names) <= _MAX_LABELED_NODES
    labels_fit_inside = label_all and max(map(len, names)) <= 2
    area = np.interp(np.log10(len(names)), [1, 1.8, 2.7, 4], [150, 90, 26, 4])
    area *= 2.6 if labels_fit_inside else 1
    for state in reversed(STATES_BY_SEVERITY):
        members = [index for index, node_state in enumerate(states) if node_state == state]
        if not members:
            continue
        is_highlighted = state != HEALTHY and len(members) <= _MAX_LABELED_NODES / 4
        axes.scatter(
            positions[members, 0],
            positions[members, 1],
            s=max(area, 80) if is_highlighted else area,
            color=state.color,
            marker=state.marker,
            edgecolors="white",
            linewidths=min(1, area / 50),
            label=f"{state.name} ({len(members):,})",
            rasterized=len(members) > MAX_VECTOR_MARKERS,
            clip_on=False,
            zorder=2,
        )
        for index in members if label_all or is_highlighted else ():
            _draw_node_label(axes, names[index], positions[index], labels_fit_inside)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=len(STATES_BY_SEVERITY),
        markerscale=float(np.clip(8 / np.sqrt(area), 0.3, 1.2)),
        handletextpad=0.1,
    )


def _draw_node_label(axes: Axes, name: str, position: Floats, inside: bool) -> None:
    axes.annotate(
        truncate_label(name, 24),
        tuple(position),
        (0, -0.6 if inside else 13),
        textcoords="offset points",
        ha="center",
        va="center",
        size=8,
        color="white" if inside else BLACK,
        weight="bold" if inside else "normal",
        bbox=None if inside else {"boxstyle": "round,pad=0.15", "fc": "#ffffffd8", "lw": 0},
    )
