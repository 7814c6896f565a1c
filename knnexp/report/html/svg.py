"""Charts as inline SVG, which needs no script. The style sheet gives the colours a dark twin."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from markupsafe import Markup, escape
from matplotlib.markers import MarkerStyle
from PIL import Image

from knnexp.report import palette
from knnexp.report.charts.marks import Area, Caption, Chart, Line, Mark, Pixels, Style
from knnexp.report.text import printable, shortened
from knnexp.utils.arrays import Floats

WIDTH, WIDE, TOP, RIGHT, FOOT = 310, 820, 6, 12, 42
PIXELS_IN_A_POINT = 1.2
ANCHORS = {"left": "start", "center": "middle", "right": "end"}


def colour(value: str) -> str:
    return f"var(--c{value[1:]})" if value in palette.DARK else value


def data_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def key_svg(style: Style) -> Markup:
    """A legend's sample."""
    points = np.array([[0.0, 8], [26, 8]]) if style.width else np.array([[8.0, 8]])
    drawn = _line(points, style._replace(size=0) if style.width else style, "")
    return Markup(f'<svg class="key" width="{26 if style.width else 16}" height="16">{drawn}</svg>')


def chart_svg(chart: Chart, layers: Mapping[int, Sequence[Mark]] | None = None) -> Markup:
    """A slider shows one of the `layers` at a time, behind the chart's own marks."""
    width = WIDTH if chart.x.title else WIDE
    height, x, y = round(width * chart.aspect), chart.x, chart.y
    left = 28 + 8 * max((len(label) for _, label in y.ticks), default=-2)

    def drawn(marks: Sequence[Mark]) -> str:
        return "".join(_mark(mark, chart, width, height) for mark in marks)

    def text(across: float, down: float, words: str, more: str = "") -> str:
        return f'<text x="{across:.0f}" y="{down:.0f}"{more}>{escape(printable(words))}</text>'

    rows = height * (1 - y.position([at for at, _ in y.ticks]))
    parts = [f'<path class="grid" d="{"".join(f"M0 {row:.1f}H{width}" for row in rows)}"/>']
    parts += [f'<g data-k="{k}">{drawn(marks)}</g>' for k, marks in (layers or {}).items()]
    parts.append(drawn(chart.marks))
    parts += [
        text(-6, row, label, ' text-anchor="end"')
        for row, (_, label) in zip(rows, y.ticks, strict=True)
    ]
    for at, label in x.ticks:
        parts.append(
            text(
                width * float(x.position(at)),
                height + 13,
                label,
                ' class="strong"' * (at == x.strong),
            )
        )
    if x.title:
        parts += [
            f'<path class="axis" d="M0 {height}H{width}"/>',
            text(width / 2, height + 32, shortened(x.title, 44)),
        ]
    parts.append(text(-height / 2, 8 - left, shortened(y.title, 40), ' transform="rotate(-90)"'))
    said = [
        [round(width * float(x.position(at)), 1), list(map(printable, lines))]
        for at, lines in sorted(chart.readout.items())
    ]
    readout = (
        f' tabindex="0" data-readout="{escape(json.dumps(said, ensure_ascii=False))}"'
        if said
        else ""
    )
    box = f"{-left} {-TOP} {left + width + RIGHT} {TOP + height + (FOOT if x.title else 0)}"
    name = escape(printable(f"{chart.title} {chart.aside}"))
    cursor = f'<path class="cursor" d="M0 0V{height}"/>' * bool(said)
    return Markup(
        f'<svg class="chart" viewBox="{box}" role="img" aria-label="{name}"{readout}>'
        f"{''.join(parts)}{cursor}</svg>"
    )


def _mark(mark: Mark, chart: Chart, width: int, height: int) -> str:
    def placed(x: object, y: object) -> Floats:
        across, up = np.broadcast_arrays(chart.x.position(x), chart.y.position(y))
        return np.column_stack([width * across, height * (1 - up)])

    match mark:
        case Line(x, y, style, label):
            return _line(placed(x, y), style, label)
        case Area(x, low, high, fill, opacity):
            lower, upper = placed(x, low), placed(x, high)
            known = np.isfinite(lower + upper).all(axis=1)
            outline = _path(np.vstack([lower[known], upper[known][::-1]]))
            return f'<path d="{outline}" fill="{colour(fill)}" opacity="{opacity}"/>'
        case Pixels(rgb):
            Image.fromarray(rgb).save(png := io.BytesIO(), "png", compress_level=3)
            return f'<image width="{width}" height="{height}" href="{data_uri(png.getvalue())}"/>'
        case Caption(x, y, text, ink, align, bold, halo):
            place = f'x="{width * x:.0f}" y="{height * (1 - y):.0f}" text-anchor="{ANCHORS[align]}"'
            kind = f'class="{"bold" * bold} {"halo" * halo}" style="fill:{colour(ink)}"'
            return f"<text {place} {kind}>{escape(printable(text))}</text>"


def _path(points: Floats) -> str:
    """NaN lifts the pen."""
    known = np.isfinite(points).all(axis=1)
    pens = np.where(np.append(False, known)[:-1], "L", "M")[known]
    return "".join(
        f"{pen}{x:.1f} {y:.1f}" for pen, (x, y) in zip(pens, points[known].tolist(), strict=True)
    )


def _line(points: Floats, style: Style, label: str) -> str:
    parts, width = [], style.width * PIXELS_IN_A_POINT
    title = f"<title>{escape(printable(label))}</title>" if label else ""
    if width:
        dashes = " ".join(f"{dash * width:.1f}" for dash in style.dashes) or "none"
        stroke = f'{_stroke(style.colour, style.width)} stroke-dasharray="{dashes}"'
        parts.append(f'<path d="{_path(points)}" fill="none" {stroke}>{title}</path>')
    if style.size:
        outline = _outline(style.marker, style.size * PIXELS_IN_A_POINT)
        shapes = "".join(
            f"M{x:.1f} {y:.1f}{outline}"
            for x, y in points[np.isfinite(points).all(axis=1)].tolist()
        )
        edge = _stroke(style.edge, style.edge_width)
        fill = f'fill="{colour(style.colour)}" opacity="{style.opacity}"'
        parts.append(f'<path d="{shapes}" {fill} {edge}>{title}</path>')
    return "".join(parts)


def _stroke(ink: str, points: float) -> str:
    return f'stroke="{colour(ink)}" stroke-width="{points * PIXELS_IN_A_POINT:.1f}"'


@cache
def _outline(marker: str, size: float) -> str:
    """From its centre, the marker that the figures draw."""
    if marker == "o":
        radius = round(size / 2, 1)
        return f"m{-radius} 0a{radius} {radius} 0 1 1 0 .01z"
    shape = MarkerStyle(marker)
    (corners,) = shape.get_path().to_polygons(shape.get_transform())
    steps = np.diff(np.asarray(corners)[:-1] * (size, -size), axis=0, prepend=0)
    return "m" + " ".join(f"{x:.1f} {y:.1f}" for x, y in steps) + "z"
