"""`knnexp run`."""

from pathlib import Path
from typing import Annotated

import typer

from knnexp.cli import options
from knnexp.messages import KnnexpError, duration


def run(
    subject: Annotated[
        Path,
        typer.Argument(
            metavar="CONFIG_OR_TABLE", help="A YAML config, a table, or a dataset's name."
        ),
    ],
    target: options.Target = None,
    task: options.TaskOption = None,
    ignore: options.Ignore = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Keep rows with one value here in one fold."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Predict later rows from earlier ones.")
    ] = None,
    shuffle: Annotated[
        bool,
        typer.Option("--shuffle", help="New rows are more rows like these: shuffle the folds."),
    ] = False,
    plain: Annotated[
        bool, typer.Option("--plain", help="Textbook kNN: no learned metric, and no blend.")
    ] = False,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A second table, to score once.")
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The score that chooses the model. May be repeated."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The run's name.")
    ] = None,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run folder. By default, results/<name>/<time>."),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and its memory, and stop.")
    ] = False,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Skip report.html and the extras that it shows.")
    ] = False,
) -> None:
    """Sweep the settings, print the summary and write a run folder."""
    from knnexp.cli import terminal
    from knnexp.experiment.config.experiment import check
    from knnexp.experiment.config.overrides import override
    from knnexp.experiment.config.subject import open_document

    document = open_document(subject)
    if sum(map(bool, (group, time, shuffle))) > 1:
        raise KnnexpError("Give only one of --group, --time and --shuffle.")
    if shuffle:
        override(document, ("validation",), "shuffle", "--shuffle")
    for method, column in (("group", group), ("time", time)):
        if column:
            override(document, ("validation",), {"method": method, "column": column}, f"--{method}")
    if plain:
        for key in ("scalers", "metrics"):  # beside a named vote, their defaults are the plain ones
            document.values.pop(key, None)
        override(document, ("votes",), "majority", "--plain")
        override(document, ("select",), "best", "--plain")
    if score:
        override(document, ("scores",), ",".join(score), "--score")
    options.apply_options(document, assignments, target, task, ignore, test)
    if name:
        override(document, ("name",), name, "--name")
    experiment = check(document, plugins=plugins or [])

    # Only now, so that a mistake in the config is reported without waiting for the engine to load.
    from knnexp.api.run_and_store import run_and_store
    from knnexp.experiment.prepare import prepare
    from knnexp.experiment.sweep.duration import estimated_seconds
    from knnexp.experiment.sweep.limits import describe
    from knnexp.experiment.workers import Workers
    from knnexp.report.terminal.summary import print_summary
    from knnexp.results.store.folder import new_run_folder
    from knnexp.utils.threads import threads_for

    new_run_folder(experiment.name, out)
    terminal.show(experiment.registry.notices)
    with terminal.working(resumable=not dry_run) as progress:
        workers = Workers(threads_for(jobs), scheduler, progress)
        prepared = prepare(experiment, experiment.sources, workers.jobs)
        for dataset in prepared:
            terminal.announce(dataset, everything=dry_run)
            if seconds := estimated_seconds(dataset.plan, workers.jobs):
                terminal.say(f"{dataset.name}: this will take roughly {duration(seconds)}.")
            if dry_run:
                all_plans = [other.plan for other in prepared]
                terminal.write_lines([f"{dataset.name}:", *describe(dataset.plan, all_plans)])
        if dry_run:
            return
        run_result = run_and_store(experiment, prepared, workers, out, report=not no_report)
    terminal.show_late_notices(run_result, prepared)
    print_summary(run_result, terminal.output())
