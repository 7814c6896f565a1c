"""The tables that a config names: files, plugins' datasets, or frames passed in from Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from knnexp.data.options import TableOptions
from knnexp.experiment.config.document import Document, Keys
from knnexp.experiment.config.errors import unknown_key
from knnexp.experiment.config.schema import Config, DatasetKeys
from knnexp.messages import KnnexpError, suggestion
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Dataset
from knnexp.plugins.registry import Registry

MAX_DATASETS = 200
FRAME_NAME = "data"

Data = Any  # a path, a DataFrame, an array, a sparse matrix, or a pair of rows and targets


@dataclass(frozen=True)
class Source:
    """One dataset, not read yet."""

    name: str
    table: Data | Choice[Dataset]
    options: TableOptions
    test: Data | None
    keys: Keys  # where the config has it
    labels: Path | None = None
    distances: Path | None = None
    score_copies: bool = False

    @property
    def path(self) -> Path | None:
        return self.table if isinstance(self.table, Path) else None

    def resolved(self) -> dict[str, Any]:
        """The dataset keys, as JSON with absolute paths."""
        named = self.table.spec if isinstance(self.table, Choice) else {"name": self.name}
        files = {
            "path": self.table,
            "test": self.test,
            "labels": self.labels,
            "distances": self.distances,
        }
        paths = {key: str(file) for key, file in files.items() if isinstance(file, Path)}
        copies = {"score_copies": True} if self.score_copies else {}
        return named | paths | copies | self.options.model_dump(mode="json", exclude_unset=True)


def materialise(table: Data | Choice[Dataset], seed: int) -> Data:
    """A plugin's dataset as a frame. A file or a frame stays as it is."""
    if not isinstance(table, Choice):
        return table
    frame = table.call(table.component.load, seed=seed)
    if not isinstance(frame, pd.DataFrame):
        raise KnnexpError(f"The {table.title} must return a DataFrame, not {type(frame).__name__}.")
    return frame


def existing_file(document: Document, keys: Keys, written: Path) -> Path:
    """The absolute path of a file that the config names."""
    path = document.resolve(keys, written)
    if path.is_file() or (path.is_dir() and any(path.rglob("*.parquet"))):
        return path
    if path.is_dir():
        raise document.error(keys, f"{path} is a folder. Name a file in it.")
    hint = "Check the path."
    if path.parent.is_dir():
        hint = suggestion(path.name, sorted(file.name for file in path.parent.iterdir()))
    raise document.error(keys, f"there is no file {path}. {hint}")


def find_sources(
    config: Config, document: Document, registry: Registry, data: Data | None, test: Data | None
) -> list[Source]:
    """Every dataset of a config. `data` and `test` take the place of its only dataset's files."""
    entries: dict[Keys, DatasetKeys] = (
        {("dataset",): config.dataset}
        if config.dataset
        else {("datasets", index): entry for index, entry in enumerate(config.datasets or [])}
    )
    if len(entries) > 1 and not (data is None and test is None):
        raise document.error(
            ("datasets",), "a table given beside the config fits one dataset only."
        )
    sources: dict[str, Source] = {}
    for keys, entry in entries.items():
        for source in _sources(entry, keys, document, registry, data, test):
            if sources.setdefault(source.name, source) is not source:
                problem = f"two datasets are called '{source.name}'. Give each file a `name`."
                raise document.error(keys, problem)
            if len(sources) > MAX_DATASETS:
                raise document.error(keys, f"a run takes {MAX_DATASETS} datasets at most.")
    return list(sources.values())


def _sources(
    entry: DatasetKeys,
    keys: Keys,
    document: Document,
    registry: Registry,
    data: Data | None,
    test: Data | None,
) -> Iterator[Source]:
    given = entry.model_dump(include=set(TableOptions.model_fields), exclude_unset=True)
    if test is None and entry.test:
        test = existing_file(document, (*keys, "test"), entry.test)
    labels, distances = (
        written and existing_file(document, (*keys, key), written)
        for key, written in (("labels", entry.labels), ("distances", entry.distances))
    )
    more = labels, distances, entry.score_copies
    if data is None and entry.path is None and entry.name is None and labels and distances:
        data = distances
    if entry.path is None and (data is None or entry.name in registry.names(Dataset)):
        for choice in _plugin_datasets(entry, keys, document, registry):
            table = choice if data is None else data
            yield Source(choice.label, table, _with_defaults(choice, given), test, keys, *more)
        return
    _refuse_other_keys(entry, keys, document, [])
    if data is None:
        assert entry.path
        data = existing_file(document, (*keys, "path"), entry.path)
    name = entry.name or (table_name(data) if isinstance(data, Path) else FRAME_NAME)
    yield Source(name, data, TableOptions(**given), test, keys, *more)


def table_name(path: Path) -> str:
    """A file's name without its extensions: `wines` for `wines.csv.gz`."""
    compressed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst")
    return Path(path.stem).stem if compressed else path.stem


def _plugin_datasets(
    entry: DatasetKeys, keys: Keys, document: Document, registry: Registry
) -> list[Choice[Dataset]]:
    if entry.name is None:
        _refuse_other_keys(entry, keys, document, [])
        raise document.error(keys, "give a table's `path`, or the `name` of a plugin's dataset.")
    for name, offered in zip(registry.names(Dataset), registry.entries(Dataset), strict=True):
        if name == entry.name:
            options = offered.component.options
            _refuse_other_keys(entry, keys, document, list(options.model_fields if options else []))
    spec = {"name": entry.name, **entry.model_extra} if entry.model_extra else entry.name
    with document.at(*keys):
        return registry.expand(Dataset, spec)


def _refuse_other_keys(
    entry: DatasetKeys, keys: Keys, document: Document, options: list[str]
) -> None:
    for key in entry.model_extra or {}:
        if key not in options:
            known = [*options, *DatasetKeys.model_fields]
            raise document.error((*keys, key), unknown_key(key, known))


def _with_defaults(choice: Choice[Dataset], given: dict[str, Any]) -> TableOptions:
    try:
        return TableOptions.model_validate({**choice.component.keys, **given})
    except ValidationError as error:
        first = error.errors()[0]
        raise KnnexpError(
            f"The {choice.title} has a wrong default key, '{first['loc'][0]}': {first['msg']}."
        ) from None
