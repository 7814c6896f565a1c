"""The critical-difference diagram (Demšar 2006)."""

import numpy as np

from knnexp.report import palette
from knnexp.report.charts.axes import Axis
from knnexp.report.charts.marks import Caption, Chart, Line, Plate, Style
from knnexp.report.text import shortened
from knnexp.results.compare.compare_format import Across

THIN, BAR = Style(palette.INK, 1.0), Style(palette.VALIDATION, 4.0)
NAME_ROOM = 0.26  # of the width, on each side
MOST_NAMES = 40


def rank_plate(across: Across, title: str) -> Plate:
    ranks, names = np.mean(across.ranks, axis=0)[:MOST_NAMES], across.contenders[:MOST_NAMES]
    count, apart = len(across.contenders), across.critical_difference
    # Each bar joins a longest run of contenders whose ranks lie within the critical difference.
    ends = np.searchsorted(ranks, ranks + apart) - 1
    bars = [(a, b) for a, b in enumerate(ends) if b > a and (not a or b > ends[a - 1])]
    top, left = 3.0 + 0.5 * len(bars), -(-len(names) // 2)
    x = Axis("", 1, max(count, 1 + apart)).with_room(NAME_ROOM, NAME_ROOM)
    y = Axis("", -(top + left), 0.5)
    chart = Chart("mean rank (1 is best)", x, y, aspect=0.028 * (top + left))

    def write(at: float, height: float, text: str, **style: str) -> None:
        chart.marks.append(Caption(float(x.position(at)), float(y.position(height)), text, **style))  # type: ignore[arg-type]

    chart.marks += [
        Line([1, count], [-2, -2], THIN),
        Line([1, 1 + apart], [-0.6] * 2, THIN._replace(marker="o", size=3)),
    ]
    write(1 + apart / 2, 0, f"critical difference {apart:.2f}")
    for rank in range(1, count + 1, -(-count // 12)):
        chart.marks.append(Line([rank, rank], [-2, -1.8], THIN))
        write(rank, -1.35, str(rank))
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        is_left = place < left
        height = -top - (place if is_left else len(names) - 1 - place)
        edge = float(x.value(NAME_ROOM - 0.02 if is_left else 1.02 - NAME_ROOM))
        chart.marks.append(Line([rank, rank, edge], [-2, height, height], THIN))
        text = f"{shortened(name, 22)} ({rank:.2f})"
        write(
            edge,
            height,
            f"{text} " if is_left else f" {text}",
            colour=palette.INK,
            align="right" if is_left else "left",
        )
    for place, (a, b) in enumerate(bars):
        chart.marks.append(Line([ranks[a] - 0.03, ranks[b] + 0.03], [-2.5 - 0.5 * place] * 2, BAR))
    note = (
        "A bar joins those whose mean ranks are closer than Nemenyi's critical difference, at 5%. "
        "Wilcoxon's tests also weigh the size of each gap, and may part a pair that a bar joins."
    )
    return Plate(title, [chart], text=[across.verdict], note=note)
