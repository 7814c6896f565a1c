"""Charts described as plain data, which matplotlib and the SVG writer can both draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from knnexp.report import palette
from knnexp.report.charts.axes import Axis
from knnexp.utils.arrays import Array


class Style(NamedTuple):
    """How a line and its markers look. Sizes are in points, and markers are matplotlib's."""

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
    label: str = ""  # the tooltip


class Area(NamedTuple):
    """The filled area between two lines, each of which may be a single number."""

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
    halo: bool = False  # a pale outline, for a name on a map


class Pixels(NamedTuple):
    """A background of RGB bytes, top row first."""

    rgb: Array


Mark = Line | Area | Caption | Pixels
STAR = Style(palette.STAR, marker="*", size=16, edge=palette.INK, edge_width=1)


def ring(colour: str) -> Style:
    """Make the style of a hollow circle, which marks a curve's best k."""
    return Style(palette.PAPER, marker="o", size=8.5, edge=colour, edge_width=2.2)


@dataclass
class Chart:
    """One panel: a pair of axes and the marks on them."""

    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)  # from the back to the front
    aside: str = ""  # a remark to the right of the title
    aside_colour: str = palette.VALIDATION
    readout: dict[float, list[str]] = field(default_factory=dict)  # the tooltip's lines at each x
    aspect: float = 0.85  # height over width

    @property
    def is_diagram(self) -> bool:
        """Say whether the chart has no x axis to draw, as the diagram of ranks has none."""
        return not self.x.title

    def add_horizontal_line(self, y: float, style: Style) -> None:
        """Add a line across the whole chart."""
        self.marks.append(Line([self.x.low, self.x.high], [y, y], style))


@dataclass
class Plate:
    """Charts that belong together, with a legend, text above them and a note below."""

    title: str
    charts: list[Chart]
    legend: dict[str, Style] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    note: str = ""
