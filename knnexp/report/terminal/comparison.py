"""Several runs in the terminal: a comparison, and the list of those stored."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from knnexp.report import wording
from knnexp.report.study_table import study_rows
from knnexp.report.terminal.printing import heading, labelled, print_table, say
from knnexp.report.text import number, shortened, told_apart
from knnexp.results.compare.format import Across, Board, Comparison
from knnexp.results.format.manifest import Manifest

MAX_ROWS = 15
MAX_COLUMNS = 10
MAX_PAIRS_IN_FULL = 3  # of more pairs, only the leader's are printed


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Print a comparison's scores and verdicts, and what differs between its runs."""
    for warning in comparison.warnings:
        labelled(console, "warning", warning, "yellow")
    if comparison.across:
        print_across(console, comparison.across, comparison.by or "run")
        hint = "With --out DIR, the page has every pair, and each dataset's own tests."
        for note in [*comparison.notes, hint]:
            say(console, (note, "dim"))
        return
    for board in comparison.boards:
        _print_board(console, comparison, board)
        _print_verdicts(console, comparison, board)
    if comparison.ranks:
        _print_mean_ranks(console, comparison)
    if len(comparison.runs) > 1:
        _print_differences(console, comparison)
    console.print()
    for note in [wording.tests_used(comparison.pairs), *comparison.notes]:
        if note:
            say(console, (note, "dim"))


def print_across(console: Console, across: Across, contender_kind: str) -> None:
    """Print each contender's score on each dataset, and the verdict over all of them."""
    heading(console, f"Each {contender_kind} over the datasets", "expected scores; * is the best")
    name_length = max(console.width // (len(across.contenders) + 3), 10)
    names = told_apart(across.contenders[:MAX_COLUMNS], name_length)
    rows = []
    for row in study_rows(across):
        texts = [cell.text + ("*" if cell.is_best else " ") for cell in row.cells[:MAX_COLUMNS]]
        rows.append([shortened(row.name, 36), row.score, *texts])
    print_table(console, ["dataset", "score"], names, rows)
    _print_omitted(console, len(across.contenders) - MAX_COLUMNS, "contenders")
    console.print()
    say(console, (across.verdict, "bold"))


def _print_board(console: Console, comparison: Comparison, board: Board) -> None:
    like = board.contenders[0].expected
    remark = wording.score_axis_title(board.score_info)
    if board.baseline is not None:
        remark += f"; baseline {number(board.baseline, like)}"
    heading(console, shortened(board.dataset), remark)

    leaders = board.contenders[:MAX_ROWS]
    names = told_apart([contender.label for contender in leaders], 40)
    rows = [
        [name, one.model, number(one.expected, like), number(one.expected_se, like)]
        for name, one in zip(names, leaders, strict=True)
    ]
    print_table(console, [comparison.by or "run", "model"], ["expected", "± se"], rows)
    _print_omitted(console, len(board.contenders) - MAX_ROWS, "contenders")


def _print_verdicts(console: Console, comparison: Comparison, board: Board) -> None:
    pairs = wording.pairs_on(comparison, board)
    shown_pairs = pairs
    if len(pairs) > MAX_PAIRS_IN_FULL:
        shown_pairs = wording.leading_pairs(comparison, board)[:MAX_ROWS]
    if shown_pairs:
        console.print()
    for pair in shown_pairs:
        say(console, (pair.verdict, "bold" if pair.better else ""), indent=2)
        if evidence := wording.evidence(pair, board):
            say(console, (evidence, "dim"), indent=4)
    _print_omitted(console, len(pairs) - len(shown_pairs), "pairs")


def _print_mean_ranks(console: Console, comparison: Comparison) -> None:
    heading(console, "Mean ranks", f"over {comparison.ranks[0].datasets} datasets; 1 is best")
    rows = [
        [shortened(rank.label), f"{rank.mean_rank:.2f}", str(rank.wins)]
        for rank in comparison.ranks
    ]
    print_table(console, [comparison.by or "run"], ["rank", "wins"], rows)


def _print_omitted(console: Console, count: int, plural_noun: str) -> None:
    if count > 0:
        hint = f"With --out DIR, the page has all the {plural_noun}: {count:,} more."
        say(console, (hint, "dim"), indent=2)


def _print_differences(console: Console, comparison: Comparison) -> None:
    heading(console, "What differs")
    if not comparison.differences:
        say(console, "Nothing: the runs have the same config, data and plugins.", indent=2)
    names = told_apart(comparison.runs, 40)
    width = max(map(len, names)) + 2
    for difference in comparison.differences:
        say(console, (f"{difference.section}: ", "dim"), difference.key, indent=2)
        for name, text in zip(names, difference.values, strict=True):
            say(console, (name.ljust(width), "dim"), shortened(text, 200), indent=4)


def print_runs(runs: Sequence[tuple[Path, Manifest | str]], console: Console) -> None:
    """List the stored runs. One that cannot be read has the reason in place of its manifest.

    A path is never wrapped, so that it can be copied into a command.
    """
    if not runs:
        say(console, "There are no stored runs. `knnexp run` makes one.")
    for folder, manifest in runs:
        if isinstance(manifest, str):
            say(console, (str(folder), "bold"), unbroken=True)
            say(console, (manifest, "yellow"), indent=2)
        else:
            _print_run(console, folder, manifest)


def _print_run(console: Console, folder: Path, manifest: Manifest) -> None:
    created = f"  {manifest.created.astimezone():%Y-%m-%d %H:%M}"
    say(console, (str(folder), "bold"), (created, "dim"), unbroken=True)
    for info, recommended in zip(manifest.datasets, manifest.recommended, strict=True):
        model = recommended.model
        line = f"{shortened(recommended.dataset)}: {info.score().title} {number(model.validation)}"
        if model.corrected is not None:
            line += f", corrected {number(model.corrected, model.validation)}"
        say(console, line, (f"  {model.label}", "dim"), indent=2)
