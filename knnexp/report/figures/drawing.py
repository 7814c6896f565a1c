"""Plates as one matplotlib figure, within fixed margins.

pyplot is never imported, and the user's rcParams are neither read nor changed.
"""

import io
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import ScaledTranslation

from knnexp.report import palette
from knnexp.report.charts.marks import Area, Caption, Chart, Line, Mark, Pixels, Plate, Style
from knnexp.report.figures import fonts
from knnexp.report.text import printable, shortened, text_width

MARGIN, GUTTER, DPI = 0.35, 0.28, 130  # inches
WIDTHS = {1: 9.0, 2: 11.0, 3: 12.0, 4: 14.5}  # by the number of charts in a row
SMALL, BODY, LARGE, TITLE = 9.0, 10.5, 12.0, 16.0  # points
CHARACTER = 0.55 / 72  # the usual width in inches, for each point of size
STYLE: dict[Any, Any] = {
    "font.sans-serif": [fonts.FAMILY, "Helvetica", "Arial"],
    "font.size": SMALL,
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
    defaults: dict[Any, Any] = dict(dict.items(matplotlib.rcParamsDefault))
    del defaults["backend"]
    return matplotlib.rc_context(defaults | STYLE)


class Picture(Figure):
    """A figure that a notebook shows even though pyplot was never set up."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    keys: dict[str, Any] = (
        {"metadata": {"Date": None}} if kind == "svg" else {"pil_kwargs": {"compress_level": 3}}
    )
    with house_style():
        figure.savefig(buffer, format=kind, **keys)
    return buffer.getvalue()


def draw(plates: Sequence[Plate]) -> Figure:
    """From the top down. Heights are in inches from the top, until the whole is known."""
    with house_style():
        figure, width = Picture(dpi=DPI), WIDTHS[max(map(_columns, plates))]
        corner = ScaledTranslation(0, 1, figure.transFigure)  # type: ignore[arg-type]
        top, boxes = figure.dpi_scale_trans + corner, []
        y = -MARGIN

        def paragraph(text: str, size: float, **style: Any) -> None:
            nonlocal y
            usual = CHARACTER * size * (1.15 if "bold" in style else 1)
            room = int((width - 2 * MARGIN) / usual * len(text) / max(text_width(text), 1))
            for line in textwrap.wrap(text.replace(" = ", "\xa0=\xa0"), max(room, 1)):
                y -= 1.45 * size / 72
                figure.text(MARGIN, y + 0.06, **_text(line, size, transform=top, **style))

        for plate in plates:
            paragraph(shortened(plate.title, 70), TITLE, bold=True)
            for text in plate.text:
                paragraph(text, BODY)
            y -= 0.08 + _legend(figure, plate.keys, width, (MARGIN, y - 0.08), top)
            count = _columns(plate)
            indent = max(
                0.35 + CHARACTER * 1.15 * SMALL * max((len(t) for _, t in c.y.ticks), default=-3)
                for c in plate.charts
            )
            shared = all(chart.y == plate.charts[0].y for chart in plate.charts)
            gutter = GUTTER + indent * (not shared)
            across = (width - 2 * MARGIN - indent - gutter * (count - 1)) / count
            for number, chart in enumerate(plate.charts):
                height = across * chart.aspect if chart.aspect == 1 or not chart.x.title else 3.3
                y -= (height + 0.5 + 0.5 * bool(number)) * (number % count == 0)
                axes = figure.add_axes((0, 0, 1, 1))
                boxes.append(
                    (axes, MARGIN + indent + number % count * (across + gutter), y, across, height)
                )
                _draw_chart(axes, chart, across, labels_y=not (shared and number % count))
            y -= 0.6 if plate.charts[0].x.title else 0.1
            paragraph(plate.note, SMALL, color=palette.MUTED)
            y -= MARGIN
        figure.set_size_inches(width, -y)
        for axes, left, bottom, across, height in boxes:
            axes.set_position((left / width, 1 - bottom / y, across / width, height / -y))
        return figure


def _columns(plate: Plate) -> int:
    rows = -(-len(plate.charts) // max(WIDTHS))
    return -(-len(plate.charts) // rows)


def _text(text: str, size: float, bold: bool = False, **style: Any) -> dict[str, Any]:
    text = fonts.drawable(text)
    families = fonts.families(text)
    weight = "bold" if bold and len(families) == 2 else "normal"  # other fonts may have no bold
    return {"s": text, "fontsize": size, "fontfamily": families, "fontweight": weight, **style}


def _properties(style: Style) -> dict[str, Any]:
    dashes = (0, tuple(style.dashes)) if style.dashes else "-"
    return {
        "color": style.colour,
        "linewidth": style.width,
        "linestyle": dashes if style.width else "none",
        "solid_capstyle": "butt",
        "marker": style.marker if style.size else "",
        "markersize": style.size,
        "markeredgecolor": style.edge,
        "markeredgewidth": style.edge_width,
        "alpha": style.opacity,
    }


def _legend(
    figure: Figure, keys: dict[str, Style], width: float, corner: tuple[float, float], top: Any
) -> float:
    """Returns its height."""
    if not keys:
        return 0.0
    labels = [fonts.drawable(label) for label in keys]
    widths, room = (
        np.array([0.6 + CHARACTER * SMALL * text_width(label) for label in labels]),
        width - 2 * MARGIN,
    )
    rows = next(
        r
        for r in range(1, len(keys) + 1)
        if sum(own.max() for own in np.array_split(widths, -(-len(keys) // r))) <= room
        or r == len(keys)
    )
    legend = figure.legend(
        [Line2D([], [], **_properties(style)) for style in keys.values()],
        ["x"] * len(labels),  # a label that starts with `_` would be hidden
        loc="upper left",
        bbox_to_anchor=corner,
        bbox_transform=top,
        ncols=-(-len(keys) // rows),
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.6,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, color=palette.MUTED, fontfamily=fonts.families(label))
    return 0.19 * rows


def _draw_chart(axes: Axes, chart: Chart, width: float, labels_y: bool) -> None:
    if chart.x.log:
        axes.set_xscale("log")
    if chart.y.stretch:
        axes.set_yscale("function", functions=(chart.y.warp, chart.y.unwarp))
    for order, mark in enumerate(chart.marks):
        _draw_mark(axes, chart, mark, 1 + order / len(chart.marks))
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    axes.minorticks_off()
    for side, axis, labelled in ((axes.xaxis, chart.x, True), (axes.yaxis, chart.y, labels_y)):
        side.set_ticks([at for at, _ in axis.ticks], [label * labelled for _, label in axis.ticks])
        title = _text(shortened(axis.title, 48) * labelled, SMALL)
        side.set_label_text(title.pop("s"), **title)
    if chart.x.strong is not None:
        axes.xaxis.get_major_ticks()[0].label1.set(color=palette.VALIDATION, fontweight="bold")
    is_map = any(isinstance(mark, Pixels) for mark in chart.marks)
    axes.spines[["left", "top", "right"]].set_visible(is_map)
    axes.spines["bottom"].set_visible(bool(chart.x.title))
    axes.tick_params(axis="y", length=0, pad=5)
    axes.grid(not is_map, axis="y")
    room = (width - 1.1 * CHARACTER * BODY * len(chart.aside)) / (1.25 * CHARACTER * LARGE)
    room *= len(chart.title) / max(text_width(chart.title), 1)
    axes.text(
        0,
        1.03,
        **_text(shortened(chart.title, max(int(room), 6)), LARGE, True, transform=axes.transAxes),
    )
    axes.text(
        1,
        1.03,
        **_text(chart.aside, BODY, ha="right", color=chart.aside_colour, transform=axes.transAxes),
    )


def _draw_mark(axes: Axes, chart: Chart, mark: Mark, order: float) -> None:
    match mark:
        case Line(x, y, style, label):
            axes.plot(x, y, label=label, zorder=order + 1, **_properties(style))
        case Area(x, low, high, colour, opacity):
            lower, upper = (np.broadcast_to(end, len(x)) for end in (low, high))
            axes.fill_between(
                x, lower, upper, color=colour, alpha=opacity, linewidth=0, zorder=order / 10
            )
        case Pixels(rgb):
            extent = chart.x.low, chart.x.high, chart.y.low, chart.y.high
            axes.imshow(rgb, extent=extent, aspect="auto", interpolation="bilinear")
        case Caption(x, y, text, colour, align, bold, halo):
            if halo and fonts.drawable(text) != printable(text):
                return  # spelt out, a point's name would cover others
            effects = [withStroke(linewidth=2, foreground=palette.MAP_PAPER, alpha=0.7)] * halo
            placed = {"ha": align, "va": "center", "transform": axes.transAxes, "zorder": 4}
            axes.text(
                x,
                y,
                **_text(
                    text,
                    BODY if bold and not halo else SMALL,
                    bold,
                    color=colour,
                    path_effects=effects,
                    **placed,
                ),
            )
