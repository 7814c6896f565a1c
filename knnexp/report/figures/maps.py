"""Decision maps side by side: at too small a k, at the best, and at too large a k."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from knnexp.messages import KnnexpError, counted
from knnexp.report import palette, wording
from knnexp.report.figures import fonts
from knnexp.report.figures.panel import STAR, marker_style
from knnexp.report.figures.sheet import (
    BODY,
    LARGE,
    SMALL,
    Key,
    Sheet,
    house_style,
    indent_for,
    line_style,
    set_ticks,
    write,
)
from knnexp.report.map_data import SHAPES, TIED_COLOUR, MapData
from knnexp.report.square_axes import LABEL_HEIGHT
from knnexp.results.result import RunResult

GAP = 0.25
COLUMNS = 3
LINK = line_style(palette.MUTED, 0.9)
HALO = withStroke(linewidth=2, foreground=palette.PAPER, alpha=0.7)


def maps_figure(record: RunResult, dataset: str | None = None) -> Figure:
    """The maps of one dataset; by default the first."""
    chosen = record.dataset(dataset)
    if chosen.diagnostics is None:
        raise KnnexpError("This run has no decision maps, as it skipped the report. Run it again.")
    maps = chosen.diagnostics.maps
    if maps is None:
        raise KnnexpError(" ".join(["This run has no decision maps.", *chosen.diagnostics.skipped]))
    scene = MapData(maps, chosen.info.table.classes)
    with house_style():
        sheet = Sheet(12.0)
        sheet.title(f"{wording.title_of(record, chosen)}: what kNN answers at each point")
        sheet.legend(_keys(scene))
        sheet.y += 0.45
        _draw_maps(sheet, scene)
        sheet.y += 0.6
        sheet.paragraph(maps.note, SMALL, palette.MUTED)
        return sheet.finish()


def _draw_maps(sheet: Sheet, scene: MapData) -> None:
    plane, panels = scene.plane, scene.maps.panels
    indent = indent_for(plane.y_ticks)
    side = (sheet.usable - indent - GAP * (COLUMNS - 1)) / COLUMNS
    for column, (axes, left, _) in enumerate(sheet.row(len(panels), COLUMNS, side, indent, GAP)):
        k, caption = panels[column]
        _draw_map(axes, scene, k, side * fonts.POINTS_PER_INCH)
        set_ticks(axes, plane.x_ticks, [] if column else plane.y_ticks)
        titles = [(axes.xaxis, plane.x_label), (axes.yaxis, "" if column else plane.y_label)]
        for axis, title in titles:
            title = fonts.drawable(fonts.fitted(title, side, SMALL))
            axis.set_label_text(title, fontproperties=fonts.font_for(title, SMALL))
        y = sheet.y - 0.1
        sheet.text(left, y, f"k = {k:,}", LARGE, True, va="baseline")
        colour = palette.caption_colour(caption)
        sheet.text(left + side, y, caption, BODY, True, color=colour, ha="right", va="baseline")


def _draw_map(axes: Axes, scene: MapData, k: int, side_in_points: float) -> None:
    axes.imshow(scene.regions(k), extent=(0, 1, 0, 1), aspect="auto", interpolation="bilinear")
    axes.add_collection(LineCollection(scene.links(k), zorder=1, **LINK))
    shapes = np.array([mark.shape for mark in scene.marks])
    colours = np.array([mark.colour for mark in scene.marks])
    size = scene.mark_size * side_in_points
    for shape in (shape for shape in SHAPES if shape in shapes):
        x, y = scene.points[shapes == shape].T
        style = {"marker": shape, "edgecolors": palette.PAPER, "linewidths": size / 12}
        axes.scatter(x, y, size**2, colours[shapes == shape].tolist(), zorder=2, **style)  # type: ignore[arg-type]
    axes.plot(*scene.asked.T, zorder=3, **STAR)
    for label in scene.labels:
        size = LABEL_HEIGHT * side_in_points
        write(
            axes, label.x, label.y, label.text, size, label.bold, ha="center", path_effects=[HALO]
        )
    axes.set(xlim=(0, 1), ylim=(0, 1))


def _keys(scene: MapData) -> list[Key]:
    keys = [
        Key(mark.label, marker_style(mark.shape, 8, mark.colour, palette.PAPER, 0.6))
        for mark in scene.keys
    ]
    if scene.classes_without_key:
        rest = counted(scene.classes_without_key, "more class")
        keys.append(Key(f"and {rest}", {"linestyle": "none"}))
    if scene.has_ties:
        keys.append(Key("tied vote", marker_style("s", 9, TIED_COLOUR, palette.FAINT, 0.8)))
    if scene.maps.asked:
        keys.append(Key("row to predict", STAR | {"ms": 13}))
    if any(row.neighbours for row in scene.maps.asked):
        keys.append(Key("its neighbours", LINK))
    return keys
