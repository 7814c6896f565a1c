"""The summary of a run in the terminal."""

from rich.console import Console

from knnexp.messages import counted
from knnexp.report import wording
from knnexp.report.commands import command
from knnexp.report.summary import Summary
from knnexp.report.terminal.comparison import print_across
from knnexp.report.terminal.printing import heading, labelled, say
from knnexp.report.text import shortened
from knnexp.results.compare.compare import compare_metrics
from knnexp.results.format.manifest import DatasetInfo
from knnexp.results.result import RunResult

PREDICTIONS_SHOWN = 10
IN_FULL_UP_TO = 2  # datasets


def print_summary(result: RunResult, console: Console) -> None:
    summaries = [Summary(result, dataset) for dataset in result.datasets]
    if len(summaries) <= IN_FULL_UP_TO:
        for summary in summaries:
            _print_in_full(console, summary)
    else:
        if across := compare_metrics(result).across:
            print_across(console, across, "metric")
        _print_in_brief(console, summaries)
    if result.folder:
        heading(console, "What to do next")
        page = next((p for p in ("report.html", "curves.png") if (result.folder / p).exists()), "")
        say(console, "open".ljust(14), str(result.folder / page), indent=2, unbroken=True)
        then = (
            ("compare", result.folder, "--by", "metric")
            if summaries[1:]
            else ("predict", result.folder, "NEW_ROWS.csv")
        )
        say(console, then[0].ljust(14), command(*then), indent=2, unbroken=True)


def _print_in_full(console: Console, summary: Summary) -> None:
    dataset, (lead, qualifier) = summary.dataset, summary.headline
    heading(
        console,
        f"What to expect of {wording.title_of(summary.result, dataset)}",
        ", ".join(wording.facts(dataset)),
    )
    say(
        console,
        (lead, "bold green"),
        f" ({qualifier})" if qualifier[0].isdigit() else f". {qualifier}",
    )
    for row in summary.expectation():
        labelled(console, *row)
    heading(console, "Which model")
    for row in summary.model():
        labelled(console, *row)
    if meanings := [f"{name}: {meaning}" for name, meaning in summary.glossary()]:
        say(console, (" ".join(meanings), "dim"), indent=2)
    _print_predictions(console, dataset.info)
    heading(console, "How k behaves")
    say(console, summary.k_sentence, indent=2)
    heading(console, "What to doubt", "" if summary.doubts else "The checks found nothing.")
    _print_doubts(console, summary)


def _print_doubts(console: Console, summary: Summary, prefix: str = "") -> None:
    for notice in summary.doubts:
        label, style = ("warning", "yellow") if notice.warning else ("mended", "")
        labelled(console, label, prefix + notice.text, style)
        for line in (notice.fix or "").splitlines():
            labelled(console, "  mend with", line, "bold yellow")


def _print_in_brief(console: Console, summaries: list[Summary]) -> None:
    heading(console, "What to expect")
    for summary in summaries:
        dataset, lead = summary.dataset, summary.headline[0]
        say(
            console,
            (lead, "green"),
            f": {shortened(dataset.name)}",
            (f", with {dataset.recommended.model.label}", "dim"),
        )
    if any(summary.doubts for summary in summaries):
        heading(console, "What to doubt")
    for summary in summaries:
        _print_doubts(console, summary, f"{shortened(summary.dataset.name)}: ")


def _print_predictions(console: Console, info: DatasetInfo) -> None:
    shown = info.predictions[:PREDICTIONS_SHOWN]
    for number, prediction in enumerate(shown):
        votes = f"  (votes: {wording.tally(prediction.shares)})" if prediction.shares else ""
        said = f"{shortened(prediction.name)}: {wording.answer(prediction)}{votes}"
        labelled(console, "" if number else "predictions", said)
    if rest := info.asked - len(shown):
        labelled(console, "", f"and {counted(rest, 'more row')}: `knnexp predict` gives them all")
