"""The commands that read stored runs, and need neither tables nor plugins."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from knnexp.messages import joined

RUN_HELP = "A run folder, or results/<name> for the latest run of that name."


class By(StrEnum):
    """The kinds of component that `compare --by` accepts."""

    metric = "metric"
    scaler = "scaler"
    vote = "vote"
    sampler = "sampler"


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help=RUN_HELP)],
    by: Annotated[
        By | None,
        typer.Option(help="Set the best of each metric, scaler, vote or sampler against the rest."),
    ] = None,
    score: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare on this stored score.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the page, its pictures and its tables here."),
    ] = None,
) -> None:
    """Say how runs differ, and whether the gap is more than noise."""
    from knnexp.cli import terminal
    from knnexp.report.terminal.comparison import print_comparison
    from knnexp.results.compare.compare import compare as compare_records
    from knnexp.results.store.folder import open_runs_to_compare

    records = open_runs_to_compare(runs, within_runs=by is not None)
    comparison = compare_records(records, by.value if by else None, score)
    print_comparison(comparison, terminal.output())
    if out:
        from knnexp.report.write import write_comparison

        page, *other_files = write_comparison(comparison, out)
        terminal.say(f"Wrote {out / page}, with {joined(other_files)}.")


def report(run: Annotated[Path, typer.Argument(metavar="RUN", help=RUN_HELP)]) -> None:
    """Print a stored run's summary, and draw its report again."""
    from knnexp.cli import terminal
    from knnexp.report.terminal.summary import print_summary
    from knnexp.report.write import write_report
    from knnexp.results.store.folder import open_run, runs_in

    folder = runs_in(run)[-1]
    record = open_run(folder)
    write_report(record, folder, page=True)
    print_summary(record, terminal.output())


def list_stored(
    folder: Annotated[Path, typer.Argument(help="Where the runs are kept.")] = Path("results"),
) -> None:
    """List the stored runs, oldest first."""
    from knnexp.cli import terminal
    from knnexp.report.terminal.comparison import print_runs
    from knnexp.results.store.folder import list_runs

    print_runs(list_runs(folder), terminal.output())
