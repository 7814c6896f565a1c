"""The commands that read stored runs, and need neither tables nor plugins."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

RUN_HELP = "A run folder, or results/<name> for the latest run of that name."


class By(StrEnum):
    metric = "metric"
    scaler = "scaler"
    vote = "vote"


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help=RUN_HELP)],
    by: Annotated[
        By | None,
        typer.Option(help="Set the best of each metric, scaler or vote against the rest."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write compare.html, .png and .json here.")
    ] = None,
) -> None:
    """Say how runs differ, and whether the gap is more than noise."""
    from knnexp.analysis.compare import compare as compare_records
    from knnexp.cli import terminal
    from knnexp.report.terminal.comparison import print_comparison
    from knnexp.results.folder import open_run, runs_in

    if len(runs) == 1 and by is None:
        runs = runs_in(runs[0])[-2:]
    comparison = compare_records([open_run(path) for path in runs], by.value if by else None)
    print_comparison(comparison, terminal.output())
    if out:
        from knnexp.report.write import write_comparison

        out.mkdir(parents=True, exist_ok=True)
        write_comparison(comparison, out)
        terminal.say(f"Wrote {out / 'compare.html'}, with compare.png and compare.json.")


def report(run: Annotated[Path, typer.Argument(metavar="RUN", help=RUN_HELP)]) -> None:
    """Print a stored run's summary, and draw its report again."""
    from knnexp.cli import terminal
    from knnexp.report.terminal.summary import print_summary
    from knnexp.report.write import write_report
    from knnexp.results.folder import open_run, runs_in

    folder = runs_in(run)[-1]
    record = open_run(folder)
    # Drawn aside, so that a failure leaves the earlier files whole and no link is written through.
    with TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
        write_report(record, Path(draft), page=True)
        for file in Path(draft).iterdir():
            file.replace(folder / file.name)
    print_summary(record, terminal.output(), folder)


def list_stored(
    folder: Annotated[Path, typer.Argument(help="Where the runs are kept.")] = Path("results"),
) -> None:
    """List the stored runs, oldest first."""
    from knnexp.cli import terminal
    from knnexp.report.terminal.comparison import print_runs
    from knnexp.results.folder import list_runs

    print_runs(list_runs(folder), terminal.output())
