"""Charts as plain marks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from knnexp.report import palette
from knnexp.report.charts.axes import Axis
from knnexp.utils.arrays import Array


class Style(NamedTuple):
    """Sizes are in points. A marker is named as matplotlib names it."""

    colour: str
    width: float = 0.0
    dashes: Sequence[float] = ()
    marker: str = ""
    size: float = 0.0
    edge: str = palette.PAPER
    edge_width: float = 0.0
    opacity: float = 1.0


class Line(NamedTuple):
    """Points joined by a line, or marked, or both. NaN breaks it."""

    x: Any
    y: Any
    style: Style
    label: str = ""  # said when it is pointed at


class Area(NamedTuple):
    x: Any
    low: Any
    high: Any
    colour: str
    opacity: float = 1.0


class Caption(NamedTuple):
    """Text, placed by fractions of the chart's width and height."""

    x: float
    y: float
    text: str
    colour: str = palette.MUTED
    align: Literal["left", "center", "right"] = "center"
    bold: bool = False
    halo: bool = False


class Pixels(NamedTuple):
    """A background of RGB bytes, top row first."""

    rgb: Array


Mark = Line | Area | Caption | Pixels
STAR = Style(palette.STAR, marker="*", size=16, edge=palette.INK, edge_width=1)


def ring(colour: str) -> Style:
    return Style(palette.PAPER, marker="o", size=8.5, edge=colour, edge_width=2.2)


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)  # from the back to the front
    aside: str = ""
    aside_colour: str = palette.VALIDATION
    readout: dict[float, list[str]] = field(default_factory=dict)  # what to say at each x
    aspect: float = 0.85  # height over width

    def level(self, y: float, style: Style) -> None:
        self.marks.append(Line([self.x.low, self.x.high], [y, y], style))


@dataclass
class Plate:
    """Charts that belong together, with their words."""

    title: str
    charts: list[Chart]
    keys: dict[str, Style] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    note: str = ""
