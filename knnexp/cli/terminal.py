"""Standard output is for results. Notices, progress and errors go to standard error."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from knnexp.messages import Notice, counted
from knnexp.report.text import printable, shortened

if TYPE_CHECKING:
    from knnexp.experiment.prepare import Prepared
    from knnexp.results.result import RunResult

INTERRUPTED = 130
PIPE_WIDTH = 160
BAR_AFTER_SECONDS = 1.0
LOG_EVERY_SECONDS = 10.0

# One console for all, so that a notice is printed above the progress bar and not through it.
_errors = Console(stderr=True, highlight=False)


def output() -> Console:
    """Tables are not squeezed to fit a pipe."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)


def write_lines(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(printable(line))


def say(text: str, style: str = "") -> None:
    for line in text.split("\n"):
        _errors.print(Text(printable(line), style), soft_wrap=True)


def show(notices: Iterable[Notice]) -> None:
    for notice in dict.fromkeys(notices):
        kind, style = ("Warning", "yellow") if notice.warning else ("Note", "dim")
        say(f"{kind}: {notice}", style)


def announce(prepared: "Prepared", *, everything: bool) -> None:
    """The job, before it starts. The summary will have the warnings and mends itself."""
    table, plan = prepared.data.table, prepared.plan
    say(
        f"{prepared.name}: {table.schema.task} of '{table.schema.target}' from "
        f"{counted(table.features.shape[1], 'column')}, {counted(len(table), 'row')}; "
        f"{counted(plan.settings, 'setting')}."
    )
    show(n for n in prepared.notices if everything or not n.in_summary)


def show_late_notices(result: "RunResult", prepared: Sequence["Prepared"]) -> None:
    """Those that only the sweep itself brought up."""
    for dataset, own in zip(result.datasets, prepared, strict=True):
        show(n for n in dataset.info.notices if not n.in_summary and n not in own.notices)


class Meter:
    """A progress bar that a short run never shows. A log file gets a line now and then."""

    def __init__(self) -> None:
        self.shown = time.monotonic()
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=_errors,
            transient=True,
            redirect_stdout=False,
        )
        self.task = self.bar.add_task("")

    def __call__(self, name: str, done: int, total: int) -> None:
        waited = time.monotonic() - self.shown
        if _errors.is_terminal:
            label = printable(shortened(name))
            self.bar.update(self.task, description=label, completed=done, total=total)
            if done == total:
                self.close()
            elif waited > BAR_AFTER_SECONDS:
                self.bar.start()
        elif waited > LOG_EVERY_SECONDS:
            say(f"{name}: {done:,} of {total:,} tasks done.")
            self.shown = time.monotonic()

    def close(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "dim")


@contextmanager
def working(*, resumable: bool = False) -> Iterator[Meter]:
    """Shows what the engine logs and how far it is, and ends quietly on Ctrl-C."""
    logger, handler, meter = logging.getLogger("knnexp"), _Sayer(), Meter()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield meter
    except KeyboardInterrupt:
        meter.close()
        say("Stopped." + (" The same command goes on from here." if resumable else ""))
        raise typer.Exit(INTERRUPTED) from None
    finally:
        meter.close()
        logger.removeHandler(handler)
        logger.setLevel(level)
