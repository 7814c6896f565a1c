"""The summary of a run in the terminal."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from knnexp.messages import Notice, counted
from knnexp.report import wording
from knnexp.report.commands import command
from knnexp.report.summary import Summary
from knnexp.report.terminal.comparison import print_across
from knnexp.report.terminal.printing import LABEL_WIDTH, heading, labelled, say
from knnexp.report.text import shortened
from knnexp.results.compare.compare import compare_metrics
from knnexp.results.format.manifest import DatasetInfo
from knnexp.results.result import RunResult

MAX_LINES = 32
NEXT_STEP_LINES = 4
MAX_PREDICTIONS = 10
MAX_SAMPLER_FINDINGS = 2
MAX_DATASETS_IN_FULL = 2
WHAT_K_IS = "k nearest rows vote. Too few follow the noise (overfit), too many blur (underfit)."

# To make room for the doubts, the lines with these labels go, in this order. The page has them.
SPARE_LABELS = (
    "terms",
    "predictions",
    "matter most",
    "other models",
    "ordered",
    "numbers",
    "categories",
)
MIN_DOUBT_LINES = 4


class Line(NamedTuple):
    """One line of the summary, not printed yet. `SPARE_LABELS` picks lines by their `label`."""

    show: Callable[[Console], None]
    label: str = ""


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
    """Print the sections. To fit, the blank lines between them go, and then the last doubts."""
    sections = [
        list(_expectation(summary)),
        [_title("From which columns"), *(_labelled(*row) for row in summary.columns())],
        list(_which_k(summary)),
    ]
    for label in SPARE_LABELS:
        if _lines_left(sections) < MIN_DOUBT_LINES:
            sections = [[line for line in lines if line.label != label] for lines in sections]
    room = _lines_left(sections)
    sections.append(_doubts(summary, room))
    n_blank_lines = room - len(sections[-1])
    for number, lines in enumerate(sections):
        if len(sections) - number <= n_blank_lines:
            console.print()
        for line in lines:
            line.show(console)


def _lines_left(sections: list[list[Line]]) -> int:
    return MAX_LINES - NEXT_STEP_LINES - sum(map(len, sections))


def _text(*parts: str | tuple[str, str], indent: int = 0) -> Line:
    return Line(lambda console: say(console, *parts, indent=indent))


def _title(text: str, aside: str = "") -> Line:
    return _text((text, "bold"), (f"  {aside}" if aside else "", "dim"))


def _labelled(label: str, text: str, style: str = "") -> Line:
    return Line(partial(labelled, label=label, text=text, style=style), label)


def _expectation(summary: Summary) -> Iterator[Line]:
    title = wording.title_of(summary.result, summary.dataset)
    yield _title(f"What to expect of {title}", ", ".join(wording.facts(summary.dataset)))
    headline = summary.headline
    if headline.qualifier_is_interval:
        qualifier = f" ({headline.qualifier})"
    else:
        qualifier = f". {headline.qualifier}"
    yield _text((headline.claim, "bold green"), qualifier)
    for row in summary.expectation():
        yield _labelled(row.label, row.text)
    if kinds := summary.kinds_of_row():
        width = max(len(description) for description, _, _ in kinds) + 2
        score_title = f"expect {summary.dataset.score.title}"
        yield _title("If new rows are".ljust(width + 2) + score_title)
        for description, score, flag in kinds:
            yield _text(description.ljust(width), score.ljust(len(score_title) + 2), flag, indent=2)


def _which_k(summary: Summary) -> Iterator[Line]:
    lesson = summary.lesson
    yield _title("Which k", WHAT_K_IS)
    yield _text((lesson.answer, "bold"), indent=2)
    if lesson.terms:
        yield _text((lesson.terms, "dim"), indent=2)._replace(label="terms")
    findings = list(lesson.sampler_findings())[:MAX_SAMPLER_FINDINGS]
    for sentence in (lesson.reasons, lesson.tuned_model, summary.threshold_sentence, *findings):
        if sentence:
            yield _text(sentence, indent=2)
    yield from _predictions(summary.dataset.info)


def _predictions(info: DatasetInfo) -> Iterator[Line]:
    predictions = info.predictions[:MAX_PREDICTIONS]
    for index, prediction in enumerate(predictions):
        text = f"{shortened(prediction.name)}: {wording.answer(prediction)}"
        if prediction.shares:
            text += f"  (votes: {wording.tally(prediction.shares)})"
        yield _labelled("predictions" if index == 0 else "", text)._replace(label="predictions")
    if omitted := info.asked - len(predictions):
        more_rows = counted(omitted, "more row")
        text = f"and {more_rows}: `knnexp predict` gives them all"
        yield _labelled("", text)._replace(label="predictions")


def _doubts(summary: Summary, room: int) -> list[Line]:
    """List as many doubts as fit into `room` lines, and always the first."""
    doubts = summary.doubts
    lines = [_title("What to doubt", "" if doubts else "The checks found nothing.")]
    for number, notice in enumerate(doubts):
        notice_lines = _notice_lines(notice)
        is_last = number + 1 == len(doubts)
        if number and len(lines) + len(notice_lines) + (not is_last) > room:
            more = counted(len(doubts) - number, "more doubt")
            return [*lines, _labelled("", f"The page and run.json have {more}.")]
        lines += notice_lines
    return lines


def _notice_lines(notice: Notice, prefix: str = "") -> list[Line]:
    if notice.warning:
        lines = [_labelled("warning", prefix + notice.text, "yellow")]
    else:
        lines = [_labelled("mended", prefix + notice.text)]
    for fix in (notice.fix or "").splitlines():
        lines.append(_labelled("  mend with", fix, "bold yellow"))
    return lines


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
        for notice in summary.doubts:
            for line in _notice_lines(notice, f"{shortened(summary.dataset.name)}: "):
                line.show(console)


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
