"""The summary of a run in the terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from knnexp.messages import Notice, counted
from knnexp.report import wording
from knnexp.report.text import number, printable, shortened
from knnexp.results.manifest import PARTS, DatasetInfo
from knnexp.results.result import DatasetResult, RunResult
from knnexp.scoring.scores import SCORES

BEST_SHOWN = 5
PREDICTIONS_SHOWN = 10
LABEL_WIDTH = 13


def say(
    console: Console, *parts: str | tuple[str, str], indent: int = 0, unbroken: bool = False
) -> None:
    """Print text, or (text, style) pairs, never as markup. A pipe gets each line unbroken."""
    line = _styled(*parts)
    if console.is_terminal and not unbroken:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=True)


def _styled(*parts: str | tuple[str, str]) -> Text:
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def heading(console: Console, text: str, aside: str = "") -> None:
    console.print()
    say(console, (text, "bold"), (f"  {aside}" if aside else "", "dim"))


def print_table(
    console: Console, headers: Sequence[str], rows: Iterable[Sequence[str]], figures: Sequence[str]
) -> None:
    """The columns named in `figures` are set to the right, and never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        figure = header in figures
        title = _styled((header, "not bold dim"))
        table.add_column(
            title, justify="right" if figure else "left", no_wrap=figure, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_styled, row))
    console.print(Padding(table, (0, 0, 0, 2), expand=False))


def labelled(console: Console, label: str, text: str, style: str = "") -> None:
    """A line of a two-column list, whose text hangs beside its label."""
    if not console.is_terminal:
        return say(console, label.ljust(LABEL_WIDTH), text, indent=2)
    grid = Table.grid()
    grid.add_column(width=LABEL_WIDTH + 2)
    grid.add_column(overflow="fold")
    grid.add_row(_styled((f"  {label}", style or "dim")), _styled((text, style)))
    return console.print(grid)


def print_summary(record: RunResult, console: Console, folder: Path | None) -> None:
    """Warnings stand beside the score. Other notices are for standard error, and the page."""
    for dataset in record.datasets:
        heading(console, wording.title_of(record, dataset), ", ".join(wording.facts(dataset)))
        _print_answer(console, dataset, wording.notices(record, dataset, warning=True))
        _print_best(console, dataset)
        _print_predictions(console, dataset.info)
        heading(console, "Columns")
        for label, names in wording.reading(dataset.info):
            labelled(console, label, names)
    if folder is not None:
        print_files(console, folder, ("report.html", "curves.png", "scores.csv"))


def print_files(console: Console, folder: Path, names: Iterable[str]) -> None:
    heading(console, "Files")
    for path in (folder / name for name in names):
        if path.exists():
            say(console, str(path), indent=2, unbroken=True)


def _print_answer(console: Console, dataset: DatasetResult, warnings: list[Notice]) -> None:
    best, info = dataset.recommended, dataset.info
    lead, qualifier = wording.expectation(best)
    console.print()
    say(console, (lead, "bold green"), f" ({qualifier})")
    for warning in warnings:
        labelled(console, "warning", warning.text, "yellow")
        for line in (warning.fix or "").splitlines():
            labelled(console, "  mend with", line, "bold yellow")
    rule = " (the largest k within one standard error)" if best.select == "one_se" else ""
    labelled(console, "recommended", best.label + rule, "bold")
    labelled(console, "validation", f"{number(best.validation)}, {info.splits.description}")
    if test := wording.held_out_test_words(dataset):
        labelled(console, "test", test)
    baseline = number(info.baseline.get(best.score))
    labelled(console, "baseline", f"{baseline}, {wording.baseline_words(info)}")
    console.print()
    say(console, wording.headline_words(dataset))


def _print_best(console: Console, dataset: DatasetResult) -> None:
    board = wording.best_settings(dataset)
    title = SCORES[dataset.recommended.score].title
    shown = f", top {BEST_SHOWN} of {len(board):,}" if len(board) > BEST_SHOWN else ""
    heading(console, "Best settings", f"by {title}, each at its best k{shown}")
    figures = ["k", "train", "validation", "se"]
    rows = [
        [
            "*" if row["recommended"] else "~" if row["like_winner"] else "",
            *(shortened(row[part]) for part in PARTS),
            str(row["k"]),
            *(number(row[figure]) for figure in figures[1:]),
        ]
        for row in board.head(BEST_SHOWN).to_dict("records")
    ]
    print_table(console, ["", *PARTS, *figures], rows, figures)
    alike = "   ~ cannot be told from the best" if any(row[0] == "~" for row in rows) else ""
    say(console, (f"* recommended{alike}", "dim"), indent=2)


def _print_predictions(console: Console, info: DatasetInfo) -> None:
    shown = info.predictions[:PREDICTIONS_SHOWN]
    if not shown:
        return
    heading(console, "Predictions")
    for prediction in shown:
        tally = wording.tally_words(prediction)
        answer = (wording.answer_words(prediction), "bold")
        votes = (f"  votes: {tally}" if tally else "", "dim")
        say(console, f"{shortened(prediction.name)}: ", answer, votes, indent=2)
    if rest := info.asked - len(shown):
        more = f"and {counted(rest, 'more row')}: `knnexp predict` gives them all"
        say(console, (more, "dim"), indent=2)
