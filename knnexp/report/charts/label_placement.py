"""Names on a square chart, placed so that none covers another."""

from collections.abc import Iterator, Sequence

import numpy as np

from knnexp.report import palette
from knnexp.report.charts.marks import Caption
from knnexp.report.text import shortened, text_width
from knnexp.utils.arrays import Floats

# Sizes are fractions of the chart's side.
LABEL_HEIGHT = 0.038
CHARACTER_WIDTH = 0.021
MARK_RADIUS = 0.019

MAX_LABEL_LENGTH = 16
SAMPLES_PER_LINE = 40
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))

Box = tuple[float, float, float, float]  # left, bottom, right, top


def place_labels(
    names: Sequence[str], points: Floats, emphasised: int, lines: Sequence[Floats] = ()
) -> list[Caption]:
    """Put a name beside each of the first points. One with no free side goes unnamed.

    The first `emphasised` points are larger, and their names bold. Of the free sides, a name takes
    the one that `lines`, each given by its two ends, cross least.
    """
    radii = np.where(np.arange(len(points)) < emphasised, 1.6 * MARK_RADIUS, MARK_RADIUS)
    half_sides = 0.8 * radii[:, None]
    occupied = np.hstack([points - half_sides, points + half_sides])
    line_boxes = _boxes_along(lines)
    labels = []
    for index, name in enumerate(names):
        is_bold = index < emphasised
        text = shortened(name, MAX_LABEL_LENGTH)
        width = CHARACTER_WIDTH * text_width(text)
        if is_bold:
            width *= 1.15
        candidates = _boxes_around(points[index], radii[index], width)
        free_boxes = [box for box in candidates if _is_free(box, occupied)]
        if not free_boxes:
            continue
        best_box = min(free_boxes, key=lambda box: _count_overlaps(box, line_boxes))
        occupied = np.vstack([occupied, best_box])
        left, bottom, right, top = best_box
        x = (left + right) / 2
        y = (bottom + top) / 2
        labels.append(Caption(x, y, text, palette.MAP_INK, bold=is_bold, halo=True))
    return labels


def _boxes_along(lines: Sequence[Floats]) -> Floats:
    """Sample points along the lines, each as a box of no size."""
    samples = [np.linspace(start, end, SAMPLES_PER_LINE) for start, end in lines]
    points = np.reshape(samples, (-1, 2))
    return np.hstack([points, points])


def _is_free(box: Box, occupied: Floats) -> bool:
    is_inside_chart = min(box) > 0.005 and max(box) < 0.995
    return is_inside_chart and _count_overlaps(box, occupied) == 0


def _count_overlaps(box: Box, others: Floats) -> int:
    starts_before_end = others[:, :2] < box[2:]
    ends_after_start = others[:, 2:] > box[:2]
    return int((starts_before_end & ends_after_start).all(axis=1).sum())


def _boxes_around(point: Floats, radius: float, width: float) -> Iterator[Box]:
    """Yield the places where a name could go, in order of preference."""
    half_size = np.array([width / 2 + 0.004, 0.55 * LABEL_HEIGHT])
    for dx, dy in DIRECTIONS:
        is_diagonal = dx != 0 and dy != 0
        clearance = radius * (0.85 if is_diagonal else 1.1)
        centre = point + (dx, dy) * (half_size + clearance)
        if dx == 0:  # above or below, a name may slide along to stay inside
            centre[0] = np.clip(centre[0], half_size[0] + 0.006, 0.994 - half_size[0])
        left, bottom = centre - half_size
        right, top = centre + half_size
        yield left, bottom, right, top
