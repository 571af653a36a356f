"""The regularization path and the selected λ."""

import numpy as np

from sparsemesh.report.content import FigureSection
from sparsemesh.report.style import (
    BLACK,
    COLORS,
    GRAY,
    create_figure,
    mask_unplottable,
    set_integer_ticks,
    set_log_scale,
)
from sparsemesh.results.result import Result

_CRITERIA = {"bic": "BIC", "cv": "cross-validation error"}


def plot_path(result: Result) -> FigureSection | None:
    path = result.details.get("path") or {}
    lam = mask_unplottable(path.get("lam", []), log=True)
    if not np.isfinite(lam).any():
        return None
    criteria = {
        label: mask_unplottable(path[key]) for key, label in _CRITERIA.items() if key in path
    }
    figure = create_figure(3.1)
    *criterion_axes, size_axes = panels = figure.subplots(1, len(criteria) + 1, squeeze=False)[0]
    for axes in panels:
        set_log_scale(axes, "x")
        axes.set_xlabel("λ")
        axes.invert_xaxis()
    for axes, (label, values), color in zip(criterion_axes, criteria.items(), COLORS, strict=False):
        axes.plot(lam, values, "o-", color=color)
        axes.set_ylabel(label)
    size_axes.plot(lam, mask_unplottable(path["degrees_of_freedom"]), "o-", color=GRAY)
    size_axes.set_ylabel("degrees of freedom")
    set_integer_ticks(size_axes.yaxis)
    caption = "The path runs from the empty model on the left to ever larger ones."
    if result.lam:
        caption += f" The dashed line is the choice, λ = {result.lam:.4g}."
        for axes in panels:
            axes.axvline(result.lam, color=BLACK, linestyle="--", linewidth=1)
    return FigureSection("path", "Choice of λ", caption, figure)
