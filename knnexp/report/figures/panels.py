"""One chart, drawn on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.patheffects import withStroke

from knnexp.report import palette
from knnexp.report.charts.axes import Axis
from knnexp.report.charts.marks import Area, Caption, Chart, Line, Mark, Pixels, Style
from knnexp.report.figures import fonts
from knnexp.report.figures.fonts import BODY_FONT, CHARACTER_WIDTH, LARGE_FONT, SMALL_FONT
from knnexp.report.text import printable, shortened, text_width


def draw_chart(axes: Axes, chart: Chart, width: float, has_y_labels: bool) -> None:
    """Draw a chart's marks, axes and title. `width` is what it will have, in inches."""
    if chart.x.log:
        axes.set_xscale("log")
    if chart.y.stretch:
        axes.set_yscale("function", functions=(chart.y.warp, chart.y.unwarp))
    for index, mark in enumerate(chart.marks):
        _draw_mark(axes, chart, mark, zorder=1 + index / len(chart.marks))

    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    axes.minorticks_off()
    _draw_axis(axes.xaxis, chart.x, has_labels=True)
    _draw_axis(axes.yaxis, chart.y, has_labels=has_y_labels)
    if chart.x.bold_tick is not None:
        axes.xaxis.get_major_ticks()[0].label1.set(color=palette.VALIDATION, fontweight="bold")

    is_map = any(isinstance(mark, Pixels) for mark in chart.marks)
    axes.spines[["left", "top", "right"]].set_visible(is_map)
    axes.spines["bottom"].set_visible(not chart.is_diagram)
    axes.tick_params(axis="y", length=0, pad=5)
    axes.grid(not is_map, axis="y")
    _draw_title(axes, chart, width)


def line_properties(style: Style) -> dict[str, Any]:
    """Translate a style into the keyword arguments of a matplotlib line."""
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


def _draw_axis(side: MatplotlibAxis, axis: Axis, has_labels: bool) -> None:
    ticks = [tick for tick, _ in axis.ticks]
    labels = [label if has_labels else "" for _, label in axis.ticks]
    side.set_ticks(ticks, labels)
    title = shortened(axis.title, 48) if has_labels else ""
    arguments = fonts.text_arguments(title, SMALL_FONT)
    drawable_title = arguments.pop("s")
    side.set_label_text(drawable_title, **arguments)


def _draw_title(axes: Axes, chart: Chart, width: float) -> None:
    """Write the aside on the right, and the title in the room that is left."""
    aside_width = 1.1 * CHARACTER_WIDTH * BODY_FONT * len(chart.aside)
    max_length = (width - aside_width) / (1.25 * CHARACTER_WIDTH * LARGE_FONT)
    max_length *= len(chart.title) / max(text_width(chart.title), 1)
    title = shortened(chart.title, max(int(max_length), 6))
    title_arguments = fonts.text_arguments(title, LARGE_FONT, bold=True)
    axes.text(0, 1.03, transform=axes.transAxes, **title_arguments)
    aside_arguments = fonts.text_arguments(chart.aside, BODY_FONT)
    axes.text(
        1, 1.03, ha="right", color=chart.aside_colour, transform=axes.transAxes, **aside_arguments
    )


def _draw_mark(axes: Axes, chart: Chart, mark: Mark, zorder: float) -> None:
    """Draw a mark. Areas go behind the grid, and lines in front of it."""
    match mark:
        case Line():
            properties = line_properties(mark.style)
            axes.plot(mark.x, mark.y, label=mark.label, zorder=zorder + 1, **properties)
        case Area():
            axes.fill_between(
                mark.x,
                np.broadcast_to(mark.low, len(mark.x)),
                np.broadcast_to(mark.high, len(mark.x)),
                color=mark.colour,
                alpha=mark.opacity,
                linewidth=0,
                zorder=zorder / 10,
            )
        case Pixels():
            extent = (chart.x.low, chart.x.high, chart.y.low, chart.y.high)
            axes.imshow(mark.rgb, extent=extent, aspect="auto", interpolation="bilinear")
        case Caption():
            _draw_caption(axes, mark)


def _draw_caption(axes: Axes, caption: Caption) -> None:
    effects = []
    if caption.halo:
        if fonts.drawable(caption.text) != printable(caption.text):
            return  # spelt out, a point's name would cover others
        effects.append(withStroke(linewidth=2, foreground=palette.MAP_PAPER, alpha=0.7))
    size = BODY_FONT if caption.bold and not caption.halo else SMALL_FONT
    axes.text(
        caption.x,
        caption.y,
        color=caption.colour,
        path_effects=effects,
        ha=caption.align,
        va="center",
        transform=axes.transAxes,
        zorder=4,
        **fonts.text_arguments(caption.text, size, caption.bold),
    )
