"""The score against a swept numeric option, with a line for each metric."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from knnexp.messages import KnnexpError
from knnexp.model.setting import PARTS
from knnexp.plugins.labels import read_label
from knnexp.report import wording
from knnexp.report.charts.axes import LOG_BEYOND, Axis, axis_around
from knnexp.report.charts.marks import Area, Chart, Line, Plate
from knnexp.report.charts.overlay import BANDS_UP_TO, MOST_LINES, series_style
from knnexp.report.text import number, shortened
from knnexp.results.result import DatasetResult, RunResult

NOTE = "Each point is the best validation score with that value, over k and all the other choices."


def option_plate(datasets: list[DatasetResult], title: str) -> Plate | None:
    """Of one dataset's settings; or, given several, of the options of a swept dataset."""
    first = datasets[0]
    results = pd.concat(
        [own.results() for own in datasets if own.score == first.score], ignore_index=True
    )
    keys: dict[str, int] = {}
    charts = [
        _chart(first, results, part, name, option, values, keys)
        for part in (PARTS if len(datasets) == 1 else ["dataset"])
        for name, option, values in _swept(results[part].unique().tolist())
    ]
    styles = {shortened(label): series_style(index) for label, index in keys.items()}
    return Plate(title, charts[:8], styles, note=NOTE) if charts else None


def option_plates(result: RunResult) -> list[Plate]:
    groups = [[dataset] for dataset in result.datasets] + [result.datasets] * (
        len(result.datasets) > 1
    )
    names = [wording.title_of(result, own[0]) if len(own) == 1 else result.name for own in groups]
    plates = (
        option_plate(own, f"{name}: the swept options")
        for own, name in zip(groups, names, strict=True)
    )
    return [plate for plate in plates if plate]


def _swept(labels: list[str]) -> Iterator[tuple[str, str, dict[str, float]]]:
    """A component, one of its options, and that option's value in each of its labels."""
    found: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for label in labels:
        with suppress(KnnexpError):  # a dataset's name is free text
            spec = read_label(label)
            for option, value in spec.items():
                if type(value) in (int, float):
                    found[spec["name"], option][label] = value
    yield from ((*key, values) for key, values in found.items() if len(set(values.values())) > 1)


def _chart(
    dataset: DatasetResult,
    results: pd.DataFrame,
    part: str,
    name: str,
    option: str,
    values: dict[str, float],
    keys: dict[str, int],
) -> Chart:
    score, like = dataset.score, wording.precision(dataset)
    rows = results.assign(x=results[part].map(values), merit=score.sign * results["validation"])
    rows = rows.assign(
        line=rows["metric"].mask(rows["x"].notna(), name) if part == "metric" else rows["metric"]
    )
    rows = (
        rows[rows["x"].notna() | (part == "metric")]
        .dropna(subset="merit")
        .sort_values("merit", ascending=False)
    )
    rows = rows[rows["line"].isin(rows["line"].unique()[:MOST_LINES])].drop_duplicates(
        ["line", "x"]
    )
    low, high = min(values.values()), max(values.values())
    x = axis_around(option, [low, high])
    if low > 0 and high > LOG_BEYOND * low:
        ticks = [(value, f"{value:g}") for value in sorted(set(values.values()))]
        x = Axis(
            f"{option} (log scale)", low / 1.2, high * 1.2, ticks[:: -(-len(ticks) // 6)], log=True
        )
    bands = [rows["validation"] + side * rows["se"].fillna(0) for side in (-1, 1)]
    chart = Chart(
        f"{name}: {option}",
        x,
        axis_around(wording.score_axis_title(score), np.concatenate(bands)),
        aspect=0.7,
    )
    for label, own in rows.sort_values("x").groupby("line"):
        style = series_style(keys.setdefault(str(label), len(keys)))
        at, validation, se = own[["x", "validation", "se"]].to_numpy().T
        if np.isnan(at).all():  # another metric, which has no such option
            chart.level(validation[0], style._replace(width=1.2))
            continue
        if rows["line"].nunique() <= BANDS_UP_TO:
            chart.marks.append(Area(at, validation - se, validation + se, style.colour, 0.13))
        chart.marks.append(Line(at, validation, style._replace(size=5)))
        for value, best, k in zip(at.tolist(), validation, own["k"], strict=True):
            said = f"{shortened(str(label), 30)} {number(best, like)} at k = {k}"
            chart.readout.setdefault(value, [f"{option} = {value:g}"]).append(said)
    return chart
