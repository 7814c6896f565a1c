"""The options that several commands share, and the config that they describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knnexp.messages import KnnexpError, joined

if TYPE_CHECKING:
    from knnexp.experiment.config.document import Document

Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a config key: k=1..50, dataset.header=false."
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="PATH", help="Load a plugin file, or a folder of them."),
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="Threads. By default, the cores that may be used."),
]
Target = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
TaskOption = Annotated[
    str | None,
    typer.Option("--task", metavar="TASK", help="classification or regression, if it is unclear."),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMNS", help="Columns to leave out, with commas between them."),
]


DatasetName = Annotated[
    str | None,
    typer.Option("--dataset", metavar="NAME", help="The dataset, where there are several."),
]
MovedTable = Annotated[
    Path | None, typer.Option("--data", metavar="FILE", help="The training table, if it has moved.")
]


def is_config(path: Path) -> bool:
    """Tell by its extension whether a path names a config file."""
    from knnexp.experiment.config.yaml_reader import SUFFIXES

    return path.suffix.lower() in SUFFIXES


def apply_options(
    document: "Document",
    assignments: Sequence[str] | None,
    targets: Sequence[str] | None = None,
    task: str | None = None,
    ignore: Sequence[str] | None = None,
    test: Path | None = None,
) -> None:
    """Change a config as the command line's options say.

    `--target`, `--task` and `--test` each replace one dataset key, and `--ignore` adds to its key.
    The `--set` assignments come last, and so they win.
    """
    from knnexp.experiment.config.overrides import apply_assignment, override

    if targets and len(set(targets)) > 1:
        raise KnnexpError(
            f"A run has one target, but --target names {joined(map(repr, targets))}. Run each on "
            "its own, and leave the others out with --ignore."
        )
    target = targets[0] if targets else None
    ignored = _ignored_columns(document, ignore or [])
    dataset_options = {"target": target, "task": task, "ignore": ignored, "test": test}
    for key, argument in dataset_options.items():
        if not argument:
            continue
        if "datasets" in document.values:
            raise KnnexpError(f"--{key} fits one dataset only. Use --set datasets.0.{key}=...")
        override(document, ("dataset", key), argument, f"--{key}")
    for assignment in assignments or []:
        apply_assignment(document, assignment)


def _ignored_columns(document: "Document", ignore: Sequence[str]) -> list[str]:
    """List the config's ignored columns and then those of `--ignore`, if that option is given."""
    from_option = [name.strip() for names in ignore for name in names.split(",")]
    dataset = document.values.get("dataset")
    if not from_option or not isinstance(dataset, dict):
        return from_option
    from_config = dataset.get("ignore") or []
    if not isinstance(from_config, list):
        from_config = [from_config]
    return [*from_config, *from_option]
