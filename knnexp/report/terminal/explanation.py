"""Why a row got its answer, in the terminal."""

from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean

from rich.console import Console

from knnexp.messages import counted, listing
from knnexp.report.terminal.summary import labelled, print_table, say
from knnexp.report.text import percent, shortened
from knnexp.results.manifest import Neighbour, Setting

COLUMNS_IN_TABLE = 4
HEADER_LENGTH = 20
OTHER_COLUMNS_WIDTH = 48


@dataclass(frozen=True)
class Stretch:
    """Neighbouring values of k that give one answer."""

    first: int
    last: int
    answer: str
    tied: bool


@dataclass(frozen=True)
class Explained:
    """One row's answer, which is None if the row has no feature, and the reasons for it."""

    name: str
    setting: Setting
    answer: str | None
    tied: bool = False
    target: str = ""
    neighbours: list[Neighbour] = field(default_factory=list)
    unlisted: int = 0  # further rows of the last tie group
    parts: dict[str, list[float]] = field(default_factory=dict)  # by column, for each neighbour
    tally: dict[str, float] = field(default_factory=dict)  # largest first; empty for regression
    stretches: list[Stretch] = field(default_factory=list)


def print_explanation(row: Explained, console: Console) -> None:
    console.print()
    name = f"{shortened(row.name)}: "
    if row.answer is None:
        say(console, name, ("no prediction", "bold"), ", as it has nothing to compare")
        return
    tie = " (a tied vote)" if row.tied else ""
    say(console, name, (shortened(row.answer), "bold green"), f"{tie}, with {row.setting.label}")
    means = {column: fmean(parts) for column, parts in row.parts.items()}
    columns = sorted(means, key=means.__getitem__, reverse=True)
    fitting = _fitting(columns, console.width)
    _print_neighbours(row, fitting, console)
    if len(columns) > len(fitting):
        parts = (f"{shortened(column)} {percent(means[column])}" for column in columns)
        labelled(console, "mean parts", listing(parts))
    if row.tally:
        votes = (f"{shortened(label)} {percent(share)}" for label, share in row.tally.items())
        labelled(console, "tally", listing(votes))
    for number, stretch in enumerate(row.stretches):
        labelled(console, "" if number else "as k grows", _stretch_words(stretch))


def _part_header(column: str) -> str:
    return f"{shortened(column, HEADER_LENGTH)} part"


def _fitting(columns: list[str], width: int) -> list[str]:
    """The leading columns whose parts have room in the table."""
    leading = columns[:COLUMNS_IN_TABLE]
    ends = accumulate(len(_part_header(column)) + 2 for column in leading)
    room = width - OTHER_COLUMNS_WIDTH
    return [column for column, end in zip(leading, ends, strict=True) if end <= room]


def _print_neighbours(row: Explained, columns: list[str], console: Console) -> None:
    figures = ["distance", "vote", *map(_part_header, columns)]
    lines = [
        [
            shortened(neighbour.name),
            shortened(neighbour.label),
            _distance(neighbour.distance),
            percent(neighbour.share),
            *(percent(row.parts[column][place]) for column in columns),
        ]
        for place, neighbour in enumerate(row.neighbours)
    ]
    print_table(console, ["neighbour", shortened(row.target), *figures], lines, figures)
    if row.unlisted:
        say(console, f"and {counted(row.unlisted, 'more row')} at the last distance", indent=2)
    if columns:
        say(console, ("A column's part is its share of the distance.", "dim"), indent=2)
    console.print()


def _distance(distance: float) -> str:
    return f"{distance:.6f}" if distance == 0 or 1e-3 <= distance < 1e9 else f"{distance:.6e}"


def _stretch_words(stretch: Stretch) -> str:
    ks = stretch.first if stretch.first == stretch.last else f"{stretch.first}..{stretch.last}"
    return f"k = {ks}: {shortened(stretch.answer)}{' (tied)' if stretch.tied else ''}"
