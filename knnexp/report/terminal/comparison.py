"""Several runs in the terminal: a comparison, and the list of those stored."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from knnexp.report import wording
from knnexp.report.study_table import study_rows
from knnexp.report.terminal.printing import heading, labelled, print_table, say
from knnexp.report.text import number, shortened, told_apart
from knnexp.results.compare.compare_format import Across, Board, Comparison
from knnexp.results.format.manifest import Manifest

MOST_ROWS, MOST_COLUMNS = 15, 10
ALL_PAIRS_UP_TO = 3


def print_comparison(comparison: Comparison, console: Console) -> None:
    for warning in comparison.warnings:
        labelled(console, "warning", warning, "yellow")
    if comparison.across:
        print_across(console, comparison.across, comparison.by or "run")
        say(
            console,
            ("With --out DIR, the page has every pair, and each dataset's own tests.", "dim"),
        )
        return
    for board in comparison.boards:
        _print_board(console, comparison, board)
        _print_verdicts(console, comparison, board)
    if comparison.ranks:
        heading(console, "Mean ranks", f"over {comparison.ranks[0].datasets} datasets; 1 is best")
        rows = [[shortened(r.label), f"{r.mean_rank:.2f}", str(r.wins)] for r in comparison.ranks]
        print_table(console, [comparison.by or "run", "rank", "wins"], rows, ["rank", "wins"])
    if len(comparison.runs) > 1:
        _print_differences(console, comparison)
    console.print()
    for note in filter(None, [wording.tests_used(comparison.pairs), *comparison.notes]):
        say(console, (note, "dim"))


def print_across(console: Console, across: Across, what: str) -> None:
    heading(console, f"Each {what} over the datasets", "validation scores; * is the best")
    names = told_apart(
        across.contenders[:MOST_COLUMNS], max(console.width // (len(across.contenders) + 2), 10)
    )
    rows = [
        [
            shortened(name, 24),
            *(text + ("*" if is_best else " ") for text, is_best in cells[:MOST_COLUMNS]),
        ]
        for name, cells in study_rows(across)
    ]
    print_table(console, ["dataset", *names], rows, names)
    _print_rest(console, len(across.contenders) - MOST_COLUMNS, "contenders")
    console.print()
    say(console, (across.verdict, "bold"))


def _print_board(console: Console, comparison: Comparison, board: Board) -> None:
    like = board.contenders[0].validation
    baseline = "" if board.baseline is None else f"; baseline {number(board.baseline, like)}"
    heading(
        console, shortened(board.dataset), wording.score_axis_title(board.score_info) + baseline
    )
    figures = ["validation", "se", *([] if comparison.by else ["corrected"])]
    rows = [
        [
            shortened(contender.label),
            contender.model,
            *(number(getattr(contender, figure), like) for figure in figures),
        ]
        for contender in board.contenders[:MOST_ROWS]
    ]
    print_table(console, [comparison.by or "run", "model", *figures], rows, figures)
    _print_rest(console, len(board.contenders) - MOST_ROWS, "contenders")


def _print_verdicts(console: Console, comparison: Comparison, board: Board) -> None:
    pairs = wording.pairs_on(comparison, board)
    shown = pairs if len(pairs) <= ALL_PAIRS_UP_TO else wording.leading_pairs(comparison, board)
    if shown:
        console.print()
    for pair in shown[:MOST_ROWS]:
        say(console, (pair.verdict, "bold" if pair.better else ""), indent=2)
        if evidence := wording.evidence(pair, board):
            say(console, (evidence, "dim"), indent=4)
    _print_rest(console, len(pairs) - len(shown[:MOST_ROWS]), "pairs")


def _print_rest(console: Console, count: int, what: str) -> None:
    if count > 0:
        say(
            console,
            (f"With --out DIR, the page has all the {what}: {count:,} more.", "dim"),
            indent=2,
        )


def _print_differences(console: Console, comparison: Comparison) -> None:
    heading(console, "What differs")
    if not comparison.differences:
        say(console, "Nothing: the runs have the same config, data and plugins.", indent=2)
    width = max(len(shortened(run)) for run in comparison.runs)
    for difference in comparison.differences:
        say(console, (f"{difference.section}: ", "dim"), difference.key, indent=2)
        for run, value in zip(comparison.runs, difference.values, strict=True):
            say(console, (shortened(run).ljust(width + 2), "dim"), shortened(value, 200), indent=4)


def print_runs(runs: Sequence[tuple[Path, Manifest | str]], console: Console) -> None:
    """Each path stands whole on a line of its own, ready to be copied into a command."""
    if not runs:
        say(console, "There are no stored runs. `knnexp run` makes one.")
    for folder, manifest in runs:
        if isinstance(manifest, str):
            say(console, (str(folder), "bold"), unbroken=True)
            say(console, (manifest, "yellow"), indent=2)
            continue
        made = f"  {manifest.created.astimezone():%Y-%m-%d %H:%M}"
        say(console, (str(folder), "bold"), (made, "dim"), unbroken=True)
        for info, best in zip(manifest.datasets, manifest.recommended, strict=True):
            model, like = best.model, best.model.validation
            corrected = (
                "" if model.corrected is None else f", corrected {number(model.corrected, like)}"
            )
            result = f"{info.score().title} {number(like)}{corrected}"
            say(
                console,
                f"{shortened(best.dataset)}: {result}",
                (f"  {model.label}", "dim"),
                indent=2,
            )
