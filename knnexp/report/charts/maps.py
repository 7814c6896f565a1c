"""Decision maps: what kNN answers at each point of a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array

from knnexp.messages import counted
from knnexp.report import palette
from knnexp.report.charts.axes import Axis, linear_axis
from knnexp.report.charts.label_placement import place_labels
from knnexp.report.charts.marks import STAR, Chart, Line, Mark, Pixels, Plate, Style
from knnexp.report.text import shortened, told_apart
from knnexp.results.format.diagnostics import TIED, Maps
from knnexp.utils.arrays import Array, Floats

SHAPES = "os^DvPX"  # seven against eight colours
MOST_KEYS, VALUE_KEYS, VALUE_STEPS = 30, 5, 16
CLASS_STRENGTH, VALUE_STRENGTH = 0.3, 0.6  # how much of its colour a region keeps
LINK = Style("#5d6978", 0.9)
ASKED = STAR._replace(edge=palette.ON_MAP)


@dataclass
class DecisionMaps:
    maps: Maps
    classes: list[str]  # empty for regression

    def plate(self, title: str = "") -> Plate:
        charts = [self.chart(k) for k, _ in self.maps.panels]
        for chart, (_, caption) in zip(charts, self.maps.panels, strict=True):
            chart.aside, chart.aside_colour = caption, palette.caption_colour(caption)
        return Plate(title, charts, self._keys(), note=self.maps.note)

    def chart(self, k: int) -> Chart:
        return Chart(f"k = {k:,}", *self._axes, [*self.background(k), *self.foreground], aspect=1)

    def background(self, k: int) -> list[Mark]:
        """The regions, paler than the points that lie on them, and the asked rows' links."""
        strength = CLASS_STRENGTH if self.classes else VALUE_STRENGTH
        pale = 1 - strength * (1 - self._colours(self.maps.grid(k)[::-1])[..., :3])
        return [
            Pixels(np.rint(255 * pale).astype(np.uint8)),
            *(Line(own[:, 0], own[:, 1], LINK) for own in self._links(k)),
        ]

    @cached_property
    def foreground(self) -> list[Mark]:
        maps, (x, y), targets = self.maps, self._axes, np.array(self.maps.target)
        size = float(np.clip(21 * len(targets) ** -0.28, 3.4, 7.5))  # smaller as the points crowd
        if maps.value_range:
            steps = np.linspace(*maps.value_range, VALUE_STEPS + 1)
            targets = steps[np.abs(targets[:, None] - steps).argmin(axis=1)]
        groups = [(targets == target, "") for target in np.unique(targets)]
        if maps.names:
            groups = [
                (np.arange(len(targets)) == at, shortened(name))
                for at, name in enumerate(maps.names)
            ]
        marks: list[Mark] = [
            Line(
                self._points[own, 0], self._points[own, 1], self._style(targets[own][0], size), name
            )
            for own, name in groups
        ]
        marks += [Line([row.x], [row.y], ASKED, shortened(row.name)) for row in maps.asked]

        def placed(points: Floats) -> Floats:
            return np.column_stack([x.position(points[:, 0]), y.position(points[:, 1])])

        asked = np.reshape([(row.x, row.y) for row in maps.asked], (-1, 2))
        lines = [placed(link) for k, _ in maps.panels for link in self._links(k)]
        names = [row.name for row in maps.asked] + maps.names
        return [
            *marks,
            *place_labels(names, placed(np.vstack([asked, self._points])), len(asked), lines),
        ]

    @cached_property
    def _axes(self) -> tuple[Axis, Axis]:
        maps = self.maps
        return linear_axis(maps.x_label, *maps.x_range), linear_axis(maps.y_label, *maps.y_range)

    @cached_property
    def _points(self) -> Floats:
        return np.column_stack([self.maps.x, self.maps.y])

    def _links(self, k: int) -> list[Floats]:
        asked = self.maps.asked
        return [
            np.array([(row.x, row.y), self._points[n]])
            for row in asked
            for n in row.neighbours.get(k, [])
        ]

    def _style(self, target: float, size: float) -> Style:
        colour = to_hex(tuple(self._colours(np.array([target]))[0]))
        shape = SHAPES[int(target) % len(SHAPES) if self.classes else 0]
        return Style(colour, marker=shape, size=size, edge=palette.MAP_PAPER, edge_width=size / 12)

    def _keys(self) -> dict[str, Style]:
        maps = self.maps
        keys = {
            name: self._style(at, 8)
            for at, name in enumerate(told_apart(self.classes[:MOST_KEYS], 30))
        }
        for value in np.linspace(*maps.value_range, VALUE_KEYS) if maps.value_range else ():
            keys[f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"] = self._style(value, 8)
        if len(self.classes) > MOST_KEYS:
            keys[f"and {counted(len(self.classes) - MOST_KEYS, 'more class')}"] = Style(
                palette.PAPER
            )
        if self.classes and any((maps.grid(k) == TIED).any() for k in maps.ks):
            keys["tied vote"] = Style(
                palette.MAP_PAPER, marker="s", size=9, edge=palette.FAINT, edge_width=0.8
            )
        if maps.asked:
            keys["row to predict"] = STAR._replace(size=13)
        return keys | (
            {"its neighbours": LINK} if any(row.neighbours for row in maps.asked) else {}
        )

    def _colours(self, targets: Array) -> Floats:
        if self.maps.value_range is None:
            return self._class_colours[targets.astype(np.int64)]
        low, high = self.maps.value_range
        return np.asarray(colormaps["viridis"]((targets - low) / ((high - low) or 1)))

    @cached_property
    def _class_colours(self) -> Floats:
        colours = [palette.series_colour(index) for index in range(len(self.classes))]
        return to_rgba_array([*colours, palette.PAPER])  # TIED indexes the last
