"""`knnexp export`."""

from pathlib import Path
from typing import Annotated

import typer

from knnexp.cli import options
from knnexp.cli.outputs import check_out, files_named_by
from knnexp.cli.stored import RUN_HELP
from knnexp.messages import counted
from knnexp.report.commands import command


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help=RUN_HELP)],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as model.knnexp.")],
    data: options.MovedTable = None,
    dataset: options.DatasetName = None,
    plugins: options.Plugins = None,
) -> None:
    """Write a run's model as one file, which holds the training rows."""
    from knnexp.cli import terminal
    from knnexp.experiment.load import Overrides, export_model, predictor_from_run
    from knnexp.plugins.builtin import load_registry
    from knnexp.results.store.folder import open_run
    from knnexp.utils.threads import threads_for

    run_result = open_run(run)
    registry = load_registry(plugins or [])
    inputs = list(files_named_by(run_result))
    if data:
        inputs.append(data)
    check_out(file, inputs)
    with terminal.working():
        predictor = predictor_from_run(
            run_result, dataset, Overrides(), registry, threads_for(None), data=data
        )
        export_model(predictor, file)
    terminal.show(predictor.notices)
    rows = counted(len(predictor.table), "training row")
    terminal.write_lines(
        [
            f"Wrote {file}. It holds the {rows}, so share it as you would share the table.",
            f"To use it: {command('predict', file, 'new.csv')}",
        ]
    )
