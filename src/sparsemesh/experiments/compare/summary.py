"""A comparison's trials as tables and charts."""

from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from sparsemesh.experiments.aggregation import build_table, compute_statistics
from sparsemesh.experiments.compare.charts import build_curve_chart
from sparsemesh.experiments.compare.convergence import ConvergenceSample
from sparsemesh.experiments.compare.trials import Trial
from sparsemesh.results.findings import Chart, Findings, Series, Table
from sparsemesh.results.tables import write_csv

# By field of ConvergenceSample.
_COST_HEADINGS = {
    "rounds": "rounds",
    "messages": "messages",
    "bytes": "bytes",
    "network_seconds": "network s",
}
_MAX_PLOTTED_CASES = 12


class ComparisonSummary:
    """`trials` maps each case's label to its trials, in seed order. `accuracies` descend."""

    def __init__(
        self,
        trials: dict[tuple, list[Trial]],
        swept_options: Sequence[str],
        accuracies: Sequence[float],
    ) -> None:
        self._trials, self._swept_options, self._accuracies = trials, swept_options, accuracies
        self._first_label = next(iter(trials))
        self._arms = list(trials[self._first_label][0].histories)
        has_network_time = any(
            sample.network_seconds
            for case_trials in trials.values()
            for trial in case_trials
            for history in trial.histories.values()
            for sample in history.samples
        )
        self._costs = [
            cost for cost in _COST_HEADINGS if has_network_time or cost != "network_seconds"
        ]

    def build_findings(self, settings: dict[str, Any]) -> Findings:
        description = (
            "The cost until every node stays within each relative distance of the pooled solution, "
            "set-up included and stopping checks excluded: mean and standard deviation over "
            f"{len(self._trials[self._first_label])} seeds. A cost is given only if every seed "
            "reached the accuracy."
        )
        tables = [self._build_cost_table(), self._build_graph_table(), self._build_seed_table()]
        tables[2:2] = [table for table in [self._build_tuning_table()] if table.rows]
        charts = self._build_curve_charts()
        charts += [self._build_sweep_chart(cost) for cost in self._costs if self._swept_options]
        return Findings("Communication costs", description, tables, charts, settings)

    def write_curves(self, path: Path) -> None:
        rows = (
            [*label, arm, trial.seed, *sample]
            for label, trials in self._trials.items()
            for arm, trial in product(self._arms, trials)
            for sample in trial.histories[arm].samples
        )
        fields = ConvergenceSample._fields[1:]
        write_csv(path, [*self._swept_options, "method", "seed", "round", *fields], rows)

    def _build_cost_table(self) -> Table:
        columns = [*self._swept_options, "accuracy", "method", "reached"]
        for cost in self._costs:
            columns += [_COST_HEADINGS[cost], f"{_COST_HEADINGS[cost]} sd"]
        rows = []
        for label, accuracy, arm in product(self._trials, self._accuracies, self._arms):
            samples = self._find_samples(label, arm, accuracy)
            reached_count = sum(sample is not None for sample in samples)
            row = [*label, accuracy, arm, f"{reached_count} of {len(samples)}"]
            for cost in self._costs:
                statistics = compute_statistics(_get_cost(sample, cost) for sample in samples)
                row += [statistics.mean, statistics.standard_deviation]
            rows.append(row)
        return build_table("costs", "Cost to reach each accuracy", columns, rows)

    def _build_graph_table(self) -> Table:
        rows = []
        for (label, trials), arm in product(self._trials.items(), self._arms):
            values_by_seed = [
                (
                    trial.diameter,
                    trial.spectral_gap,
                    trial.lam,
                    trial.histories[arm].observed_factor,
                    trial.contraction_bounds.get(arm),
                )
                for trial in trials
            ]
            *means, bound = (
                compute_statistics(values).mean for values in zip(*values_by_seed, strict=True)
            )
            rows.append([*label, arm, *means, None if bound is None else f"{bound:.6f}"])
        columns = ["method", "diameter", "spectral gap", "lam", "observed factor", "Proposition 1"]
        title = "Graphs, and the factor by which the squared distance shrinks each round"
        return build_table("convergence", title, [*self._swept_options, *columns], rows)

    def _build_seed_table(self) -> Table:
        rows = [
            [*label, repetition, accuracy, arm, *(_get_cost(sample, cost) for cost in self._costs)]
            for label, accuracy, arm in product(self._trials, self._accuracies, self._arms)
            for repetition, sample in enumerate(self._find_samples(label, arm, accuracy), start=1)
        ]
        columns = [*self._swept_options, "repetition", "accuracy", "method"]
        columns += [_COST_HEADINGS[cost] for cost in self._costs]
        return build_table("seeds", "Each seed", columns, rows)

    def _build_tuning_table(self) -> Table:
        rows = [
            [*label, arm, trial.seed, *next(iter(tuned[arm].items()), ("as given", None))]
            for label, trials in self._trials.items()
            for arm, trial in product(self._arms, trials)
            if (tuned := trial.tuned_options)
        ]
        columns = [*self._swept_options, "method", "seed", "option", "value"]
        return build_table("tuning", "The best settings", columns, rows)

    def _build_curve_charts(self) -> list[Chart]:
        """All curves for the first case, and the distance by rounds for the others."""
        charts = []
        for number, (label, trials) in enumerate(islice(self._trials.items(), _MAX_PLOTTED_CASES)):
            histories = {arm: [trial.histories[arm] for trial in trials] for arm in self._arms}
            has_truth = any(x.error for each in histories.values() for x in each[0].samples)
            pairs = [("distance", cost) for cost in self._costs if cost != "messages"]
            pairs += [(metric, "rounds") for metric in ("objective_gap", "disagreement")]
            pairs += [("error", "rounds")] * has_truth
            for metric, cost in pairs[: 1 if number else None]:
                charts.append(
                    chart := build_curve_chart(histories, metric, cost, self._accuracies[-1])
                )
                chart.name += f"-{number + 1}" if number else ""
                chart.title += self._format_label(label)
        return charts

    def _build_sweep_chart(self, cost: str) -> Chart:
        """The first sweep is the x axis. The others multiply the series."""
        accuracy, series = self._accuracies[-1], []
        for rest, arm in product(dict.fromkeys(label[1:] for label in self._trials), self._arms):
            labels = [label for label in self._trials if label[1:] == rest]
            points = [
                compute_statistics(
                    _get_cost(sample, cost) for sample in self._find_samples(label, arm, accuracy)
                )
                for label in labels
            ]
            name, means = arm + self._format_label(rest), [point.mean for point in points]
            low, high = [point.minimum for point in points], [point.maximum for point in points]
            series.append(Series(name, [label[0] for label in labels], means, low, high))
        title = f"Cost to reach {accuracy:g}, with the range over seeds"
        x_label, y_label = self._swept_options[0], _COST_HEADINGS[cost]
        return Chart(f"{cost}-by-sweep", title, x_label, y_label, series, log_y=True)

    def _format_label(self, values: tuple) -> str:
        """`values` are those of the last sweeps."""
        options = self._swept_options[len(self._swept_options) - len(values) :]
        return "".join(f", {name} = {value}" for name, value in zip(options, values, strict=True))

    def _find_samples(
        self, label: Any, arm: str, accuracy: float
    ) -> list[ConvergenceSample | None]:
        """For each seed, the sample from which `accuracy` holds, or None if there is none."""
        return [trial.histories[arm].find_settled_sample(accuracy) for trial in self._trials[label]]


def _get_cost(sample: ConvergenceSample | None, cost: str) -> float | None:
    return None if sample is None else getattr(sample, cost)
