"""The diagram of mean ranks, after Demšar (2006). Its heights count lines of text, down from 0."""

import math
from typing import Any

from knnexp.report import palette
from knnexp.report.charts.axes import Axis
from knnexp.report.charts.marks import Caption, Chart, Line, Plate, Style
from knnexp.report.text import told_apart
from knnexp.results.compare.format import Across

THIN = Style(palette.INK, 1.0)
BAR = Style(palette.VALIDATION, 3.0, marker="o", size=7)
NAME_ROOM = 0.26  # of the width, on each side
MAX_NAMES = 40
MAX_TICKS = 12
SCALE_HEIGHT = -2
NOTE = (
    "Each contender stands at its mean rank, and 1 is best. Dots on one bar mark contenders that "
    "Wilcoxon's signed-rank test cannot tell apart, at 5% after Holm's adjustment."
)


def rank_plate(across: Across) -> Plate:
    """Chart the contenders' mean ranks, with bars that join those that cannot be told apart.

    It has no title or caption, so that it can go into a paper as it is.
    """
    rank_of = dict(zip(across.contenders[:MAX_NAMES], across.mean_ranks, strict=False))
    bars = [[rank_of[label] for label in group if label in rank_of] for group in across.groups]
    bars = [ranks for ranks in bars if len(ranks) > 1]
    contender_count = len(across.contenders)

    names_depth = 3.0 + 0.5 * len(bars)
    depth = names_depth + math.ceil(len(rank_of) / 2)
    x = Axis("", 1, contender_count).with_room(NAME_ROOM, NAME_ROOM)
    y = Axis("", -depth, -0.8)
    chart = Chart("mean rank (1 is best)", x, y, aspect=0.028 * depth)

    _add_scale(chart, contender_count)
    _add_names(chart, told_apart(list(rank_of), 22), list(rank_of.values()), names_depth)
    for index, ranks in enumerate(bars):
        chart.marks.append(Line(ranks, [-2.5 - 0.5 * index] * len(ranks), BAR))
    return Plate("", [chart])


def _add_scale(chart: Chart, contender_count: int) -> None:
    chart.marks.append(Line([1, contender_count], [SCALE_HEIGHT, SCALE_HEIGHT], THIN))
    step = math.ceil(contender_count / MAX_TICKS)
    for rank in range(1, contender_count + 1, step):
        chart.marks.append(Line([rank, rank], [SCALE_HEIGHT, -1.8], THIN))
        _add_text(chart, rank, -1.35, str(rank))


def _add_names(chart: Chart, names: list[str], mean_ranks: list[float], names_depth: float) -> None:
    """Name the better half on the left and the rest on the right, each joined to its rank."""
    left_count = math.ceil(len(names) / 2)
    for index, (name, rank) in enumerate(zip(names, mean_ranks, strict=True)):
        text = f"{name} ({rank:.2f})"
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
