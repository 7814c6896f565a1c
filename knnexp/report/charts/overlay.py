"""The curves of a comparison, overlaid."""

import numpy as np

from knnexp.report import palette, wording
from knnexp.report.charts.axes import k_axis, score_axis
from knnexp.report.charts.curves import BASELINE, FOOT_ROOM
from knnexp.report.charts.marks import Area, Chart, Line, Plate, Style, ring
from knnexp.report.text import number, shortened
from knnexp.results.compare.compare_format import Board, Comparison, Contender
from knnexp.results.overfitting import KCurve

MOST_LINES = len(palette.DISTINCT)
MOST_VERDICTS = 3
BANDS_UP_TO = 3  # lines; more bands than these hide each other


def series_style(index: int) -> Style:
    return Style(palette.series_colour(index), 2, palette.series_dashes(index), "o")


def overlay(comparison: Comparison, board: Board) -> Plate:
    """The leading contenders on one dataset. Each keeps its colour from one dataset to the next."""
    order = list(
        dict.fromkeys(c.label for own in comparison.boards for c in own.contenders[:MOST_LINES])
    )
    shown, like = board.contenders[:MOST_LINES], board.contenders[0].validation
    lines = [(c, _curve(c, board), series_style(order.index(c.label))) for c in shown]
    x = k_axis(k for contender in shown for k in contender.ks)
    y = score_axis([curve for _, curve, _ in lines], board.baseline)
    validation, training = (
        Chart(title, x, y.with_room(FOOT_ROOM, 0.06))
        for title in ("validation (unseen rows)", "training (seen rows)")
    )
    note = "Each line is the curve that its best single setting lies on; a ring marks that setting."
    if board.baseline is not None and y.low <= board.baseline <= y.high:
        validation.level(board.baseline, BASELINE)
        note += f" The grey dashes are the baseline, {number(board.baseline, like)}."
    for contender, curve, style in reversed(lines):  # the leader on top
        k, name = contender.setting.k, shortened(contender.label, 30)
        if len(lines) <= BANDS_UP_TO:
            band = curve.validation - curve.se, curve.validation + curve.se
            validation.marks.append(Area(curve.k, *band, style.colour, 0.13))
        for chart, values in ((validation, curve.validation), (training, curve.train)):
            chart.marks.append(Line(curve.k, values, style._replace(size=6 * (len(values) == 1))))
            for own, value in zip(contender.ks, values, strict=True):
                chart.readout.setdefault(own, [f"k = {own:,}"]).insert(
                    1, f"{name} {number(value, like)}"
                )
        validation.marks.append(Line([k], [curve.at(k)], ring(style.colour)))
    note += " Bands are ± 1 standard error." * (len(lines) <= BANDS_UP_TO)
    if len(board.contenders) > MOST_LINES:
        note += f" The best {MOST_LINES} of {len(board.contenders):,} are drawn."
    is_trained = any(np.isfinite(curve.train).any() for _, curve, _ in lines)
    return Plate(
        f"{shortened(board.dataset)}: {board.score_info.title} of each {comparison.by or 'run'}",
        [validation, training][: 1 + is_trained],
        {
            f"{shortened(c.label)}: {number(curve.at(c.setting.k), like)} at k = {c.setting.k:,}": s
            for c, curve, s in lines
        },
        [
            shortened(pair.verdict, 400)
            for pair in wording.leading_pairs(comparison, board)[:MOST_VERDICTS]
        ],
        note,
    )


def _curve(contender: Contender, board: Board) -> KCurve:
    series = np.array(
        [contender.train_curve, contender.validation_curve, contender.se_curve], np.float64
    )
    return KCurve(
        contender.setting,
        board.score_info,
        np.array(contender.ks),
        series[0],
        series[1],
        series[2],
        board.baseline,
    )
