"""The summary of a run in the terminal."""

from pathlib import Path

from rich.console import Console

from knnexp.messages import counted
from knnexp.report import wording
from knnexp.report.commands import command
from knnexp.report.summary import Summary
from knnexp.report.terminal.comparison import print_across
from knnexp.report.terminal.printing import LABEL_WIDTH, heading, labelled, say
from knnexp.report.text import shortened
from knnexp.results.compare.compare import compare_metrics
from knnexp.results.format.manifest import DatasetInfo
from knnexp.results.result import RunResult

MAX_PREDICTIONS = 10
MAX_DATASETS_IN_FULL = 2


def print_summary(result: RunResult, console: Console) -> None:
    """Print what a run found: in full for a few datasets, and a line for each of many."""
    summaries = [Summary(result, dataset) for dataset in result.datasets]
    if len(summaries) <= MAX_DATASETS_IN_FULL:
        for summary in summaries:
            _print_in_full(console, summary)
    else:
        if across := compare_metrics(result).across:
            print_across(console, across, "metric")
        _print_in_brief(console, summaries)
    if result.folder:
        _print_next_steps(console, result.folder, len(summaries))


def _print_in_full(console: Console, summary: Summary) -> None:
    _print_expectation(console, summary)

    heading(console, "From which columns")
    for row in summary.columns():
        labelled(console, row.label, row.text)

    heading(console, "Which model")
    for row in summary.model():
        labelled(console, row.label, row.text)
    if meanings := [f"{row.label}: {row.text}" for row in summary.glossary()]:
        say(console, (" ".join(meanings), "dim"), indent=2)
    _print_predictions(console, summary.dataset.info)

    heading(console, "How k behaves")
    say(console, summary.k_sentence, indent=2)

    heading(console, "What to doubt", "" if summary.doubts else "The checks found nothing.")
    _print_doubts(console, summary)


def _print_expectation(console: Console, summary: Summary) -> None:
    title = wording.title_of(summary.result, summary.dataset)
    heading(console, f"What to expect of {title}", ", ".join(wording.facts(summary.dataset)))
    headline = summary.headline
    if headline.qualifier_is_interval:
        qualifier = f" ({headline.qualifier})"
    else:
        qualifier = f". {headline.qualifier}"
    say(console, (headline.claim, "bold green"), qualifier)
    for row in summary.expectation():
        labelled(console, row.label, row.text)
    if kinds := summary.kinds_of_row():
        _print_kinds_of_row(console, kinds, f"expect {summary.dataset.score.title}")


def _print_kinds_of_row(console: Console, kinds: list[tuple[str, str, str]], title: str) -> None:
    width = max(len(description) for description, _, _ in kinds) + 2
    say(console, ("If new rows are".ljust(width + 2) + title, "bold"))
    for description, score, flag in kinds:
        say(console, description.ljust(width), score.ljust(len(title) + 2), flag, indent=2)


def _print_doubts(console: Console, summary: Summary, prefix: str = "") -> None:
    for notice in summary.doubts:
        if notice.warning:
            labelled(console, "warning", prefix + notice.text, "yellow")
        else:
            labelled(console, "mended", prefix + notice.text)
        for line in (notice.fix or "").splitlines():
            labelled(console, "  mend with", line, "bold yellow")


def _print_in_brief(console: Console, summaries: list[Summary]) -> None:
    heading(console, "What to expect")
    for summary in summaries:
        say(
            console,
            (summary.headline.claim, "green"),
            f": {shortened(summary.dataset.name)}",
            (f", with {summary.dataset.recommended.model.label}", "dim"),
        )
    if any(summary.doubts for summary in summaries):
        heading(console, "What to doubt")
    for summary in summaries:
        _print_doubts(console, summary, f"{shortened(summary.dataset.name)}: ")


def _print_predictions(console: Console, info: DatasetInfo) -> None:
    predictions = info.predictions[:MAX_PREDICTIONS]
    for index, prediction in enumerate(predictions):
        text = f"{shortened(prediction.name)}: {wording.answer(prediction)}"
        if prediction.shares:
            text += f"  (votes: {wording.tally(prediction.shares)})"
        labelled(console, "predictions" if index == 0 else "", text)
    if omitted := info.asked - len(predictions):
        more_rows = counted(omitted, "more row")
        labelled(console, "", f"and {more_rows}: `knnexp predict` gives them all")


def _print_next_steps(console: Console, folder: Path, dataset_count: int) -> None:
    def print_step(label: str, text: str) -> None:
        say(console, label.ljust(LABEL_WIDTH), text, indent=2, unbroken=True)

    heading(console, "What to do next")
    print_step("open", str(_path_to_open(folder)))
    if dataset_count > 1:
        print_step("compare", command("compare", folder, "--by", "metric"))
    else:
        print_step("predict", command("predict", folder, "NEW_ROWS.csv"))


def _path_to_open(folder: Path) -> Path:
    for name in ("report.html", "curves.png"):
        if (folder / name).exists():
            return folder / name
    return folder
