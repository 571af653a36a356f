"""The report of a comparison or a study."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from sparsemesh.arrays import Floats
from sparsemesh.report.content import FigureSection, ReportContent
from sparsemesh.report.style import (
    COLORS,
    create_figure,
    mask_unplottable,
    set_log_scale,
    truncate_label,
)
from sparsemesh.results.findings import Chart, Findings, Series, Table

_MARKERS = "osD^vP<X>"
_MAX_MARKERS = 30


def build_findings_content(findings: Findings) -> ReportContent:
    figures = [_plot_chart(chart) for chart in findings.charts]
    sections: list[FigureSection | Table] = [*findings.tables[:1], *figures, *findings.tables[1:]]
    return ReportContent(findings.title, findings.description, sections, findings.settings)


def _plot_chart(chart: Chart) -> FigureSection:
    figure = create_figure(4)
    axes = figure.add_subplot(xlabel=chart.x_label, ylabel=chart.y_label)
    x_values = [x for series in chart.series for x in series.x]
    categories = list(dict.fromkeys(x_values)) if any(isinstance(x, str) for x in x_values) else []
    if chart.log_x and not categories:
        set_log_scale(axes, "x")
    if chart.log_y:
        set_log_scale(axes, "y")
    # Offset the series horizontally within each category.
    offsets = np.linspace(-0.3, 0.3, len(chart.series) + 2)[1:-1]
    lines, dashes = [], cycle(["--", ":", "-."])
    for series, offset, color, marker in zip(chart.series, offsets, cycle(COLORS), cycle(_MARKERS)):
        if categories:
            x = np.array([categories.index(category) for category in series.x]) + offset
        else:
            x = mask_unplottable(series.x, chart.log_x)
        y = mask_unplottable(series.y, chart.log_y)
        if series.kind != "curve" and len(x):
            draw_line = axes.axvline if series.kind == "vertical" else axes.axhline
            lines.append(
                draw_line((x if series.kind == "vertical" else y)[0], color=color, ls=next(dashes))
            )
            continue
        (line,) = axes.plot(x, y, color=color, marker=marker)
        if categories:
            line.set(linestyle="none", markersize=7)
        elif len(x) > _MAX_MARKERS:
            # Staggered, so that a curve shows where another lies on it.
            line.set(markevery=(0.01 * len(lines) + 0.005, 0.09))
        lines.append(line)
        _draw_interval(axes, x, series, color, chart.log_y, as_band=not categories)
    axes.set(xlim=chart.x_limits or axes.get_xlim(), ylim=chart.y_limits or axes.get_ylim())
    if categories:
        _set_category_ticks(axes, [truncate_label(str(name)) for name in categories])
    if len(lines) > 1 or chart.y_limits:
        names = [truncate_label(series.name, 60) for series in chart.series]
        figure.legend(lines, names, loc="outside right upper")
    return FigureSection(chart.name, chart.title, "", figure)


def _draw_interval(
    axes: Axes, x: Floats, series: Series, color: str, log: bool, as_band: bool
) -> None:
    if series.low is None or series.high is None:
        return
    low, high = mask_unplottable(series.low, log), mask_unplottable(series.high, log)
    if as_band and len(x) > 1:
        axes.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
    else:
        axes.vlines(x, low, high, color)


def _set_category_ticks(axes: Axes, names: list[str]) -> None:
    is_crowded = max(map(len, names)) * len(names) > 80
    axes.set_xticks(range(len(names)), names, rotation=30 * is_crowded)
    axes.set_xlim(-0.5, len(names) - 0.5)
    for label in axes.get_xticklabels() if is_crowded else ():
        label.set(horizontalalignment="right", rotation_mode="anchor")
