"""Charts as inline SVG, which needs no script. The style sheet gives the colours a dark twin."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from markupsafe import Markup, escape
from matplotlib.markers import MarkerStyle
from PIL import Image

from knnexp.report import palette
from knnexp.report.charts.marks import Area, Caption, Chart, Line, Mark, Pixels, Style
from knnexp.report.text import printable, shortened
from knnexp.utils.arrays import Floats

# Sizes are in pixels.
CHART_WIDTH = 310
DIAGRAM_WIDTH = 820
TOP_MARGIN = 6
RIGHT_MARGIN = 12
BOTTOM_MARGIN = 42
PIXELS_PER_POINT = 1.2
ANCHORS = {"left": "start", "center": "middle", "right": "end"}


def css_colour(colour: str) -> str:
    """Write a colour for CSS: as a variable, if a dark page changes it."""
    return f"var(--c{colour[1:]})" if colour in palette.DARK else colour


def data_uri(png: bytes) -> str:
    """Turn a PNG file's bytes into a URI that holds them."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def legend_sample_svg(style: Style) -> Markup:
    """Draw a legend's sample of a style: a short line, or else one marker."""
    if style.width:
        width = 26
        sample = _line(np.array([[0.0, 8], [width, 8]]), style._replace(size=0))
    else:
        width = 16
        sample = _line(np.array([[8.0, 8]]), style)
    return Markup(f'<svg class="key" width="{width}" height="16">{sample}</svg>')


def chart_svg(chart: Chart, layers: Mapping[int, Sequence[Mark]] | None = None) -> Markup:
    """Draw a chart. A slider over k shows one of the `layers` at a time, behind its marks."""
    width = DIAGRAM_WIDTH if chart.is_diagram else CHART_WIDTH
    height = round(width * chart.aspect)
    canvas = _Canvas(chart, width, height)
    longest_y_label = max((len(label) for _, label in chart.y.ticks), default=-2)
    left_margin = 28 + 8 * longest_y_label
    bottom_margin = 0 if chart.is_diagram else BOTTOM_MARGIN

    elements = [canvas.grid()]
    for k, marks in (layers or {}).items():
        elements.append(f'<g data-k="{k}">{canvas.marks(marks)}</g>')
    elements += [canvas.marks(chart.marks), canvas.y_tick_labels(), canvas.x_axis()]
    y_title = shortened(chart.y.title, 40)
    elements.append(_text(-height / 2, 8 - left_margin, y_title, ' transform="rotate(-90)"'))

    full_width = left_margin + width + RIGHT_MARGIN
    full_height = TOP_MARGIN + height + bottom_margin
    view_box = f"{-left_margin} {-TOP_MARGIN} {full_width} {full_height}"
    name = escape(printable(f"{chart.title} {chart.aside}"))
    attributes = f'class="chart" viewBox="{view_box}" role="img" aria-label="{name}"'
    if chart.readout:
        attributes += f' tabindex="0" data-readout="{escape(canvas.readout_json())}"'
        elements.append(f'<path class="cursor" d="M0 0V{height}"/>')
    return Markup(f"<svg {attributes}>{''.join(elements)}</svg>")


