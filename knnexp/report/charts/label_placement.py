"""Names on a square chart, placed so that none covers another."""

from collections.abc import Iterator, Sequence

import numpy as np

from knnexp.report import palette
from knnexp.report.charts.marks import Caption
from knnexp.report.text import shortened, text_width
from knnexp.utils.arrays import Floats

# Sizes are fractions of the chart's side.
LABEL_HEIGHT, CHARACTER_WIDTH, MARK_RADIUS = 0.038, 0.021, 0.019
LABEL_CHARACTERS = 16
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))

Box = tuple[float, float, float, float]  # left, bottom, right, top


def place_labels(
    names: Sequence[str], marks: Floats, emphasised: int, lines: Sequence[Floats] = ()
) -> list[Caption]:
    """Name the first marks, each on a free side. One with no free side goes unnamed.

    The first `emphasised` marks are larger, and their names bold. Of the free sides, a name takes
    the one that `lines`, each given by its two ends, cross least.
    """
    radii = np.where(np.arange(len(marks)) < emphasised, 1.6 * MARK_RADIUS, MARK_RADIUS)
    taken = np.hstack([marks - 0.8 * radii[:, None], marks + 0.8 * radii[:, None]])
    along_lines = np.tile(np.reshape([np.linspace(a, b, 40) for a, b in lines], (-1, 2)), 2)
    labels = []
    for index, name in enumerate(names):
        bold, text = index < emphasised, shortened(name, LABEL_CHARACTERS)
        width = CHARACTER_WIDTH * text_width(text) * (1 + 0.15 * bold)
        free = [b for b in _boxes_around(marks[index], radii[index], width) if _is_free(b, taken)]
        if free:
            left, bottom, right, top = min(free, key=lambda box: _overlaps(box, along_lines))
            taken = np.vstack([taken, (left, bottom, right, top)])
            centre = (left + right) / 2, (bottom + top) / 2
            labels.append(Caption(*centre, text, palette.ON_MAP, bold=bold, halo=True))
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
