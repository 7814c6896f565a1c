"""What a decision map shows, worked out once for the figure and the page alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array

from knnexp.engine.arrays import Array, Floats
from knnexp.report import palette
from knnexp.report.square_axes import Label, SquareAxes, place_labels
from knnexp.report.text import shortened
from knnexp.results.diagnostics import TIED, Maps

SHAPES = "os^DvPX"  # seven against eight colours, as matplotlib spells them
MOST_KEYS = 30
VALUE_KEYS = 5
TIED_COLOUR = "#ffffff"
CLASS_STRENGTH, VALUE_STRENGTH = 0.3, 0.6  # how much of its colour a region keeps


@dataclass(frozen=True)
class Mark:
    """How a class, or a value, is drawn."""

    label: str
    colour: str
    shape: str


@dataclass
class MapData:
    maps: Maps
    classes: list[str]  # empty for regression

    @cached_property
    def plane(self) -> SquareAxes:
        maps = self.maps
        return SquareAxes(maps.x_label, maps.y_label, maps.x_range, maps.y_range)

    @cached_property
    def points(self) -> Floats:
        return self.plane.place(self.maps.x, self.maps.y)

    @cached_property
    def asked(self) -> Floats:
        rows = self.maps.asked
        return self.plane.place([row.x for row in rows], [row.y for row in rows])

    @cached_property
    def marks(self) -> list[Mark]:
        """One for each point."""
        return self._marks(self.maps.target)

    @property
    def mark_size(self) -> float:
        """As a fraction of the map's side: smaller as the points crowd."""
        return float(np.clip(0.085 * len(self.points) ** -0.28, 0.013, 0.03))

    @cached_property
    def labels(self) -> list[Label]:
        names = [row.name for row in self.maps.asked] + self.maps.names
        lines = [link for k, _ in self.maps.panels for link in self.links(k)]
        return place_labels(names, np.vstack([self.asked, self.points]), len(self.asked), lines)

    @property
    def keys(self) -> list[Mark]:
        """The legend: the first classes, or a few values."""
        if self.maps.value_range is None:
            return self._marks(list(range(len(self.classes)))[:MOST_KEYS])
        return self._marks(np.unique(np.linspace(*self.maps.value_range, VALUE_KEYS)).tolist())

    @property
    def classes_without_key(self) -> int:
        return max(0, len(self.classes) - MOST_KEYS)

    @cached_property
    def has_ties(self) -> bool:
        return bool(self.classes) and any((self.maps.grid(k) == TIED).any() for k in self.maps.ks)

    def links(self, k: int) -> list[Floats]:
        """From each asked row to each of its neighbours, as two points."""
        return [
            np.array([start, self.points[neighbour]])
            for row, start in zip(self.maps.asked, self.asked, strict=True)
            for neighbour in row.neighbours.get(k, [])
        ]

    def regions(self, k: int) -> Array:
        """The background as RGB bytes, top row first, paler than the points that lie on it."""
        grid = self.maps.grid(k)[::-1]
        strength = CLASS_STRENGTH if self.classes else VALUE_STRENGTH
        pale = 1 - strength * (1 - self._colours(grid)[..., :3])
        return np.asarray(np.rint(255 * pale), dtype=np.uint8)

    def _marks(self, targets: list[float] | list[int]) -> list[Mark]:
        colours = self._colours(np.array(targets))
        by_target = dict(zip(targets, colours, strict=True))
        marks = {target: self._mark(target, to_hex(tuple(c))) for target, c in by_target.items()}
        return [marks[target] for target in targets]

    def _mark(self, target: float, colour: str) -> Mark:
        if not self.classes:
            return Mark(
                f"{target:,.0f}" if abs(target) >= 100 else f"{target:.3g}", colour, SHAPES[0]
            )
        return Mark(shortened(self.classes[int(target)]), colour, SHAPES[int(target) % len(SHAPES)])

    def _colours(self, targets: Array) -> Floats:
        if self.maps.value_range is None:
            return self._class_colours[targets.astype(np.int64)]
        low, high = self.maps.value_range
        return np.asarray(colormaps["viridis"]((targets - low) / ((high - low) or 1)))

    @cached_property
    def _class_colours(self) -> Floats:
        colours = [palette.series_colour(index) for index in range(len(self.classes))]
        return to_rgba_array([*colours, TIED_COLOUR])  # TIED indexes the last
