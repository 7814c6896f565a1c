"""The commands that help to write a config."""

import json
from pathlib import Path
from typing import Annotated

import typer

from knnexp.cli import options
from knnexp.messages import KnnexpError
from knnexp.report.commands import command
from knnexp.utils.atomic_write import write_whole


def init(
    table: Annotated[Path | None, typer.Argument(help="By default, the bundled foods.")] = None,
    target: options.Target = None,
    task: options.TaskOption = None,
    ignore: options.Ignore = None,
    assignments: options.Assignments = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default <table>.yaml, or else experiment.yaml."),
    ] = None,
) -> None:
    """Write a commented starter config, from what is found in a table."""
    from knnexp.api.starter_config import starter_config
    from knnexp.cli import terminal
    from knnexp.experiment.config.sources import table_name
    from knnexp.experiment.config.subject import open_document

    if out is None:
        stem = table_name(table) if table else "experiment"
        out = Path(f"{stem}.yaml")
    if not options.is_config(out):
        raise KnnexpError(f"--out {out}: a config's name ends in .yaml.")
    if out.exists():
        raise KnnexpError(f"{out} exists, and is left as it is. Name another file with --out.")
    if table and options.is_config(table):
        raise KnnexpError(f"{table} is not a table. To choose the config's name, use --out.")
    document = open_document(table or Path("foods"))
    options.apply_options(document, assignments, target, task, ignore)
    text, notices = starter_config(document, out.resolve().parent)
    terminal.show(notices)
    write_whole(out, text)
    terminal.write_lines([f"Wrote {out}. Look it over, then: {command('run', out)}"])


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from knnexp.experiment.config.schema import Config

    typer.echo(json.dumps(Config.model_json_schema(), indent=2))
