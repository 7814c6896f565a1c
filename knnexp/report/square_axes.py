"""A square plot of two quantities, and names placed on it so that none covers another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.engine.arrays import Floats
from knnexp.report.curve_axes import Tick, round_ticks
from knnexp.report.figures import fonts

# Sizes are fractions of the plot's side, so one placement serves the figure and the page.
LABEL_HEIGHT = 0.036
LABEL_LENGTH = 0.34
MARK_RADIUS = 0.019
TICK_CHARACTERS = 28  # that fit along a side
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))

Range = tuple[float, float]
Box = tuple[float, float, float, float]  # left, bottom, right, top


@dataclass(frozen=True)
class SquareAxes:
    x_label: str
    y_label: str
    x_range: Range
    y_range: Range

    def place(self, x: Sequence[float] | Floats, y: Sequence[float] | Floats) -> Floats:
        """Points as rows of two fractions, from the lower left corner."""
        return np.column_stack([_fraction(x, self.x_range), _fraction(y, self.y_range)])

    @property
    def x_ticks(self) -> list[Tick]:
        return _ticks(self.x_range)

    @property
    def y_ticks(self) -> list[Tick]:
        return _ticks(self.y_range) if self.y_label else []  # one column has no second axis


def _fraction(values: Sequence[float] | Floats, limits: Range) -> Floats:
    return (np.asarray(values, dtype=np.float64) - limits[0]) / (limits[1] - limits[0])


def _ticks(limits: Range) -> list[Tick]:
    ticks = round_ticks(*limits)
    while len(ticks) > 2 and sum(len(label) for _, label in ticks) > TICK_CHARACTERS:
        ticks = ticks[::2]
    places = _fraction([value for value, _ in ticks], limits)
    return [(float(place), label) for place, (_, label) in zip(places, ticks, strict=True)]


def padded(values: Floats) -> Range:
    low, high = float(values.min()), float(values.max())
    margin = 0.05 * ((high - low) or abs(high) or 1)
    return low - margin, high + margin


@dataclass(frozen=True)
class Label:
    text: str
    x: float  # its centre
    y: float
    bold: bool


def place_labels(
    names: Sequence[str], marks: Floats, emphasised: int, lines: Sequence[Floats] = ()
) -> list[Label]:
    """Name the first marks, each on a free side. One with no free side goes unnamed.

    The first `emphasised` marks are larger, and their names bold. Of the free sides, a name takes
    the one that `lines`, each given by its two ends, cross least.
    """
    radii = np.where(np.arange(len(marks)) < emphasised, 1.6 * MARK_RADIUS, MARK_RADIUS)
    taken = np.hstack([marks - 0.8 * radii[:, None], marks + 0.8 * radii[:, None]])
    size = LABEL_HEIGHT * fonts.POINTS_PER_INCH  # at which an inch is the plot's side
    along_lines = np.tile(np.reshape([np.linspace(a, b, 40) for a, b in lines], (-1, 2)), 2)
    labels = []
    for index, name in enumerate(names):
        bold = index < emphasised
        text = fonts.fitted(name, 4 * LABEL_LENGTH, 4 * size, bold)
        width = fonts.width_of(text, 4 * size, bold) / 4
        free = [b for b in _boxes_around(marks[index], radii[index], width) if _is_free(b, taken)]
        if free:
            left, bottom, right, top = min(free, key=lambda box: _overlaps(box, along_lines))
            taken = np.vstack([taken, (left, bottom, right, top)])
            labels.append(Label(text, (left + right) / 2, (bottom + top) / 2, bold))
    return labels


def _is_free(box: Box, taken: Floats) -> bool:
    return min(box) > 0.005 and max(box) < 0.995 and not _overlaps(box, taken)


def _overlaps(box: Box, others: Floats) -> int:
    return int(((others[:, :2] < box[2:]) & (others[:, 2:] > box[:2])).all(axis=1).sum())


def _boxes_around(mark: Floats, radius: float, width: float) -> Iterator[Box]:
    half = np.array([width / 2 + 0.004, 0.55 * LABEL_HEIGHT])
    for across, up in DIRECTIONS:
        centre = mark + (across, up) * (half + radius * (0.85 if across and up else 1.1))
        if not across:  # above or below, a name may slide along to stay inside
            centre[0] = np.clip(centre[0], half[0] + 0.006, 0.994 - half[0])
        (left, bottom), (right, top) = centre - half, centre + half
        yield left, bottom, right, top
