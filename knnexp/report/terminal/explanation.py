"""Why a row got its prediction, in the terminal."""

from statistics import fmean

from rich.console import Console

from knnexp.messages import counted, listing
from knnexp.model.serving.explain import Explanation, Stretch
from knnexp.report import wording
from knnexp.report.terminal.printing import labelled, print_table, say
from knnexp.report.text import NO_VALUE, percent, shortened
from knnexp.utils.number_format import figure

MAX_HEADER_LENGTH = 24
MAX_CELL_LENGTH = 20
MAX_LONE_CELL_LENGTH = 60  # where there is only one feature
FIXED_COLUMNS_WIDTH = 42  # the neighbour, its label, its distance and its vote
DISTANCE_PART_WIDTH = 8
VALUATION_WIDTH = 38


def print_explanation(row: Explanation, console: Console) -> None:
    """Print a row's prediction, its neighbours, their votes, and how it changes with k."""
    console.print()
    name = f"{shortened(row.name)}: "
    if row.answer is None:
        say(console, name, ("no prediction", "bold"), ", as it has nothing to compare")
        return
    tie = " (a tied vote)" if row.tied else ""
    say(console, name, (shortened(row.answer), "bold green"), f"{tie}, with {row.model}")

    if row.interval:
        level, low, high = row.interval
        bounds = f"{figure(low, high)} to {figure(high)}"
        say(console, f"{percent(level)} of such rows lie in the range {bounds}.", indent=2)

    room = console.width - FIXED_COLUMNS_WIDTH
    if any(neighbour.adjusted is not None for neighbour in row.neighbours):
        room -= VALUATION_WIDTH
    features = _shown_columns(row)
    room -= sum(max(map(len, [name, *cells])) + 2 for name, cells in features.items())
    features |= _features_that_fit(row, room)
    _print_neighbours(console, row, features)
    _print_notes(console, row, shows_features=bool(features))
    console.print()
    if any(column not in features for column in row.parts):
        labelled(console, "mean parts", _mean_distance_parts(row))
    if row.tally:
        labelled(console, "tally", wording.tally(row.tally))
    for index, stretch in enumerate(row.stretches):
        labelled(console, "as k grows" if index == 0 else "", _describe_stretch(stretch))


def _shown_columns(row: Explanation) -> dict[str, list[str]]:
    """Return the cells under `show`, of the row and then of each neighbour, by column."""
    all_shown = [row.shown, *(neighbour.shown for neighbour in row.neighbours)]
    names = dict.fromkeys(name for shown in all_shown for name in shown)
    return {
        name: [shortened(shown.get(name, ""), MAX_LONE_CELL_LENGTH) for shown in all_shown]
        for name in names
    }


def _features_that_fit(row: Explanation, room: int) -> dict[str, list[str]]:
    """Return the cells of as many features as fit in `room` characters, by column."""
    features = {}
    for index, column in enumerate(row.cells):
        cells = _feature_cells(row, index, column)
        header = shortened(column, MAX_HEADER_LENGTH)
        room -= max(len(text) for text in [header, *cells]) + 2
        if room < 0:
            break
        features[column] = cells
    return features


def _feature_cells(row: Explanation, index: int, column: str) -> list[str]:
    """Write one feature of the row and then of each neighbour, with its part of the distance."""
    length = MAX_LONE_CELL_LENGTH if len(row.cells) == 1 else MAX_CELL_LENGTH
    row_cell = shortened(row.cells[column], length)
    neighbour_cells = [shortened(neighbour.cells[index], length) for neighbour in row.neighbours]
    if column not in row.parts:
        return [row_cell, *neighbour_cells]
    cells = [row_cell + " " * DISTANCE_PART_WIDTH]
    for cell, part in zip(neighbour_cells, row.parts[column], strict=True):
        cells.append(cell + f" ({percent(part)})".rjust(DISTANCE_PART_WIDTH))
    return cells


def _print_neighbours(console: Console, row: Explanation, features: dict[str, list[str]]) -> None:
    lines = [["(this row)", "", "", ""]]
    for neighbour in row.neighbours:
        distance = _format_distance(neighbour.distance)
        vote = percent(neighbour.share)
        lines.append([shortened(neighbour.name), shortened(neighbour.label), distance, vote])
    if any(neighbour.adjusted is not None for neighbour in row.neighbours):
        features = _valuation(row) | features
    for cells in features.values():
        for line, cell in zip(lines, cells, strict=True):
            line.append(cell)
    if not features:
        del lines[0]  # the row itself has nothing to show but its features
    feature_headers = [shortened(column, MAX_HEADER_LENGTH) for column in features]
    print_table(
        console, ["neighbour", shortened(row.target)], ["distance", "vote", *feature_headers], lines
    )
    if row.unlisted:
        more_rows = counted(row.unlisted, "more row")
        say(console, f"and {more_rows}, with less say or at the last distance", indent=2)


def _valuation(row: Explanation) -> dict[str, list[str]]:
    """Show each neighbour as a valuer would: what its differences are worth, and the result."""
    like = float(row.answer or 0)
    differences = [""]
    results = [""]
    for neighbour in row.neighbours:
        assert neighbour.adjusted is not None
        difference = neighbour.adjusted - float(neighbour.label)
        size = figure(abs(difference), like)
        sign = "+" if difference > 0 else "-"
        differences.append(size if size == figure(0, like) else sign + size)
        results.append(figure(neighbour.adjusted, like))
    return {"differences are worth": differences, "adjusted value": results}


def _print_notes(console: Console, row: Explanation, shows_features: bool) -> None:
    notes = []
    if shows_features and row.parts:
        notes.append("In brackets, a column's part of the distance.")
    if any(neighbour.share < 0 for neighbour in row.neighbours):
        notes.append("A local fit may count a row against its label.")
    if any(neighbour.adjusted is not None for neighbour in row.neighbours):
        notes.append("The answer is the mean of the adjusted values, weighted by the vote.")
    if notes:
        say(console, (" ".join(notes), "dim"), indent=2)


def _mean_distance_parts(row: Explanation) -> str:
    """List the columns by their mean part of the neighbours' distances, the largest first."""
    means = [(fmean(parts), column) for column, parts in row.parts.items()]
    means.sort(reverse=True)
    return listing(f"{shortened(column)} {percent(mean)}" for mean, column in means)


def _format_distance(distance: float | None) -> str:
    if distance is None:
        return NO_VALUE
    if distance == 0 or 1e-3 <= distance < 1e9:
        return f"{distance:.6f}"
    return f"{distance:.6e}"


def _describe_stretch(stretch: Stretch) -> str:
    ks = str(stretch.first)
    if stretch.last != stretch.first:
        ks += f"..{stretch.last}"
    tie = " (tied)" if stretch.tied else ""
    return f"k = {ks}: {shortened(stretch.answer)}{tie}"
