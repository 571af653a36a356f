"""Residual and error, against rounds and against bytes."""

from itertools import cycle, groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from sparsemesh.arrays import Floats
from sparsemesh.report.content import FigureSection
from sparsemesh.report.style import (
    BLACK,
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    PINK,
    RED,
    SKY,
    create_figure,
    mask_unplottable,
    set_integer_ticks,
    set_log_scale,
)
from sparsemesh.results.metrics import compute_direction_error
from sparsemesh.results.result import Result
from sparsemesh.results.summary import format_bytes

_PHASE_COLORS = {"setup": GRAY, "solve": BLUE, "stop": ORANGE, "repair": RED}
_PHASE_ALPHA = 0.13
_MAX_MARKERS = 60


def plot_progress(result: Result) -> FigureSection | None:
    if not result.rounds:
        return None
    # The last history sample precedes the end of the run, so append the totals.
    rounds = np.array([*result.history["round"], result.rounds])
    count_bytes = np.array([*result.history["bytes"], result.bytes])
    curves = {"residual": mask_unplottable([*result.history["residual"], None], log=True)}
    curves |= _compute_error_curve(result, rounds)
    curves = {name: values for name, values in curves.items() if np.isfinite(values).any()}
    if not curves:
        return None
    figure = create_figure(0.9 + 2.2 * len(curves))
    grid = figure.subplots(len(curves), 2, sharex="col", sharey="row", squeeze=False)
    other_colors = cycle((GREEN, PINK, SKY))
    phases = dict.fromkeys(result.history["phase"])
    phase_colors = {phase: _PHASE_COLORS.get(phase) or next(other_colors) for phase in phases}
    for row, (name, values) in zip(grid, curves.items(), strict=True):
        if name == "residual":
            set_log_scale(row[0], "y")
        else:
            row[0].set_ylim(0, 1.05 * np.nanmax(values) or 1)
        row[0].set_ylabel(name)
        for axes, cost in zip(row, (rounds, count_bytes), strict=True):
            _draw_phase_spans(axes, cost, result.history["phase"], phase_colors)
            is_sparse = np.isfinite(values).sum() <= _MAX_MARKERS
            axes.plot(
                cost, values, color=BLACK, linewidth=1.4, marker="o", ms=3 if is_sparse else 1.2
            )
            axes.set_xlim(0, max(cost[-1], 1))
    rounds_axes, bytes_axes = grid[-1]
    rounds_axes.set_xlabel("rounds")
    bytes_axes.set_xlabel("bytes sent by all nodes")
    set_integer_ticks(rounds_axes.xaxis)
    bytes_axes.locator_params("x", nbins=5, integer=True, steps=[1, 2, 5, 10])
    bytes_axes.xaxis.set_major_formatter(lambda count, _: format_bytes(count))
    patches = [
        Patch(color=color, alpha=2 * _PHASE_ALPHA, label=name)
        for name, color in phase_colors.items()
    ]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(patches))
    caption = "The residual is the largest relative change of any node's iterate in a round."
    if "error" in curves:
        caption += " The error is the distance between the estimated and true directions."
    return FigureSection("progress", "Convergence", f"{caption} Shading marks the phases.", figure)


def _compute_error_curve(result: Result, rounds: Floats) -> dict[str, Floats]:
    if result.trace is None or result.truth is None:
        return {}
    errors = [
        compute_direction_error(result.trace[round_number - 1], result.truth)
        if round_number
        else None
        for round_number in rounds
    ]
    return {"error": mask_unplottable(errors)}


def _draw_phase_spans(
    axes: Axes, cost: Floats, phases: list[str], phase_colors: dict[str, str]
) -> None:
    start = 0
    for phase, samples in groupby(phases):
        end = start + len(list(samples))
        axes.axvspan(
            cost[start], cost[end], color=phase_colors[phase], alpha=_PHASE_ALPHA, linewidth=0
        )
        start = end
