"""The recovered signal, beside the truth when that is known."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config.model import ModelOptions
from sparsemesh.report.content import FigureSection
from sparsemesh.report.style import (
    BLACK,
    BLUE,
    GRAY,
    MAX_VECTOR_MARKERS,
    RED,
    create_figure,
    mask_unplottable,
    set_integer_ticks,
    truncate_label,
)
from sparsemesh.results.findings import Table
from sparsemesh.results.ranking import compute_effects, rank_coefficients
from sparsemesh.results.result import Result

_MAX_STEMS, _MAX_BARS, _MAX_TABLE_ROWS = 2_000, 25, 200
_EFFECT_LABEL = "effect per standard deviation"


def plot_signal(result: Result) -> FigureSection:
    estimate = mask_unplottable(result.consensus)
    nonzero_count = int(np.count_nonzero(np.nan_to_num(estimate)))
    caption = f"{nonzero_count:,} of {len(estimate):,} coefficients are not zero."
    basis = result.settings.get("basis", "identity")
    if result.settings.get("signal_shape"):
        max_count, figure = len(estimate), create_figure(4.2)
        _draw_images(figure, result)
        caption = f"The image is sparse in the {basis} basis."
    elif basis != "identity":
        max_count, figure = len(estimate), create_figure(3.3)
        _draw_curves(figure.add_subplot(), result)
        caption = f"The signal is sparse in the {basis} basis, and is drawn feature by feature."
    elif result.truth is None and result.schema["features"] and nonzero_count:
        max_count, figure = _MAX_BARS, create_figure(0.9 + 0.27 * min(nonzero_count, _MAX_BARS))
        _draw_bars(figure.add_subplot(), result)
        if result.feature_scales is None:
            caption += " They are in the data's own units."
        else:
            caption += " Each is multiplied by its feature's standard deviation."
    else:
        max_count, figure = _MAX_STEMS, create_figure(3.3)
        draw_signal(figure.add_subplot(), result)
    if nonzero_count > max_count:
        caption += f" The largest {max_count:,} are drawn."
    if overflowed := np.isnan(estimate).sum():
        caption += f" {overflowed:,} have overflowed and cannot be drawn."
    if result.truth is not None and not result.settings.get("threshold_column"):
        caption += " Signs carry no scale, so the truth is drawn at the estimate's length."
    return FigureSection("signal", "Recovered signal", caption, figure)


def draw_signal(axes: Axes, result: Result) -> None:
    estimate, truth = mask_unplottable(result.consensus), result.truth
    first_index = result.schema["first_index"]
    selected = _select_largest(estimate, result.feature_scales, _MAX_STEMS)
    rasterized = len(selected) > MAX_VECTOR_MARKERS
    groups = [("estimate", BLUE, selected)]
    if truth is not None:
        true_support = _select_largest(truth, result.feature_scales, _MAX_STEMS)
        heights = _rescale_truth(result, estimate)[true_support]
        (truth_markers,) = axes.plot(
            true_support + first_index, heights, "o", label="truth", rasterized=rasterized
        )
        truth_markers.set(color=BLACK, fillstyle="none", markersize=9, markeredgewidth=0.9)
        is_true = truth[selected] != 0
        groups = [("found", BLUE, selected[is_true]), ("false", RED, selected[~is_true])]
    for label, color, indices in groups:
        if len(indices):
            x, y = indices + first_index, estimate[indices]
            axes.vlines(x, 0, y, color, linewidth=1.3, rasterized=rasterized)
            axes.plot(x, y, "o", color=color, label=label, rasterized=rasterized)
    _format_feature_axes(axes, result)


def build_coefficient_table(result: Result) -> Table:
    estimate, names = result.consensus, result.features
    columns = {"coefficient": estimate}
    listed = rank_coefficients(estimate, result.feature_scales)
    if result.feature_scales is not None:
        columns[_EFFECT_LABEL] = compute_effects(estimate, result.feature_scales)
    columns |= {name.replace("_", " "): x for name, x in (result.intervals or {}).items()}
    if result.truth is not None:
        columns["truth, rescaled"] = _rescale_truth(result, mask_unplottable(estimate))
        listed = np.concatenate([listed, np.flatnonzero((estimate == 0) & (result.truth != 0))])
    selected = listed[:_MAX_TABLE_ROWS]
    rows = [
        [names[index], *(float(column[index]) for column in columns.values())] for index in selected
    ]
    if result.settings["intercept"]:
        rows.append(["(intercept)", result.consensus_intercept, *[None] * (len(columns) - 1)])
    title = "Coefficients"
    if len(listed) > len(selected):
        title += f": the largest {len(selected)} of {len(listed):,}"
    return Table("coefficients", title, ["feature", *columns], rows)


def _draw_images(figure: Figure, result: Result) -> None:
    images = {"estimate": mask_unplottable(result.consensus)}
    if result.truth is not None:
        images["truth"] = _rescale_truth(result, images["estimate"])
    shape = ModelOptions(signal_shape=result.settings["signal_shape"]).parsed_signal_shape or ()
    values = np.nan_to_num(list(images.values()))
    panels = figure.subplots(1, len(images), squeeze=False)[0]
    for axes, (title, image) in zip(panels, images.items(), strict=True):
        drawn = axes.imshow(np.reshape(image, shape), "gray", vmin=values.min(), vmax=values.max())
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(drawn, ax=panels, label="coefficient")


def _draw_curves(axes: Axes, result: Result) -> None:
    estimate = mask_unplottable(result.consensus)
    x = np.arange(len(estimate)) + result.schema["first_index"]
    rasterized = len(estimate) > _MAX_STEMS
    if result.truth is not None:
        truth = _rescale_truth(result, estimate)
        axes.plot(
            x, truth, color=GRAY, linewidth=2.5, alpha=0.5, label="truth", rasterized=rasterized
        )
    axes.plot(x, estimate, color=BLUE, linewidth=1.2, label="estimate", rasterized=rasterized)
    _format_feature_axes(axes, result)


def _format_feature_axes(axes: Axes, result: Result) -> None:
    first_index, feature_count = result.schema["first_index"], result.coef.shape[1]
    margin = 0.5 + feature_count / 100
    axes.axhline(0, color=GRAY, linewidth=0.8)
    axes.set(xlim=(first_index - margin, first_index + feature_count - 1 + margin))
    axes.set(xlabel="feature", ylabel="coefficient")
    axes.margins(y=0.1)
    set_integer_ticks(axes.xaxis)
    if result.truth is not None:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0.2)


def _draw_bars(axes: Axes, result: Result) -> None:
    estimate, names = mask_unplottable(result.consensus), result.features
    selected = _select_largest(estimate, result.feature_scales, _MAX_BARS)[::-1]
    effects = compute_effects(estimate, result.feature_scales)[selected]
    bars = axes.barh(
        range(len(selected)),
        effects,
        0.65,
        color=[BLUE if effect > 0 else RED for effect in effects],
        tick_label=[truncate_label(names[index]) for index in selected],
    )
    axes.bar_label(bars, fmt="{:+.3g}", padding=4, size=8.5)
    axes.axvline(0, color=GRAY, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(0.12, 0.03)
    axes.set_xlabel("coefficient" if result.feature_scales is None else _EFFECT_LABEL)


def _select_largest(coef: Floats, feature_scales: Floats | None, max_count: int) -> Ints:
    """The indices of the `max_count` largest effects, leaving out NaN."""
    return rank_coefficients(np.nan_to_num(coef), feature_scales)[:max_count]


def _rescale_truth(result: Result, estimate: Floats) -> Floats:
    """Scale the truth to the norm of `estimate`, unless thresholds give the amplitude."""
    truth = result.truth
    assert truth is not None
    if result.settings.get("threshold_column"):
        return truth
    norm = np.linalg.norm(np.nan_to_num(estimate)) or 1
    return truth * norm / (np.linalg.norm(truth) or 1)
