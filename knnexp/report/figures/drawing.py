"""Plates laid out as one matplotlib figure, within fixed margins. Lengths are in inches.

pyplot is never imported, and the user's rcParams are neither read nor changed.
"""

import io
import math
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from knnexp.report import palette
from knnexp.report.charts.marks import Plate, Style
from knnexp.report.figures import fonts
from knnexp.report.figures.fonts import BODY_FONT, CHARACTER_WIDTH, SMALL_FONT, TITLE_FONT
from knnexp.report.figures.panels import draw_chart, line_properties
from knnexp.report.text import shortened, text_width

MARGIN = 0.35
GUTTER = 0.28
CHART_HEIGHT = 3.3
LEGEND_ROW_HEIGHT = 0.19
DPI = 130
WIDTH_BY_COLUMNS = {1: 9.0, 2: 11.0, 3: 12.0, 4: 14.5}
MAX_COLUMNS = max(WIDTH_BY_COLUMNS)
STYLE: dict[Any, Any] = {
    "font.sans-serif": [fonts.FAMILY, "Helvetica", "Arial"],
    "font.size": SMALL_FONT,
    "text.parse_math": False,
    "text.color": palette.INK,
    "axes.edgecolor": palette.FAINT,
    "axes.labelcolor": palette.MUTED,
    "axes.axisbelow": True,
    "grid.color": palette.GRID,
    "xtick.color": palette.FAINT,
    "ytick.color": palette.FAINT,
    "xtick.labelcolor": palette.MUTED,
    "ytick.labelcolor": palette.MUTED,
    "svg.fonttype": "none",
    "svg.hashsalt": "knnexp",
}


def house_style() -> AbstractContextManager[None]:
    """Use matplotlib's defaults and `STYLE`, in place of the user's rcParams."""
    # Reading the items through RcParams would make matplotlib choose a backend.
    defaults: dict[Any, Any] = dict(dict.items(matplotlib.rcParamsDefault))
    del defaults["backend"]
    return matplotlib.rc_context(defaults | STYLE)


