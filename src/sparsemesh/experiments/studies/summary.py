"""A study's repetitions as tables and charts."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from sparsemesh.experiments.aggregation import SeedStatistics, build_table, compute_statistics
from sparsemesh.experiments.studies.definition import Study
from sparsemesh.experiments.studies.scores import Axis, Record
from sparsemesh.experiments.studies.study_types import STUDY_TYPES
from sparsemesh.results.findings import Chart, Findings, Series, Table

# Swept values whose maximum is at least this multiple of their minimum get a logarithmic axis.
_MIN_LOG_AXIS_RATIO = 30


class RowKey(NamedTuple):
    case_label: Any
    arm: str
    x: float | None


class Point(NamedTuple):
    series_name: str
    x: Any
    statistics: SeedStatistics


ScoreStatistics = dict[RowKey, dict[str, SeedStatistics]]


def summarize_study(study: Study, records_by_case: dict[Any, list[list[Record]]]) -> Findings:
    """`records_by_case` maps each case's label to the records of each of its repetitions."""
    scores_by_row = defaultdict(list)
    for label, repetitions in records_by_case.items():
        for arm, x, scores in chain.from_iterable(repetitions):
            scores_by_row[RowKey(label, arm, x)].append(scores)
    statistics = {
        key: {
            name: compute_statistics(scores[name] for scores in scores_by_seed)
            for name in study.scores
        }
        for key, scores_by_seed in scores_by_row.items()
    }
    settings: dict[str, Any] = {
        "kind": study.type_name,
        "repetitions": len(study.seeds),
        "seed": study.seeds[0],
    }
    settings |= {f"arm {name}": options for name, options in study.experiment.arms.items()}
    for case in study.experiment.cases:
        settings[_format_case_name(study, case.label) or "options"] = case.options
    sentences = [study.description, "Bands and bars span two standard errors either way."]
    sentences += [f"Warning: {warning}." for warning in study.warnings]
    tables, charts = [_build_score_table(study, statistics)], list(_iter_charts(study, statistics))
    return Findings(study.title, " ".join(sentences).strip(), tables, charts, settings)


def _build_score_table(study: Study, statistics: ScoreStatistics) -> Table:
    x_axis = STUDY_TYPES[study.type_name].x_axis
    columns = [study.experiment.swept_option, "arm", x_axis.label if x_axis else None]
    columns += [heading for name in study.scores for heading in (name, f"{name} se")]
    rows = [
        [*key, *chain.from_iterable((score.mean, score.standard_error) for score in row.values())]
        for key, row in statistics.items()
    ]
    title = f"{study.title}: mean and standard error (repetitions: {len(study.seeds):,})"
    return build_table("summary", title, columns, rows)


def _iter_charts(study: Study, statistics: ScoreStatistics) -> Iterator[Chart]:
    """A chart for each score; if a repetition yields a curve, for each score and case."""
    study_type, swept_option = STUDY_TYPES[study.type_name], study.experiment.swept_option
    labels = [case.label for case in study.experiment.cases]
    for score in study.scores:
        y_axis = study_type.score_axes[score]
        if study_type.x_axis is None:
            is_numeric = type(labels[0]) in (int, float)
            log_scale = is_numeric and 0 < _MIN_LOG_AXIS_RATIO * labels[0] <= labels[-1]
            points = [
                Point(key.arm, key.case_label, row[score])
                if swept_option
                else Point("mean", key.arm, row[score])
                for key, row in statistics.items()
            ]
            x_axis = Axis(swept_option or "arm", log_scale)
            yield _build_chart(score, study.title, x_axis, y_axis, points)
            continue
        for case_number, label in enumerate(labels, start=1):
            points = [
                Point(key.arm, key.x, row[score])
                for key, row in statistics.items()
                if key.case_label == label
            ]
            name = f"{score}-{case_number}" if swept_option else score
            title = _format_case_name(study, label) or study.title
            yield _build_chart(name, title, study_type.x_axis, y_axis, points)


def _build_chart(name: str, title: str, x_axis: Axis, y_axis: Axis, points: list[Point]) -> Chart:
    series = []
    for series_name in dict.fromkeys(point.series_name for point in points):
        series_points = [point for point in points if point.series_name == series_name]
        y, low, high = (
            [_add_standard_errors(point.statistics, multiple) for point in series_points]
            for multiple in (0, -2, 2)
        )
        series.append(Series(series_name, [point.x for point in series_points], y, low, high))
    title = f"{title}: {y_axis.label}"
    return Chart(
        name, title, x_axis.label, y_axis.label, series, x_axis.log_scale, y_axis.log_scale
    )


def _add_standard_errors(statistics: SeedStatistics, multiple: int) -> float | None:
    if statistics.mean is None:
        return None
    return statistics.mean + multiple * (statistics.standard_error or 0)


def _format_case_name(study: Study, label: Any) -> str | None:
    swept_option = study.experiment.swept_option
    return swept_option and f"{swept_option} = {label}"
