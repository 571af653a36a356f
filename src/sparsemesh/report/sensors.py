"""Each node's estimated flip rate, and its weight in the refit."""

import numpy as np

from sparsemesh.report.content import FigureSection
from sparsemesh.report.health import SUSPECT_FLIP_RATE, find_suspect_nodes, get_node_noun
from sparsemesh.report.style import (
    BLUE,
    GRAY,
    MAX_VECTOR_MARKERS,
    RED,
    create_figure,
    mask_unplottable,
    set_integer_ticks,
    truncate_label,
)
from sparsemesh.results.result import Result

_MAX_LABELED_NODES = 40
_LABELS = {"flip_rate": "flip rate", "weight": "weight"}


def plot_sensors(result: Result) -> FigureSection | None:
    nodes = result.nodes
    keys = [key for key in _LABELS if any(node.get(key) is not None for node in nodes)]
    if not keys:
        return None
    figure = create_figure(0.8 + 1.5 * len(keys))
    suspects = find_suspect_nodes(result)
    colors = [RED if node["id"] in suspects else BLUE for node in nodes]
    x, rasterized = np.arange(len(nodes)), len(nodes) > MAX_VECTOR_MARKERS
    panels = figure.subplots(len(keys), sharex=True, squeeze=False)[:, 0]
    for axes, key in zip(panels, keys, strict=True):
        values = mask_unplottable([node.get(key) for node in nodes])
        if len(nodes) <= _MAX_LABELED_NODES:
            axes.bar(x, values, 0.6, color=colors)
        else:
            axes.scatter(x, values, 10, colors, linewidths=0, rasterized=rasterized)
        axes.set_ylabel(_LABELS[key])
        if key == "flip_rate":
            axes.axhline(0.5, color=GRAY, linestyle="--", linewidth=1)
            axes.set_ylim(-0.03, 1.03)
    if len(nodes) <= _MAX_LABELED_NODES:
        names = [truncate_label(node["id"], 18) for node in nodes]
        is_crowded = max(map(len, names)) * len(names) > 90
        axes.set_xticks(x, names, rotation=90 * is_crowded)
        axes.set_xlabel("node")
    else:
        set_integer_ticks(axes.xaxis)
        axes.set_xlabel("nodes, in order")
    noun = get_node_noun(result)
    caption = (
        "The refit's estimate of the fraction of each node's signs that are flipped. At the dashed "
        f"line a {noun} gives only noise. Above the line it is reversed, and still informative. "
        f"Red marks a rate of {SUSPECT_FLIP_RATE} or more, or a warning about the {noun}. The "
        "weight is the information in a node's rows, relative to a typical node's."
    )
    return FigureSection(
        "sensors", "Sensors" if noun == "sensor" else "Node quality", caption, figure
    )