class Picture(Figure):
    """A figure that a notebook shows even though pyplot was never set up."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, file_format: str) -> bytes:
    """Return a figure as the bytes of a "png", "svg" or "pdf" file."""
    options: dict[str, Any]
    if file_format == "svg":
        options = {"metadata": {"Date": None}}
    elif file_format == "pdf":
        options = {"metadata": {"CreationDate": None}}
    else:
        options = {"pil_kwargs": {"compress_level": 3}}
    buffer = io.BytesIO()
    with house_style():
        figure.savefig(buffer, format=file_format, **options)
    return buffer.getvalue()


def draw(plates: Sequence[Plate]) -> Figure:
    """Draw the plates in one figure, one below another."""
    column_count = max(_column_count(plate) for plate in plates)
    with house_style():
        layout = _Layout(WIDTH_BY_COLUMNS[column_count])
        for plate in plates:
            layout.add_plate(plate)
        return layout.finish()


class _Placement(NamedTuple):
    axes: Axes
    left: float
    bottom: float
    width: float
    height: float


class _Layout:
    """Fills a figure from the top down.

    The figure's height is known only at the end, so `y` is measured from its top, and is negative.
    """

    def __init__(self, width: float) -> None:
        self.figure = Picture(dpi=DPI)
        self.width = width
        self.inner_width = width - 2 * MARGIN
        self.y = -MARGIN
        self.placements: list[_Placement] = []
        top_left = ScaledTranslation(0, 1, self.figure.transFigure)  # type: ignore[arg-type]
        self.from_top_left = self.figure.dpi_scale_trans + top_left

    def add_plate(self, plate: Plate) -> None:
        self._add_paragraph(shortened(plate.title, 70), TITLE_FONT, bold=True)
        for text in plate.text:
            self._add_paragraph(text, BODY_FONT)
        self._add_legend(plate.legend)
        self._add_charts(plate)
        self._add_paragraph(plate.note, SMALL_FONT, color=palette.MUTED)
        self.y -= MARGIN

    def finish(self) -> Figure:
        """Give the figure its height, and move the charts to their places."""
        height = -self.y
        self.figure.set_size_inches(self.width, height)
        for box in self.placements:
            left = box.left / self.width
            bottom = 1 + box.bottom / height
            box.axes.set_position((left, bottom, box.width / self.width, box.height / height))
        return self.figure

    def _add_paragraph(self, text: str, size: float, bold: bool = False, **style: Any) -> None:
        character_width = CHARACTER_WIDTH * size
        if bold:
            character_width *= 1.15
        ordinary_characters = self.inner_width / character_width
        line_length = int(ordinary_characters * len(text) / max(text_width(text), 1))
        text = text.replace(" = ", "\xa0=\xa0")  # keeps "k = 5" on one line
        for line in textwrap.wrap(text, max(line_length, 1)):
            self.y -= 1.45 * size / 72
            arguments = fonts.text_arguments(line, size, bold)
            self.figure.text(
                MARGIN, self.y + 0.06, transform=self.from_top_left, **arguments, **style
            )

    def _add_legend(self, entries: dict[str, Style]) -> None:
        padding = 0.08
        if not entries:
            self.y -= padding
            return
        labels = [fonts.drawable(label) for label in entries]
        row_count = _legend_row_count(labels, self.inner_width)
        legend = self.figure.legend(
            [Line2D([], [], **line_properties(style)) for style in entries.values()],
            ["x"] * len(labels),  # set below, as a label that starts with `_` would be hidden
            loc="upper left",
            bbox_to_anchor=(MARGIN, self.y - padding),
            bbox_transform=self.from_top_left,
            ncols=math.ceil(len(labels) / row_count),
            frameon=False,
            borderaxespad=0,
            borderpad=0,
            columnspacing=1.6,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, color=palette.MUTED, fontfamily=fonts.families(label))
        self.y -= padding + LEGEND_ROW_HEIGHT * row_count

    def _add_charts(self, plate: Plate) -> None:
        column_count = _column_count(plate)
        y_labels_width = _y_labels_width(plate)
        shares_y = all(chart.y == plate.charts[0].y for chart in plate.charts)
        gutter = GUTTER if shares_y else GUTTER + y_labels_width
        width = (self.inner_width - y_labels_width - gutter * (column_count - 1)) / column_count
        for index, chart in enumerate(plate.charts):
            row, column = divmod(index, column_count)
            keeps_aspect = chart.aspect == 1 or chart.is_diagram
            height = width * chart.aspect if keeps_aspect else CHART_HEIGHT
            if column == 0:
                title_room = 0.5
                previous_axis_room = 0.5 if row > 0 else 0
                self.y -= height + title_room + previous_axis_room
            axes = self.figure.add_axes((0, 0, 1, 1))
            left = MARGIN + y_labels_width + column * (width + gutter)
            self.placements.append(_Placement(axes, left, self.y, width, height))
            draw_chart(axes, chart, width, has_y_labels=column == 0 or not shares_y)
        self.y -= 0.1 if plate.charts[0].is_diagram else 0.6


def _column_count(plate: Plate) -> int:
    """Spread a plate's charts evenly over as few rows as hold them."""
    row_count = math.ceil(len(plate.charts) / MAX_COLUMNS)
    return math.ceil(len(plate.charts) / row_count)


def _y_labels_width(plate: Plate) -> float:
    """Estimate the room that the y axis needs. With no ticks, it needs less than its margin."""
    lengths = [len(label) for chart in plate.charts for _, label in chart.y.ticks]
    return 0.35 + CHARACTER_WIDTH * 1.15 * SMALL_FONT * max(lengths, default=-3)


def _legend_row_count(labels: list[str], max_width: float) -> int:
    """Find the fewest rows in which a legend fits."""
    widths = np.array([0.6 + CHARACTER_WIDTH * SMALL_FONT * text_width(label) for label in labels])
    for row_count in range(1, len(labels)):
        columns = np.array_split(widths, math.ceil(len(labels) / row_count))
        if sum(column.max() for column in columns) <= max_width:
            return row_count
    return len(labels)
