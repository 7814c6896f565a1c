"""Why a row got its answer, in the terminal."""

from itertools import accumulate
from statistics import fmean

from rich.console import Console

from knnexp.messages import counted, listing
from knnexp.model.serving.explain import Explanation, Stretch
from knnexp.report import wording
from knnexp.report.terminal.printing import labelled, print_table, say
from knnexp.report.text import NO_VALUE, percent, shortened

HEADER_LENGTH, CELL_LENGTH, TEXT_LENGTH = 20, 20, 60
OTHER_COLUMNS_WIDTH = 42
PART_WIDTH = 8


def print_explanation(row: Explanation, console: Console) -> None:
    console.print()
    name = f"{shortened(row.name)}: "
    if row.answer is None:
        say(console, name, ("no prediction", "bold"), ", as it has nothing to compare")
        return
    tie = " (a tied vote)" if row.tied else ""
    say(console, name, (shortened(row.answer), "bold green"), f"{tie}, with {row.model}")
    shown = _print_neighbours(row, console)
    if row.parts.keys() - shown:
        means = sorted(
            ((fmean(parts), column) for column, parts in row.parts.items()), reverse=True
        )
        labelled(
            console, "mean parts", listing(f"{shortened(c)} {percent(mean)}" for mean, c in means)
        )
    if row.tally:
        labelled(console, "tally", wording.tally(row.tally))
    for number, stretch in enumerate(row.stretches):
        labelled(console, "" if number else "as k grows", _stretch_words(stretch))


def _print_neighbours(row: Explanation, console: Console) -> list[str]:
    """Returns the columns that had room."""
    length = TEXT_LENGTH if len(row.cells) == 1 else CELL_LENGTH
    cells = {
        column: [
            shortened(own, length),
            *(shortened(n.cells[place], length) for n in row.neighbours),
        ]
        for place, (column, own) in enumerate(row.cells.items())
    }
    for column in cells.keys() & row.parts.keys():
        parts = zip(cells[column][1:], row.parts[column], strict=True)
        cells[column][1:] = [f"{text} {f'({percent(part)})':>7}" for text, part in parts]
        cells[column][0] += " " * PART_WIDTH
    headers = {column: shortened(column, HEADER_LENGTH) for column in cells}
    ends = accumulate(max(map(len, [headers[column], *own])) + 2 for column, own in cells.items())
    columns = [
        c for c, end in zip(cells, ends, strict=True) if end <= console.width - OTHER_COLUMNS_WIDTH
    ]
    lines = [["(this row)", "", "", ""]] + [
        [shortened(n.name), shortened(n.label), _distance(n.distance), percent(n.share)]
        for n in row.neighbours
    ]
    lines = [
        [*line, *(cells[column][place] for column in columns)] for place, line in enumerate(lines)
    ]
    figures = ["distance", "vote", *(headers[column] for column in columns)]
    print_table(
        console, ["neighbour", shortened(row.target), *figures], lines[not columns :], figures
    )
    if row.unlisted:
        say(
            console,
            f"and {counted(row.unlisted, 'more row')}, with less say or at the last distance",
            indent=2,
        )
    notes = ["In brackets, a column's part of the distance."] * bool(columns and row.parts)
    notes += ["A local fit may count a row against its label."] * any(
        n.share < 0 for n in row.neighbours
    )
    if notes:
        say(console, (" ".join(notes), "dim"), indent=2)
    console.print()
    return columns


def _distance(distance: float | None) -> str:
    if distance is None:
        return NO_VALUE
    return f"{distance:.6f}" if distance == 0 or 1e-3 <= distance < 1e9 else f"{distance:.6e}"


def _stretch_words(stretch: Stretch) -> str:
    ks = stretch.first if stretch.first == stretch.last else f"{stretch.first}..{stretch.last}"
    return f"k = {ks}: {shortened(stretch.answer)}{' (tied)' if stretch.tied else ''}"
