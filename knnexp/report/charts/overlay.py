"""The curves of a comparison, overlaid."""

from typing import NamedTuple

import numpy as np

from knnexp.report import palette, wording
from knnexp.report.charts.axes import Axis, axis_around, k_axis, score_axis
from knnexp.report.charts.curves import BASELINE, FOOT_ROOM
from knnexp.report.charts.marks import Area, Chart, Line, Plate, Style, ring
from knnexp.report.text import number, shortened, told_apart
from knnexp.results.compare.format import Board, Comparison, Standing
from knnexp.results.overfitting import KCurve
from knnexp.utils.arrays import Floats

MAX_LINES = len(palette.DISTINCT)
MAX_VERDICTS = 3
MAX_NAME_LENGTH = 40
MAX_LINES_WITH_BANDS = 3  # more bands than these hide each other


class _Series(NamedTuple):
    contender: Standing
    name: str
    curve: KCurve
    style: Style


def series_style(index: int) -> Style:
    """Choose the colour and the dashes of one of several lines."""
    return Style(palette.series_colour(index), 2, palette.series_dashes(index), "o")


def overlay(comparison: Comparison, board: Board) -> Plate:
    """Chart the validation and training curves of the leading contenders on one dataset."""
    all_series = _leading_series(comparison, board)
    like = board.contenders[0].expected
    x = k_axis(k for series in all_series for k in series.contender.ks)
    y = score_axis([series.curve for series in all_series], board.baseline)
    padded_y = y.with_room(FOOT_ROOM, 0.06)
    validation_chart = Chart("validation (unseen rows)", x, padded_y)
    training_chart = Chart("training (seen rows)", x, padded_y)

    note = (
        "The first chart has the fair figures, ± 1 standard error, on which the verdicts rest. In "
        "the others, each line is the curve of a contender's best setting, which a ring marks."
    )
    if board.baseline is not None and y.low <= board.baseline <= y.high:
        validation_chart.add_horizontal_line(board.baseline, BASELINE)
        note += f" The grey dashes are the baseline, {number(board.baseline, like)}."
    has_bands = len(all_series) <= MAX_LINES_WITH_BANDS
    if has_bands:
        note += " Bands are ± 1 standard error."
    if len(board.contenders) > MAX_LINES:
        note += f" The best {MAX_LINES} of {len(board.contenders):,} are drawn."

    for series in reversed(all_series):  # the leader on top
        _add_validation(validation_chart, series, has_bands, like)
        _add_line(training_chart, series, series.curve.train, like)
    charts = [_expected_chart(all_series, board, like), validation_chart]
    if any(np.isfinite(series.curve.train).any() for series in all_series):
        charts.append(training_chart)

    title = f"{shortened(board.dataset)}: {board.score_info.title} of each {comparison.by or 'run'}"
    legend = {_legend_label(series, like): series.style for series in all_series}
    pairs = wording.leading_pairs(comparison, board)[:MAX_VERDICTS]
    verdicts = [shortened(pair.verdict, 400) for pair in pairs]
    return Plate(title, charts, legend, verdicts, note)


def _leading_series(comparison: Comparison, board: Board) -> list[_Series]:
    """List a dataset's best contenders. Each keeps its style from one dataset to the next."""
    style_indices: dict[str, int] = {}
    for any_board in comparison.boards:
        for contender in any_board.contenders[:MAX_LINES]:
            style_indices.setdefault(contender.label, len(style_indices))
    leaders = board.contenders[:MAX_LINES]
    names = told_apart([contender.label for contender in leaders], MAX_NAME_LENGTH)
    return [
        _Series(one, name, _curve(one, board), series_style(style_indices[one.label]))
        for one, name in zip(leaders, names, strict=True)
    ]


def _expected_chart(all_series: list[_Series], board: Board, like: float | None) -> Chart:
    """Chart each contender's fair figure with its standard error, best first."""
    figures = np.array([series.contender.expected for series in all_series], np.float64)
    errors = np.nan_to_num(np.array([s.contender.expected_se for s in all_series], np.float64))
    places = range(1, len(all_series) + 1)
    x = Axis("place", 0.4, len(all_series) + 0.6, [(place, str(place)) for place in places])
    ends = np.nan_to_num(np.concatenate([figures - errors, figures + errors]), nan=like or 0.0)
    chart = Chart("expected", x, axis_around(wording.score_axis_title(board.score_info), ends))
    for place, series, expected, error in zip(places, all_series, figures, errors, strict=True):
        style = series.style._replace(dashes=(), size=0)
        chart.marks.append(Line([place, place], [expected - error, expected + error], style))
        chart.marks.append(Line([place], [expected], style._replace(size=8)))
        chart.readout[place] = [f"{series.name} {number(expected, like)}"]
    return chart


def _curve(contender: Standing, board: Board) -> KCurve:
    return KCurve(
        labels=contender.setting,
        score=board.score_info,
        k=np.array(contender.ks),
        train=np.array(contender.train_curve, np.float64),
        validation=np.array(contender.validation_curve, np.float64),
        se=np.array(contender.se_curve, np.float64),
        baseline=board.baseline,
    )


def _add_validation(chart: Chart, series: _Series, has_band: bool, like: float | None) -> None:
    curve = series.curve
    colour = series.style.colour
    if has_band:
        band = Area(curve.k, curve.validation - curve.se, curve.validation + curve.se, colour, 0.13)
        chart.marks.append(band)
    _add_line(chart, series, curve.validation, like)
    best_k = series.contender.setting.k
    chart.marks.append(Line([best_k], [curve.at(best_k)], ring(colour)))


def _add_line(chart: Chart, series: _Series, scores: Floats, like: float | None) -> None:
    """Add a line on top of the others, and its scores at the top of the tooltips."""
    marker_size = 6 if len(scores) == 1 else 0
    chart.marks.append(Line(series.curve.k, scores, series.style._replace(size=marker_size)))
    name = series.name
    for k, score in zip(series.contender.ks, scores, strict=True):
        tooltip = chart.readout.setdefault(k, [f"k = {k:,}"])
        tooltip.insert(1, f"{name} {number(score, like)}")


def _legend_label(series: _Series, like: float | None) -> str:
    return f"{series.name}: {number(series.contender.expected, like)}"
