"""The options that several commands share, and the config that they describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knnexp.messages import KnnexpError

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
Target = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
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
    from knnexp.experiment.config.yaml_reader import SUFFIXES

    return path.suffix.lower() in SUFFIXES


def open_document(subject: Path) -> "Document":
    """The config in a file, or the one that a table or a dataset's name stands for."""
    from knnexp.experiment.config.document import Document
    from knnexp.experiment.config.yaml_reader import read_config

    if is_config(subject):
        return read_config(subject)
    is_name = str(subject) == subject.stem or subject.name.endswith(")")
    is_parquet = subject.is_dir() and any(subject.glob("**/*.parquet")) and subject != Path()
    if subject.is_file() or is_parquet or not (is_name or subject.is_dir()):
        return Document({"dataset": {"path": subject}})
    if is_name and not (subject / "run.json").exists():
        return Document({"dataset": {"name": str(subject)}})
    raise KnnexpError(
        f"{subject} is a folder. Name a config or a table. To repeat a stored run, name the "
        "config.yaml in its folder."
    )


def apply_options(
    document: "Document",
    assignments: Sequence[str] | None,
    target: str | None = None,
    task: str | None = None,
    ignore: Sequence[str] | None = None,
    test: Path | None = None,
) -> None:
    """Each of the short options is a `--set` of one dataset key, but `--ignore` adds to its key."""
    from knnexp.experiment.config.overrides import apply_assignment, override

    ignored = [name.strip() for names in ignore or [] for name in names.split(",")]
    dataset = document.values.get("dataset")
    if ignored and isinstance(dataset, dict) and (already := dataset.get("ignore")):
        ignored = [*(already if isinstance(already, list) else [already]), *ignored]
    for key, value in {"target": target, "task": task, "ignore": ignored, "test": test}.items():
        if value:
            if "datasets" in document.values:
                raise KnnexpError(f"--{key} fits one dataset only. Use --set datasets.0.{key}=...")
            override(document, ("dataset", key), value, f"--{key}")
    for assignment in assignments or []:
        apply_assignment(document, assignment)
