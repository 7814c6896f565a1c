"""Printing to the terminal.

Standard output is for results. Notices, progress and errors go to standard error.
"""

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

from knnexp.messages import Notice, counted, duration
from knnexp.report.text import printable, shortened

if TYPE_CHECKING:
    from knnexp.experiment.prepare import PreparedDataset
    from knnexp.results.result import RunResult

INTERRUPTED_STATUS = 130
PIPE_WIDTH = 160
BAR_AFTER_SECONDS = 1.0
LOG_EVERY_SECONDS = 10.0

# One console for all, so that a notice is printed above the progress bar and not through it.
_errors = Console(stderr=True, highlight=False)


def output() -> Console:
    """Make a console for results. For a pipe it is wide, so that tables are not squeezed."""
    width = None if sys.stdout.isatty() else PIPE_WIDTH
    return Console(highlight=False, width=width)


def write_lines(lines: Iterable[str]) -> None:
    """Print lines of results to standard output."""
    for line in lines:
        typer.echo(printable(line))


def say(text: str, style: str = "") -> None:
    """Print a message to standard error."""
    for line in text.split("\n"):
        _errors.print(Text(printable(line), style), soft_wrap=True)


def show(notices: Iterable[Notice]) -> None:
    """Print each distinct notice once, as a warning or a note."""
    for notice in dict.fromkeys(notices):
        if notice.warning:
            say(f"Warning: {notice}", "yellow")
        else:
            say(f"Note: {notice}", "dim")


def announce(prepared: "PreparedDataset", *, everything: bool) -> None:
    """Describe a dataset's sweep before it starts, and print its notices.

    The notices that the summary will show are left out, unless `everything` is true.
    """
    table = prepared.data.table
    n_columns = len(table.schema.inputs) if table.schema.columns else table.features.shape[1]
    say(
        f"{prepared.name}: {table.schema.task} of '{table.schema.target}' from "
        f"{counted(n_columns, 'column')}, {counted(len(table), 'row')}; "
        f"{counted(prepared.plan.settings, 'setting')}."
    )
    show(notice for notice in prepared.notices if everything or not notice.in_summary)


def show_late_notices(result: "RunResult", prepared: Sequence["PreparedDataset"]) -> None:
    """Print the notices that came up during the sweep, except those that the summary shows."""
    for dataset, before_sweep in zip(result.datasets, prepared, strict=True):
        late = [notice for notice in dataset.info.notices if notice not in before_sweep.notices]
        show(notice for notice in late if not notice.in_summary)


class Meter:
    """Shows a sweep's progress: as a bar in a terminal, and as an occasional line in a log file.

    A short run shows nothing.
    """

    def __init__(self) -> None:
        self.start_time = time.monotonic()
        self.last_report_time = self.start_time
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
        if done == 0:
            self.start_time = time.monotonic()
        seconds_waited = time.monotonic() - self.last_report_time
        if _errors.is_terminal:
            label = printable(shortened(name))
            self.bar.update(self.task, description=label, completed=done, total=total)
            if done == total:
                self.close()
            elif seconds_waited > BAR_AFTER_SECONDS:
                self.bar.start()
        elif done and seconds_waited > LOG_EVERY_SECONDS:
            seconds_left = (time.monotonic() - self.start_time) * (total - done) / done
            left = f"about {duration(seconds_left)} left in the sweep"
            say(f"{name}: {done:,} of {total:,} tasks done, {left}.")
            self.last_report_time = time.monotonic()

    def close(self) -> None:
        """Remove the bar, if it is showing."""
        if self.bar.live.is_started:
            self.bar.stop()


class _TerminalLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "dim")


@contextmanager
def working(*, resumable: bool = False) -> Iterator[Meter]:
    """Show knnexp's log and progress inside the block, and exit without a traceback on Ctrl-C."""
    logger = logging.getLogger("knnexp")
    handler = _TerminalLogHandler()
    meter = Meter()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield meter
    except KeyboardInterrupt:
        meter.close()
        say("Stopped. The same command goes on from here." if resumable else "Stopped.")
        raise typer.Exit(INTERRUPTED_STATUS) from None
    finally:
        meter.close()
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
