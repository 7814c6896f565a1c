"""The critical-difference diagram (Demšar 2006). Its heights count lines of text, down from 0."""

import math
from typing import Any

import numpy as np

from knnexp.report import palette
from knnexp.report.charts.axes import Axis
from knnexp.report.charts.marks import Caption, Chart, Line, Plate, Style
from knnexp.report.text import shortened
from knnexp.results.compare.compare_format import Across
from knnexp.utils.arrays import Floats

THIN = Style(palette.INK, 1.0)
BAR = Style(palette.VALIDATION, 4.0)
NAME_ROOM = 0.26  # of the width, on each side
MAX_NAMES = 40
MAX_TICKS = 12
SCALE_HEIGHT = -2
NOTE = (
    "A bar joins those whose mean ranks are closer than Nemenyi's critical difference, at 5%. "
    "Wilcoxon's tests also weigh the size of each gap, and may part a pair that a bar joins."
)


def rank_plate(across: Across, title: str) -> Plate:
    """Chart the contenders' mean ranks, with bars that join those that cannot be told apart."""
    mean_ranks = np.mean(across.ranks, axis=0)[:MAX_NAMES]
    names = across.contenders[:MAX_NAMES]
    contender_count = len(across.contenders)
    critical_difference = across.critical_difference
    groups = _indistinguishable_groups(mean_ranks, critical_difference)

    names_depth = 3.0 + 0.5 * len(groups)
    depth = names_depth + math.ceil(len(names) / 2)
    x = Axis("", 1, max(contender_count, 1 + critical_difference)).with_room(NAME_ROOM, NAME_ROOM)
    y = Axis("", -depth, 0.5)
    chart = Chart("mean rank (1 is best)", x, y, aspect=0.028 * depth)

    _add_scale(chart, contender_count, critical_difference)
    _add_names(chart, names, mean_ranks, names_depth)
    for index, (first, last) in enumerate(groups):
        ends = [mean_ranks[first] - 0.03, mean_ranks[last] + 0.03]
        height = -2.5 - 0.5 * index
        chart.marks.append(Line(ends, [height, height], BAR))
    return Plate(title, [chart], text=[across.verdict], note=NOTE)


def _indistinguishable_groups(
    mean_ranks: Floats, critical_difference: float
) -> list[tuple[int, int]]:
    """Find the first and last index of each longest run of ranks within the critical difference."""
    last_indices = np.searchsorted(mean_ranks, mean_ranks + critical_difference) - 1
    groups = []
    for first, last in enumerate(last_indices):
        is_inside_previous = first > 0 and last <= last_indices[first - 1]
        if last > first and not is_inside_previous:
            groups.append((first, last))
    return groups


def _add_scale(chart: Chart, contender_count: int, critical_difference: float) -> None:
    """Add the scale of ranks, and above it a ruler as long as the critical difference."""
    chart.marks += [
        Line([1, contender_count], [SCALE_HEIGHT, SCALE_HEIGHT], THIN),
        Line([1, 1 + critical_difference], [-0.6, -0.6], THIN._replace(marker="o", size=3)),
    ]
    ruler_text = f"critical difference {critical_difference:.2f}"
    _add_text(chart, 1 + critical_difference / 2, 0, ruler_text)
    step = math.ceil(contender_count / MAX_TICKS)
    for rank in range(1, contender_count + 1, step):
        chart.marks.append(Line([rank, rank], [SCALE_HEIGHT, -1.8], THIN))
        _add_text(chart, rank, -1.35, str(rank))


def _add_names(chart: Chart, names: list[str], mean_ranks: Floats, names_depth: float) -> None:
    """Name the better half on the left and the rest on the right, each joined to its rank."""
    left_count = math.ceil(len(names) / 2)
    for index, (name, rank) in enumerate(zip(names, mean_ranks, strict=True)):
        text = f"{shortened(name, 22)} ({rank:.2f})"
        if index < left_count:
            height = -names_depth - index
            edge = float(chart.x.value_at(NAME_ROOM - 0.02))
            text = f"{text} "
            align = "right"
        else:
            height = -names_depth - (len(names) - 1 - index)
            edge = float(chart.x.value_at(1.02 - NAME_ROOM))
            text = f" {text}"
            align = "left"
        chart.marks.append(Line([rank, rank, edge], [SCALE_HEIGHT, height, height], THIN))
        _add_text(chart, edge, height, text, colour=palette.INK, align=align)


def _add_text(chart: Chart, rank: float, height: float, text: str, **style: Any) -> None:
    x = float(chart.x.position(rank))
    y = float(chart.y.position(height))
    chart.marks.append(Caption(x, y, text, **style))
