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
IN_MEMORY_TABLE_NAME = "data"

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
        """The table's file, if it comes from one."""
        return self.table if isinstance(self.table, Path) else None

    def resolved(self) -> dict[str, Any]:
        """Return the dataset's keys as JSON data, with absolute paths."""
        keys: dict[str, Any] = {"name": self.name}
        if isinstance(self.table, Choice):
            keys = dict(self.table.spec)
        files = {
            "path": self.table,
            "test": self.test,
            "labels": self.labels,
            "distances": self.distances,
        }
        for key, file in files.items():
            if isinstance(file, Path):
                keys[key] = str(file)
        if self.score_copies:
            keys["score_copies"] = True
        return keys | self.options.model_dump(mode="json", exclude_unset=True)


def materialise(table: Data | Choice[Dataset], seed: int) -> Data:
    """Load a plugin's dataset as a DataFrame. A path or a table in memory is returned as it is."""
    if not isinstance(table, Choice):
        return table
    frame = table.call(table.component.load, seed=seed)
    if not isinstance(frame, pd.DataFrame):
        raise KnnexpError(f"The {table.title} must return a DataFrame, not {type(frame).__name__}.")
    return frame


def existing_file(document: Document, keys: Keys, written: Path) -> Path:
    """Return the absolute path of a file (or a Parquet folder) that the config names."""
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
    """List every dataset of a config. `data` and `test` replace the files of its only dataset."""
    entries = _dataset_entries(config)
    if len(entries) > 1 and (data is not None or test is not None):
        raise document.error(
            ("datasets",), "a table given beside the config fits one dataset only."
        )
    sources: dict[str, Source] = {}
    for keys, entry in entries.items():
        for source in _sources_of_entry(entry, keys, document, registry, data, test):
            if source.name in sources:
                problem = f"two datasets are called '{source.name}'. Give each file a `name`."
                raise document.error(keys, problem)
            sources[source.name] = source
            if len(sources) > MAX_DATASETS:
                raise document.error(keys, f"a run takes {MAX_DATASETS} datasets at most.")
    return list(sources.values())


def _dataset_entries(config: Config) -> dict[Keys, DatasetKeys]:
    """Collect the entries under `dataset` or `datasets`, by the keys that lead to them."""
    if config.dataset:
        return {("dataset",): config.dataset}
    return {("datasets", index): entry for index, entry in enumerate(config.datasets or [])}


def _sources_of_entry(
    entry: DatasetKeys,
    keys: Keys,
    document: Document,
    registry: Registry,
    data: Data | None,
    test: Data | None,
) -> Iterator[Source]:
    """Yield the datasets of one entry. A plugin's dataset gives one for each set of options."""
    table_keys = entry.model_dump(include=set(TableOptions.model_fields), exclude_unset=True)
    if test is None:
        test = _optional_file(document, (*keys, "test"), entry.test)
    labels = _optional_file(document, (*keys, "labels"), entry.labels)
    distances = _optional_file(document, (*keys, "distances"), entry.distances)

    def make_source(name: str, table: Data | Choice[Dataset], options: TableOptions) -> Source:
        return Source(name, table, options, test, keys, labels, distances, entry.score_copies)

    names_no_table = data is None and entry.path is None and entry.name is None
    if names_no_table and labels and distances:
        data = distances  # a matrix of distances and its labels need no table
    if entry.path is None and (data is None or entry.name in registry.names(Dataset)):
        for choice in _plugin_datasets(entry, keys, document, registry):
            table = choice if data is None else data
            yield make_source(choice.label, table, _with_defaults(choice, table_keys))
        return

    _refuse_other_keys(entry, keys, document, [])
    if data is None:
        assert entry.path
        data = existing_file(document, (*keys, "path"), entry.path)
    default_name = table_name(data) if isinstance(data, Path) else IN_MEMORY_TABLE_NAME
    yield make_source(entry.name or default_name, data, TableOptions(**table_keys))


def _optional_file(document: Document, keys: Keys, written: Path | None) -> Path | None:
    return None if written is None else existing_file(document, keys, written)


def table_name(path: Path) -> str:
    """Return a file's name without its extensions: `wines` for `wines.csv.gz`."""
    is_compressed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst")
    return Path(path.stem).stem if is_compressed else path.stem


def _plugin_datasets(
    entry: DatasetKeys, keys: Keys, document: Document, registry: Registry
) -> list[Choice[Dataset]]:
    """Look up the plugin's dataset that an entry names. The entry's extra keys are its options."""
    if entry.name is None:
        _refuse_other_keys(entry, keys, document, [])
        raise document.error(keys, "give a table's `path`, or the `name` of a plugin's dataset.")
    for name, registered in zip(registry.names(Dataset), registry.entries(Dataset), strict=True):
        if name == entry.name:
            options = registered.component.options
            option_names = list(options.model_fields) if options else []
            _refuse_other_keys(entry, keys, document, option_names)
    spec = {"name": entry.name, **entry.model_extra} if entry.model_extra else entry.name
    with document.at(*keys):
        return registry.expand(Dataset, spec)


def _refuse_other_keys(
    entry: DatasetKeys, keys: Keys, document: Document, options: list[str]
) -> None:
    """Refuse a key that is neither a dataset key nor one of the plugin's `options`."""
    for key in entry.model_extra or {}:
        if key not in options:
            known = [*options, *DatasetKeys.model_fields]
            raise document.error((*keys, key), unknown_key(key, known))


def _with_defaults(choice: Choice[Dataset], table_keys: dict[str, Any]) -> TableOptions:
    """Combine the config's table keys with the defaults that a plugin's dataset brings."""
    try:
        return TableOptions.model_validate({**choice.component.keys, **table_keys})
    except ValidationError as error:
        first = error.errors()[0]
        raise KnnexpError(
            f"The {choice.title} has a wrong default key, '{first['loc'][0]}': {first['msg']}."
        ) from None
