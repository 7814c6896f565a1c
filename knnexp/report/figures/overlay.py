"""The curves of a comparison, overlaid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from knnexp.analysis.compare_format import Board, Comparison, Contender
from knnexp.analysis.overfitting import KCurve
from knnexp.messages import counted
from knnexp.report import palette, wording
from knnexp.report.curve_axes import KScale, ScoreScale, k_scale, scale_of
from knnexp.report.figures import panel
from knnexp.report.figures.curves import MOST_DATASETS
from knnexp.report.figures.sheet import (
    LARGE,
    SMALL,
    Key,
    Sheet,
    house_style,
    indent_for,
    line_style,
    set_ticks,
)
from knnexp.report.text import number, shortened
from knnexp.scoring.scores import SCORES

MOST_LINES = len(palette.DISTINCT)
MOST_VERDICTS = 3
BANDS_UP_TO = 3  # lines; more bands than these hide each other
HEAD_ROOM = 0.06


@dataclass(frozen=True)
class Line:
    contender: Contender
    curve: KCurve
    colour: str
    dashes: tuple[float, ...]


@dataclass
class Overlay:
    """The leading contenders on one dataset."""

    comparison: Comparison
    board: Board

    @cached_property
    def lines(self) -> list[Line]:
        """A contender keeps its colour from one dataset to the next."""
        drawn = [c.label for board in self.comparison.boards for c in board.contenders[:MOST_LINES]]
        order = list(dict.fromkeys(drawn))
        return [
            Line(c, self._curve(c), palette.series_colour(index), palette.series_dashes(index))
            for c in self.board.contenders[:MOST_LINES]
            for index in [order.index(c.label)]
        ]

    @cached_property
    def ks(self) -> KScale:
        return k_scale(k for line in self.lines for k in line.contender.ks)

    @cached_property
    def scores(self) -> ScoreScale:
        return scale_of([line.curve for line in self.lines], self.board.baseline)

    @property
    def has_training(self) -> bool:
        return any(np.isfinite(line.curve.train).any() for line in self.lines)

    @property
    def has_bands(self) -> bool:
        return len(self.lines) <= BANDS_UP_TO

    @property
    def note(self) -> str:
        note = "Each line is the curve that its chosen setting lies on; a ring marks that setting."
        if self.has_bands:
            note += " Bands are ± 1 standard error."
        if self.scores.baseline is not None:
            note += f" The grey dashes are the baseline, {number(self.scores.baseline)}."
        if len(self.board.contenders) > MOST_LINES:
            note += f" The best {MOST_LINES} of {len(self.board.contenders):,} are drawn."
        return note

    def _curve(self, contender: Contender) -> KCurve:
        setting, board = contender.setting, self.board
        series = [contender.train_curve, contender.validation_curve, contender.se_curve]
        train, validation, se = np.array(series, dtype=np.float64)
        parts = (setting.scaler, setting.metric, setting.vote, board.score)
        return KCurve(*parts, np.array(contender.ks), train, validation, se, board.baseline)


def comparison_figure(comparison: Comparison) -> Figure:
    with house_style():
        sheet = Sheet(12.0)
        for index, board in enumerate(comparison.boards[:MOST_DATASETS]):
            sheet.y += 0.4 if index else 0
            _draw_overlay(sheet, Overlay(comparison, board))
        if (rest := len(comparison.boards) - MOST_DATASETS) > 0:
            sheet.paragraph(f"The page has {counted(rest, 'more dataset')}.", SMALL, palette.MUTED)
        return sheet.finish()


def _draw_overlay(sheet: Sheet, overlay: Overlay) -> None:
    board, comparison = overlay.board, overlay.comparison
    what = f"each {comparison.by}" if comparison.by else "each run"
    sheet.title(f"{shortened(board.dataset)}: {SCORES[board.score].title} of {what}")
    for pair in wording.leading_pairs(comparison, board)[:MOST_VERDICTS]:
        sheet.paragraph(shortened(pair.verdict, 400))
    sheet.y += 0.1
    sheet.legend([_key(line) for line in overlay.lines])
    sheet.y += 0.5
    count = 2 if overlay.has_training else 1
    places = sheet.row(count, count, 3.6, indent_for(overlay.scores.ticks), gap=0.28)
    for column, (axes, left, _) in enumerate(places):
        panel.draw_frame(axes, overlay.ks, overlay.scores, HEAD_ROOM)
        set_ticks(axes, overlay.ks.ticks, overlay.scores.ticks)
        title = "training (seen rows)" if column else "validation (unseen rows)"
        sheet.text(left, sheet.y - 0.1, title, LARGE, True, va="baseline")
        if column:
            axes.tick_params(labelleft=False)
            _draw_training(axes, overlay)
        else:
            axes.set_ylabel(overlay.scores.title, labelpad=7)
            _draw_validation(axes, overlay)
    sheet.y += 0.6
    sheet.paragraph(overlay.note, SMALL, palette.MUTED)


def _key(line: Line) -> Key:
    contender = line.contender
    result = f"{number(contender.validation)} at k = {contender.setting.k:,}"
    return Key(f"{shortened(contender.label)}: {result}", line_style(line.colour, 2, line.dashes))


def _draw_validation(axes: Axes, overlay: Overlay) -> None:
    for line in reversed(overlay.lines):  # the leader on top
        curve, contender = line.curve, line.contender
        if overlay.has_bands:
            low, high = curve.validation - curve.se, curve.validation + curve.se
            axes.fill_between(curve.k, low, high, color=line.colour, alpha=0.13, linewidth=0)
        axes.plot(curve.k, curve.validation, **line_style(line.colour, 2, line.dashes))
        if contender.validation is not None:
            ring = panel.ring_style(line.colour)
            axes.plot([contender.setting.k], [contender.validation], zorder=5, **ring)


def _draw_training(axes: Axes, overlay: Overlay) -> None:
    for line in reversed(overlay.lines):
        dot = "o" if len(line.curve.k) == 1 else ""
        style = line_style(line.colour, 2, line.dashes)
        axes.plot(line.curve.k, line.curve.train, marker=dot, **style)
