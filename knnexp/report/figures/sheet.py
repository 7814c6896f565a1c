"""A figure laid out from the top down, in inches.

Measuring our own text is several times faster than a layout engine, and lets long names be cut to
fit. pyplot is never imported, and the user's rcParams are neither read nor changed.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from knnexp.report.curve_axes import Tick
from knnexp.report.figures import fonts
from knnexp.report.palette import FAINT, GRID, INK, MUTED, PAPER

MARGIN = 0.35
DPI = 130
SMALL, BODY, LARGE, TITLE = 9.0, 10.5, 12.0, 16.0  # in points

STYLE: dict[Any, Any] = {
    "font.sans-serif": [fonts.FAMILY, "Helvetica", "Arial"],
    "font.size": SMALL,
    "text.parse_math": False,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.labelsize": SMALL,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "lines.solid_capstyle": "round",
    "svg.fonttype": "none",
    "svg.hashsalt": "knnexp",
}


def house_style() -> AbstractContextManager[None]:
    defaults: dict[Any, Any] = dict(dict.items(matplotlib.rcParamsDefault))
    del defaults["backend"]
    return matplotlib.rc_context(defaults | STYLE)


class Picture(Figure):
    """A figure that a notebook shows even though pyplot was never set up."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with house_style():
        figure.savefig(buffer, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def write(
    on: Figure | Axes, x: float, y: float, text: str, size: float, bold: bool = False, **style: Any
) -> None:
    text = fonts.drawable(text)
    style = {"color": INK, "va": "center", **style}
    on.text(x, y, text, fontproperties=fonts.font_for(text, size, bold), **style)


def set_ticks(axes: Axes, x: Sequence[Tick], y: Sequence[Tick]) -> None:
    axes.minorticks_off()
    for axis, ticks in ((axes.xaxis, x), (axes.yaxis, y)):
        axis.set_ticks([value for value, _ in ticks], [label for _, label in ticks])


def indent_for(ticks: Sequence[Tick]) -> float:
    """The room that a vertical axis needs for its title and these ticks."""
    return 0.35 + max((fonts.width_of(label, SMALL) for _, label in ticks), default=0)


def line_style(colour: str, width: float, dashes: Sequence[float] = ()) -> dict[str, Any]:
    return {"color": colour, "linewidth": width, "linestyle": (0, dashes) if dashes else "-"}


@dataclass(frozen=True)
class Key:
    """An entry of a legend: its words, and the properties of the line or marker beside them."""

    label: str
    style: dict[str, Any]


class Sheet:
    """Use it inside `house_style()`. `y` is how far down the sheet has been filled."""

    def __init__(self, width: float) -> None:
        self.figure = Picture(dpi=DPI, facecolor=PAPER)
        self.width = width
        self.y = MARGIN - 0.08
        self._to_fractions = Affine2D()  # set when the height is known
        self._inches = self._to_fractions + self.figure.transFigure
        self._boxes: list[tuple[Axes, float, float, float, float]] = []

    @property
    def usable(self) -> float:
        return self.width - 2 * MARGIN

    def text(
        self, x: float, y: float, text: str, size: float, bold: bool = False, **style: Any
    ) -> None:
        write(self.figure, x, y, text, size, bold, transform=self._inches, **style)

    def title(self, text: str) -> None:
        self.text(MARGIN, self.y + 0.15, fonts.fitted(text, self.usable, TITLE, True), TITLE, True)
        self.y += 0.38

    def paragraph(self, text: str, size: float = BODY, colour: str = INK) -> None:
        leading = 1.45 * size / fonts.POINTS_PER_INCH
        for line in fonts.wrapped(text, self.usable, size):
            self.y += leading
            self.text(MARGIN, self.y - 0.3 * leading, line, size, color=colour, va="baseline")

    def legend(self, keys: Sequence[Key]) -> None:
        """Entries flow like words, onto as many lines as they need."""
        x = MARGIN
        for key in keys:
            sample = 0.14 if key.style.get("linestyle") == "none" else 0.3
            label = fonts.fitted(key.label, self.usable - 0.5, SMALL)
            width = sample + 0.08 + fonts.width_of(label, SMALL)
            if x + width > self.width - MARGIN:
                x, self.y = MARGIN, self.y + 0.24
            y = self.y + 0.12
            xs = [x, x + sample / 2, x + sample]
            self.figure.add_artist(
                Line2D(xs, [y] * 3, markevery=[1], transform=self._inches, **key.style)
            )
            self.text(x + sample + 0.08, y + 0.04, label, SMALL, color=MUTED, va="baseline")
            x += width + 0.24
        self.y += 0.24

    def row(
        self, count: int, columns: int, height: float, indent: float, gap: float
    ) -> Iterator[tuple[Axes, float, float]]:
        """Axes side by side at the current depth, each with its left edge and width."""
        width = (self.usable - indent - gap * (columns - 1)) / columns
        for column in range(count):
            left = MARGIN + indent + column * (width + gap)
            axes = self.figure.add_axes((0, 0, 1, 1))
            self._boxes.append((axes, left, self.y, width, height))
            yield axes, left, width
        self.y += height

    def finish(self) -> Figure:
        width, height = self.width, self.y + MARGIN - 0.1
        self.figure.set_size_inches(width, height)
        self._to_fractions.scale(1 / width, -1 / height).translate(0, 1)
        for axes, left, top, across, down in self._boxes:
            bottom = height - top - down
            axes.set_position((left / width, bottom / height, across / width, down / height))
        return self.figure
