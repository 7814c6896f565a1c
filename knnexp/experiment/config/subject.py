"""What a run is asked to start from: a config file, a table, or the name of a dataset."""

from pathlib import Path

from knnexp.experiment.config.document import Document
from knnexp.experiment.config.yaml_reader import SUFFIXES, read_config
from knnexp.messages import KnnexpError


def open_document(subject: Path) -> Document:
    """Read a config file, or make the shortest config for a table or a dataset's name."""
    if subject.suffix.lower() in SUFFIXES:
        return read_config(subject)
    # A dataset's name is one word, or a word with options in brackets.
    is_dataset_name = str(subject) == subject.stem or subject.name.endswith(")")
    is_table_path = not is_dataset_name and not subject.is_dir()
    if subject.is_file() or _is_parquet_folder(subject) or is_table_path:
        return Document({"dataset": {"path": subject}})
    if is_dataset_name and not (subject / "run.json").exists():
        return Document({"dataset": {"name": str(subject)}})
    raise KnnexpError(
        f"{subject} is a folder. Name a config or a table. To repeat a stored run, name the "
        "config.yaml in its folder."
    )


def _is_parquet_folder(path: Path) -> bool:
    """Tell whether a folder, other than the current one, holds Parquet files."""
    return path.is_dir() and any(path.glob("**/*.parquet")) and path != Path()
