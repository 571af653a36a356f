"""A comparison's curves: the median over seeds with their range, and baselines as lines."""

from collections.abc import Mapping, Sequence

import numpy as np

from sparsemesh.experiments.compare.convergence import ConvergenceHistory
from sparsemesh.results.findings import Chart, Series

# By field of ConvergenceSample.
_COST_LABELS = {"rounds": "rounds", "bytes": "bytes", "network_seconds": "network time, s"}
_METRIC_TITLES = {
    "distance": "Distance from the pooled solution",
    "objective_gap": "Objective gap at the nodes' mean",
    "disagreement": "Disagreement between nodes",
    "error": "Error to the true signal",
}
_MAX_POINTS_PER_CURVE = 300
_DECADES = 100  # values are clipped to this many, above and below 1


def build_curve_chart(
    histories_by_arm: Mapping[str, Sequence[ConvergenceHistory]],
    metric: str,
    cost: str,
    accuracy: float,
) -> Chart:
    """The axes fit the arms that converge. The others are drawn as far as the axes go."""
    series = {arm: _build_series(arm, x, metric, cost) for arm, x in histories_by_arm.items()}
    is_reached = {
        arm: all(history.find_settled_sample(accuracy) for history in histories)
        for arm, histories in histories_by_arm.items()
    }
    for arm, histories in histories_by_arm.items():
        if not histories[0].is_iterative:
            series[arm].x, series[arm].y = series[arm].x[-1:], series[arm].y[-1:]
            series[arm].low = series[arm].high = None
            is_cost = is_reached[arm] and metric != "error"
            series[arm].kind = "vertical" if is_cost else "horizontal"
    curves = {arm: each for arm, each in series.items() if each.x and each.kind == "curve"}
    finite = [x for arm, x in curves.items() if not any(y.failure for y in histories_by_arm[arm])]
    converging = [each for arm, each in curves.items() if is_reached[arm]] or finite
    chart = Chart(
        f"{metric.replace('_', '-')}-by-{cost}",
        f"{_METRIC_TITLES[metric]}: median and range over seeds",
        _COST_LABELS[cost],
        metric.replace("_", " "),
        list(series.values()),
        log_x=cost == "bytes",
        log_y=True,
    )
    if converging:
        vertical = [each for each in series.values() if each.kind == "vertical" and each.x]
        levels = [each for each in series.values() if each.kind == "horizontal" and each.x]
        start = min(each.x[0] for each in (*curves.values(), *vertical))
        end = max(each.x[-1] for each in (*converging, *vertical))
        chart.x_limits = [start / 1.5, end * 1.5] if chart.log_x else [0, end * 1.05]
        values = [y for each in (*converging, *levels) for y in each.y if y and y > 1e-15]
        if values:
            top = max(values + [each.y[0] or 0 for each in finite])
            chart.y_limits = [accuracy / 2 if metric == "distance" else min(values) / 2, top * 3]
    return chart


def _build_series(
    arm: str, histories: Sequence[ConvergenceHistory], metric: str, cost: str
) -> Series:
    """A seed that has ended keeps its last value, and the curve ends with the median seed."""
    failure_count = sum(bool(history.failure) for history in histories)
    name = f"{arm} (diverged on {failure_count} of {len(histories)})" if failure_count else arm
    curves = [
        np.array([(getattr(x, cost), getattr(x, metric)) for x in history.samples], dtype=float)
        for history in histories
    ]
    curves = [
        curve[curve[:, 0] > 0] if curve[-1, 0] > 0 else curve for curve in curves if curve.size
    ]
    if not curves:
        return Series(name, [], [])
    end = np.median([curve[-1, 0] for curve in curves])
    grid = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    grid = np.append(grid[grid < end], end)
    # Denser at the start, which is all that is shown of a method that never converges.
    grid = grid[
        np.unique(np.geomspace(1, len(grid), _MAX_POINTS_PER_CURVE).round().astype(int)) - 1
    ]
    exponents = []
    for curve, history in zip(curves, histories, strict=False):
        values = np.log10(
            np.nan_to_num(curve[:, 1], nan=np.inf).clip(10**-_DECADES, 10.0**_DECADES)
        )
        exponents.append(
            np.interp(grid, curve[:, 0], values) if history.is_iterative else values[-1] + 0 * grid
        )
    low, median, high = (10 ** np.quantile(exponents, (0, 0.5, 1), axis=0)).tolist()
    return Series(name, grid.tolist(), median, low, high)
