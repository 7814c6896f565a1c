"""Decision maps: what kNN predicts at each point of a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array

from knnexp.messages import counted
from knnexp.report import palette
from knnexp.report.charts.axes import Axis, linear_axis
from knnexp.report.charts.label_placement import place_labels
from knnexp.report.charts.marks import STAR, Caption, Chart, Line, Mark, Pixels, Plate, Style
from knnexp.report.text import shortened, told_apart
from knnexp.results.format.diagnostics import TIED, Maps
from knnexp.results.overfitting import Verdict
from knnexp.utils.arrays import Array, Floats

MARKERS = "os^DvPX"  # seven against eight colours, so that their pairs repeat late
MAX_LEGEND_CLASSES = 30
REGRESSION_LEGEND_ENTRIES = 5
REGRESSION_COLOUR_STEPS = 16
# How much of its colour a region keeps.
CLASS_STRENGTH = 0.3
REGRESSION_STRENGTH = 0.6

LINK = Style("#5d6978", 0.9)
QUERY = STAR._replace(edge=palette.MAP_INK)  # a row to predict
TIED_VOTE = Style(palette.MAP_PAPER, marker="s", size=9, edge=palette.FAINT, edge_width=0.8)
# A map that overfits or underfits takes the colour of that zone of the curves.
VERDICT_COLOURS: dict[str, str] = {
    Verdict.OVERFITS: palette.OVERFIT,
    Verdict.UNDERFITS: palette.UNDERFIT,
}


@dataclass
class DecisionMaps:
    """Makes charts of a run's stored decision maps."""

    maps: Maps
    classes: list[str]  # empty for regression

    def plate(self, title: str = "") -> Plate:
        """Put the maps of too small, the best and too large a k side by side."""
        charts = []
        for k, caption in self.maps.panels:
            chart = self.chart(k)
            chart.aside = caption
            chart.aside_colour = VERDICT_COLOURS.get(caption, palette.VALIDATION)
            charts.append(chart)
        return Plate(title, charts, self._legend(), note=self.maps.note)

    def chart(self, k: int) -> Chart:
        """Make the map of one k."""
        marks = [*self.background(k), *self.foreground]
        return Chart(f"k = {k:,}", self._x_axis, self._y_axis, marks, aspect=1)

    def background(self, k: int) -> list[Mark]:
        """Make the marks that depend on k: the pale regions, and the links to the neighbours."""
        strength = CLASS_STRENGTH if self.classes else REGRESSION_STRENGTH
        top_row_first = self.maps.grid(k)[::-1]
        rgb = self._colours(top_row_first)[..., :3]
        pale_rgb = 1 - strength * (1 - rgb)
        regions = Pixels(np.rint(255 * pale_rgb).astype(np.uint8))
        links = [Line(ends[:, 0], ends[:, 1], LINK) for ends in self._links(k)]
        return [regions, *links]

    @cached_property
    def foreground(self) -> list[Mark]:
        """Make the marks that every k shares: the training rows, the rows to predict, and names."""
        queries = [Line([row.x], [row.y], QUERY, shortened(row.name)) for row in self.maps.asked]
        return [*self._training_marks(), *queries, *self._name_captions()]

    def _training_marks(self) -> list[Line]:
        """Make a mark for each row if the rows have names, and otherwise one for each colour."""
        targets = np.array(self.maps.target)
        size = float(np.clip(21 * len(targets) ** -0.28, 3.4, 7.5))  # smaller as the points crowd
        if self.maps.value_range:
            steps = np.linspace(*self.maps.value_range, REGRESSION_COLOUR_STEPS + 1)
            nearest_steps = np.abs(targets[:, None] - steps).argmin(axis=1)
            targets = steps[nearest_steps]
        marks = []
        if self.maps.names:
            for row, name in enumerate(self.maps.names):
                x, y = self._points[[row]].T
                marks.append(Line(x, y, self._style(targets[row], size), shortened(name)))
        else:
            for target in np.unique(targets):
                x, y = self._points[targets == target].T
                marks.append(Line(x, y, self._style(target, size)))
        return marks

    def _name_captions(self) -> list[Caption]:
        queries = self.maps.asked
        query_points = np.reshape([(row.x, row.y) for row in queries], (-1, 2))
        positions = self._positions(np.vstack([query_points, self._points]))
        names = [row.name for row in queries] + self.maps.names
        links = [self._positions(ends) for k, _ in self.maps.panels for ends in self._links(k)]
        return place_labels(names, positions, len(queries), links)

    def _positions(self, points: Floats) -> Floats:
        x = self._x_axis.position(points[:, 0])
        y = self._y_axis.position(points[:, 1])
        return np.column_stack([x, y])

    @cached_property
    def _x_axis(self) -> Axis:
        return linear_axis(self.maps.x_label, *self.maps.x_range)

    @cached_property
    def _y_axis(self) -> Axis:
        return linear_axis(self.maps.y_label, *self.maps.y_range)

    @cached_property
    def _points(self) -> Floats:
        return np.column_stack([self.maps.x, self.maps.y])

    def _links(self, k: int) -> list[Floats]:
        """List the two ends of each line from a row to predict to one of its neighbours."""
        return [
            np.array([(row.x, row.y), self._points[neighbour]])
            for row in self.maps.asked
            for neighbour in row.neighbours.get(k, [])
        ]

    def _style(self, target: float, size: float) -> Style:
        (rgba,) = self._colours(np.array([target]))
        colour = to_hex(tuple(rgba))
        marker = MARKERS[int(target) % len(MARKERS)] if self.classes else MARKERS[0]
        return Style(colour, marker=marker, size=size, edge=palette.MAP_PAPER, edge_width=size / 12)

    def _legend(self) -> dict[str, Style]:
        maps = self.maps
        class_names = told_apart(self.classes[:MAX_LEGEND_CLASSES], 30)
        legend = {name: self._style(code, 8) for code, name in enumerate(class_names)}
        if maps.value_range:
            for target in np.linspace(*maps.value_range, REGRESSION_LEGEND_ENTRIES):
                label = f"{target:,.0f}" if abs(target) >= 100 else f"{target:.3g}"
                legend[label] = self._style(target, 8)
        if len(self.classes) > MAX_LEGEND_CLASSES:
            more_classes = counted(len(self.classes) - MAX_LEGEND_CLASSES, "more class")
            legend[f"and {more_classes}"] = Style(palette.PAPER)
        if self.classes and any((maps.grid(k) == TIED).any() for k in maps.ks):
            legend["tied vote"] = TIED_VOTE
        if maps.asked:
            legend["row to predict"] = STAR._replace(size=13)
        if any(row.neighbours for row in maps.asked):
            legend["its neighbours"] = LINK
        return legend

    def _colours(self, targets: Array) -> Floats:
        """Look up the RGBA colour of each class code, or of each value of a regression."""
        if self.maps.value_range is None:
            return self._class_colours[targets.astype(np.int64)]
        low, high = self.maps.value_range
        extent = (high - low) or 1
        return np.asarray(colormaps["viridis"]((targets - low) / extent))

    @cached_property
    def _class_colours(self) -> Floats:
        colours = [palette.series_colour(index) for index in range(len(self.classes))]
        return to_rgba_array([*colours, palette.PAPER])  # TIED indexes the last