@dataclass
class _Canvas:
    """Writes the parts of a chart as SVG elements, in pixels from the plot's top left corner."""

    chart: Chart
    width: int
    height: int

    def grid(self) -> str:
        path = "".join(f"M0 {y:.1f}H{self.width}" for y in self._y_tick_pixels())
        return f'<path class="grid" d="{path}"/>'

    def y_tick_labels(self) -> str:
        ticks = zip(self._y_tick_pixels(), self.chart.y.ticks, strict=True)
        return "".join(_text(-6, y, label, ' text-anchor="end"') for y, (_, label) in ticks)

    def x_axis(self) -> str:
        axis = self.chart.x
        elements = []
        for tick, label in axis.ticks:
            attributes = ' class="strong"' if tick == axis.bold_tick else ""
            elements.append(_text(self._x_pixel(tick), self.height + 13, label, attributes))
        if not self.chart.is_diagram:
            elements.append(f'<path class="axis" d="M0 {self.height}H{self.width}"/>')
            elements.append(_text(self.width / 2, self.height + 32, shortened(axis.title, 44)))
        return "".join(elements)

    def readout_json(self) -> str:
        """List each tooltip's place and lines, for the page's script."""
        tooltips = []
        for x, lines in sorted(self.chart.readout.items()):
            tooltips.append([round(self._x_pixel(x), 1), [printable(line) for line in lines]])
        return json.dumps(tooltips, ensure_ascii=False)

    def marks(self, marks: Sequence[Mark]) -> str:
        return "".join(self._mark(mark) for mark in marks)

    def _mark(self, mark: Mark) -> str:
        match mark:
            case Line():
                return _line(self._points(mark.x, mark.y), mark.style, mark.label)
            case Area():
                return self._area(mark)
            case Pixels():
                return self._image(mark)
            case Caption():
                return self._caption(mark)

    def _area(self, area: Area) -> str:
        lower = self._points(area.x, area.low)
        upper = self._points(area.x, area.high)
        is_finite = np.isfinite(lower + upper).all(axis=1)
        outline = _path(np.vstack([lower[is_finite], upper[is_finite][::-1]]))
        return f'<path d="{outline}" fill="{css_colour(area.colour)}" opacity="{area.opacity}"/>'

    def _image(self, pixels: Pixels) -> str:
        png = io.BytesIO()
        Image.fromarray(pixels.rgb).save(png, "png", compress_level=3)
        uri = data_uri(png.getvalue())
        return f'<image width="{self.width}" height="{self.height}" href="{uri}"/>'

    def _caption(self, caption: Caption) -> str:
        bold = "bold" if caption.bold else ""
        halo = "halo" if caption.halo else ""
        attributes = (
            f' text-anchor="{ANCHORS[caption.align]}" class="{bold} {halo}"'
            f' style="fill:{css_colour(caption.colour)}"'
        )
        x = self.width * caption.x
        y = self.height * (1 - caption.y)
        return _text(x, y, caption.text, attributes)

    def _x_pixel(self, x: float) -> float:
        return self.width * float(self.chart.x.position(x))

    def _y_tick_pixels(self) -> Floats:
        ticks = [tick for tick, _ in self.chart.y.ticks]
        return self.height * (1 - self.chart.y.position(ticks))

    def _points(self, x: object, y: object) -> Floats:
        across, up = np.broadcast_arrays(self.chart.x.position(x), self.chart.y.position(y))
        return np.column_stack([self.width * across, self.height * (1 - up)])


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(printable(text))}</text>'


def _path(points: Floats) -> str:
    """Write the path through the points, with a break at each NaN."""
    is_finite = np.isfinite(points).all(axis=1)
    follows_finite = np.append(False, is_finite)[:-1]
    commands = np.where(follows_finite, "L", "M")
    steps = zip(commands[is_finite], points[is_finite].tolist(), strict=True)
    return "".join(f"{command}{x:.1f} {y:.1f}" for command, (x, y) in steps)


def _line(points: Floats, style: Style, label: str = "") -> str:
    """Draw the line through the points, and their markers, as far as the style has either."""
    tooltip = f"<title>{escape(printable(label))}</title>" if label else ""
    elements = []
    if style.width:
        width = style.width * PIXELS_PER_POINT
        dashes = " ".join(f"{dash * width:.1f}" for dash in style.dashes) or "none"
        stroke = f'{_stroke(style.colour, style.width)} stroke-dasharray="{dashes}"'
        elements.append(f'<path d="{_path(points)}" fill="none" {stroke}>{tooltip}</path>')
    if style.size:
        outline = _marker_outline(style.marker, style.size * PIXELS_PER_POINT)
        centres = points[np.isfinite(points).all(axis=1)].tolist()
        markers = "".join(f"M{x:.1f} {y:.1f}{outline}" for x, y in centres)
        edge = _stroke(style.edge, style.edge_width)
        fill = f'fill="{css_colour(style.colour)}" opacity="{style.opacity}"'
        elements.append(f'<path d="{markers}" {fill} {edge}>{tooltip}</path>')
    return "".join(elements)


def _stroke(colour: str, width_in_points: float) -> str:
    return f'stroke="{css_colour(colour)}" stroke-width="{width_in_points * PIXELS_PER_POINT:.1f}"'


@cache
def _marker_outline(marker: str, size: float) -> str:
    """Write the path of a matplotlib marker, relative to its centre."""
    if marker == "o":
        radius = round(size / 2, 1)
        return f"m{-radius} 0a{radius} {radius} 0 1 1 0 .01z"
    shape = MarkerStyle(marker)
    (closed_polygon,) = shape.get_path().to_polygons(shape.get_transform())
    corners = np.asarray(closed_polygon)[:-1] * (size, -size)
    steps = np.diff(corners, axis=0, prepend=0)
    return "m" + " ".join(f"{x:.1f} {y:.1f}" for x, y in steps) + "z"
