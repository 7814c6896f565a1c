"""The score against a swept numeric option, with a line for each metric."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.messages import KnnexpError
from knnexp.model.setting import PARTS
from knnexp.plugins.labels import read_label
from knnexp.report import wording
from knnexp.report.charts.axes import MAX_LINEAR_RATIO, Axis, axis_around
from knnexp.report.charts.marks import Area, Chart, Line, Plate
from knnexp.report.charts.overlay import MAX_LINES, MAX_LINES_WITH_BANDS, series_style
from knnexp.report.text import number, shortened
from knnexp.results.result import DatasetResult, RunResult

MAX_CHARTS = 8
MAX_LOG_TICKS = 6
NOTE = "Each point is the best validation score with that value, over k and all the other choices."


class _SweptOption(NamedTuple):
    """A numeric option that took several values, such as `p` of the metric `minkowski`."""

    column: str  # of the results: "metric", "scaler", "dataset" and so on
    component: str
    name: str
    value_by_label: dict[str, float]


def option_plates(result: RunResult) -> list[Plate]:
    """Chart the swept options of each dataset's settings, and then those of the datasets."""
    plates = []
    for dataset in result.datasets:
        title = f"{wording.title_of(result, dataset)}: the swept options"
        plates.append(option_plate([dataset], title))
    if len(result.datasets) > 1:
        plates.append(option_plate(result.datasets, f"{result.name}: the swept options"))
    return [plate for plate in plates if plate]


def option_plate(datasets: list[DatasetResult], title: str) -> Plate | None:
    """Chart the swept options of one dataset's settings, or return None if there are none.

    Given several datasets, this charts the options of the datasets themselves.
    """
    first = datasets[0]
    comparable = [dataset.results() for dataset in datasets if dataset.score == first.score]
    results = pd.concat(comparable, ignore_index=True)
    columns = PARTS if len(datasets) == 1 else ["dataset"]
    style_indices: dict[str, int] = {}
    charts = []
    for column in columns:
        for option in _swept_options(results, column):
            charts.append(_chart(first, results, option, style_indices))
    if not charts:
        return None
    legend = {shortened(label): series_style(index) for label, index in style_indices.items()}
    return Plate(title, charts[:MAX_CHARTS], legend, note=NOTE)


def _swept_options(results: pd.DataFrame, column: str) -> list[_SweptOption]:
    numeric_options: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for label in results[column].unique().tolist():
        try:
            spec = read_label(label)
        except KnnexpError:  # a dataset's name is free text
            continue
        for name, option_value in spec.items():
            if type(option_value) in (int, float):  # `isinstance` would let a bool in
                numeric_options[spec["name"], name][label] = option_value
    return [
        _SweptOption(column, component, name, value_by_label)
        for (component, name), value_by_label in numeric_options.items()
        if len(set(value_by_label.values())) > 1
    ]


def _best_rows(results: pd.DataFrame, option: _SweptOption, sign: float) -> pd.DataFrame:
    """Keep the best setting of each `line` at each `x`, the option's value, for the best lines."""
    rows = results.assign(
        x=results[option.column].map(option.value_by_label),
        merit=sign * results["validation"],
        line=results["metric"],
    )
    has_option = rows["x"].notna()
    if option.column == "metric":
        # The metric's variants make one line, and the other metrics stay for comparison.
        rows["line"] = rows["metric"].mask(has_option, option.component)
    else:
        rows = rows[has_option]
    rows = rows.dropna(subset="merit").sort_values("merit", ascending=False)
    best_lines = rows["line"].unique()[:MAX_LINES]
    return rows[rows["line"].isin(best_lines)].drop_duplicates(["line", "x"])


def _option_axis(option: _SweptOption) -> Axis:
    values = sorted(set(option.value_by_label.values()))
    low = values[0]
    high = values[-1]
    if low > 0 and high > MAX_LINEAR_RATIO * low:
        step = math.ceil(len(values) / MAX_LOG_TICKS)
        ticks = [(tick, f"{tick:g}") for tick in values[::step]]
        return Axis(f"{option.name} (log scale)", low / 1.2, high * 1.2, ticks, log=True)
    return axis_around(option.name, [low, high])


def _in_rows(axis: Axis, train_size: float) -> Axis:
    """Label an axis of shares of the training rows by the numbers of rows."""
    ticks = [(share, f"{share * train_size:,.0f}") for share, _ in axis.ticks]
    title = "training rows (log scale)" if axis.log else "training rows"
    return replace(axis, title=title, ticks=ticks)


def _chart(
    dataset: DatasetResult,
    results: pd.DataFrame,
    option: _SweptOption,
    style_indices: dict[str, int],
) -> Chart:
    """Chart one option. New lines are added to `style_indices`, which a plate's charts share."""
    like = wording.precision_reference(dataset)
    rows = _best_rows(results, option, dataset.score.sign)
    margins = rows["se"].fillna(0)
    band_edges = np.concatenate([rows["validation"] - margins, rows["validation"] + margins])
    y = axis_around(wording.score_axis_title(dataset.score), band_edges)
    x_axis = _option_axis(option)
    if (option.component, option.name) == ("subsample", "fraction"):
        x_axis = _in_rows(x_axis, dataset.info.splits.train_size)
    chart = Chart(f"{option.component}: {option.name}", x_axis, y, aspect=0.7)
    has_bands = rows["line"].nunique() <= MAX_LINES_WITH_BANDS

    for line, line_rows in rows.sort_values("x").groupby("line"):
        label = str(line)
        style_index = style_indices.setdefault(label, len(style_indices))
        style = series_style(style_index)
        xs, validation, se = line_rows[["x", "validation", "se"]].to_numpy().T
        if np.isnan(xs).all():  # another metric, which has no such option
            chart.add_horizontal_line(validation[0], style._replace(width=1.2))
            continue
        if has_bands:
            chart.marks.append(Area(xs, validation - se, validation + se, style.colour, 0.13))
        chart.marks.append(Line(xs, validation, style._replace(size=5)))
        for x, score, k in zip(xs.tolist(), validation, line_rows["k"], strict=True):
            tooltip = chart.readout.setdefault(x, [f"{option.name} = {x:g}"])
            tooltip.append(f"{shortened(label, 30)} {number(score, like)} at k = {k}")
    return chart
