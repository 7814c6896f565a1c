"""How a stored run refers to its table, and the way back from there to the very same rows."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator

from knnexp.data.options import TableOptions
from knnexp.data.table import Table
from knnexp.data.validation import Validation
from knnexp.experiment.config.experiment import Experiment
from knnexp.experiment.config.sources import Data, Source, materialise
from knnexp.experiment.datasets import read_table
from knnexp.messages import KnnexpError
from knnexp.model.serving.plain_data import known_options
from knnexp.plugins.choice import C, Choice
from knnexp.plugins.components import Dataset
from knnexp.plugins.registry import BUILTIN, Registry
from knnexp.results.format.manifest import DatasetInfo
from knnexp.utils.arrays import TieRule


class Origin(BaseModel):
    """What a run keeps in place of the table."""

    options: TableOptions
    split_column: str | None
    plugin: dict[str, Any] | None  # a plugin's dataset, with its options
    provider: str | None
    seed: int
    ties: TieRule
    labels: Path | None = None
    distances: Path | None = None
    of_distances: bool = False
    fingerprints: dict[str, str]  # of the training rows, without any test rows

    @field_validator("options", mode="before")
    @classmethod
    def _without_later_keys(cls, options: object) -> object:
        return known_options(options) if isinstance(options, dict) else options


def origin_of(experiment: Experiment, source: Source, table: Table) -> Origin:
    """Record how a table was read, so that the same rows can be read and recognised later."""
    plugin = source.table if isinstance(source.table, Choice) else None
    return Origin(
        options=source.options,
        split_column=experiment.config.validation.column,
        plugin=plugin.spec if plugin else None,
        provider=plugin.provider if plugin else None,
        seed=experiment.config.seed,
        ties=experiment.config.ties,
        labels=source.labels,
        distances=source.distances,
        of_distances=table.of_distances,
        fingerprints=table.fingerprints(),
    )


def stored_origin(info: DatasetInfo) -> Origin:
    """Read the origin that a run stored for one of its datasets."""
    try:
        return Origin.model_validate(info.origin)
    except ValidationError:
        raise KnnexpError(
            f"The run does not say how '{info.name}' was read. Run the experiment again."
        ) from None


def find_stored_component(
    registry: Registry, kind: type[C], spec: dict[str, Any], provider: str | None
) -> Choice[C]:
    """Find a component that a stored run names, among the plugins that are already loaded.

    A stored run never loads a plugin file by itself.
    """
    name = str(spec.get("name"))
    namesakes = [
        entry for entry in registry.entries(kind) if name in (entry.component.name, entry.full_name)
    ]
    for entry in namesakes:
        if entry.provider.name == provider:  # a plugin added since may claim the short name too
            return registry.choose(kind, {**spec, "name": entry.full_name})
    # A plugin's file may have been renamed, but a built-in never stands in for it.
    if all(entry.provider.name == BUILTIN for entry in namesakes):
        raise KnnexpError(
            f"The model uses the {kind.kind} '{name}' of the plugin '{provider}'. Opening it "
            "never runs code, so name that plugin's file with --plugin (in Python, plugins=), "
            "or install its package."
        )
    return registry.choose(kind, spec)


def read_stored_training_table(info: DatasetInfo, registry: Registry, data: Data | None) -> Table:
    """Read a stored run's training table again, and check that it has not changed.

    `data` gives the table if it has moved, or if it was passed in from Python.
    """
    origin = stored_origin(info)
    if data is None:
        data = _find_table(info, origin, registry)
    try:
        table = _read_as_stored(info, origin, data)
    except KnnexpError as error:
        raise _table_changed_error(info, str(error)) from None
    changed_parts = [
        part
        for part, fingerprint in table.fingerprints().items()
        if fingerprint != origin.fingerprints.get(part)
    ]
    if changed_parts:
        raise _table_changed_error(info, f"Its {' and '.join(changed_parts)} differ.")
    return table


def _read_as_stored(info: DatasetInfo, origin: Origin, data: Data) -> Table:
    """Read the data with the options and the schema that the run stored."""
    source = Source(
        name=info.name,
        table=data,
        options=origin.options,
        test=None,
        keys=(),
        labels=None if isinstance(data, tuple) else origin.labels,
        distances=origin.distances,
    )
    validation = None
    if origin.split_column:  # its name helps to find the header
        validation = Validation.model_validate({"method": "column", "column": origin.split_column})
    table = read_table(
        source,
        origin.seed,
        validation,
        given_distances=origin.of_distances,
        schema=info.table,
    )
    # The stored classes may end with those of a test table that was the validation set.
    class_count = table.target.max() + 1 if table.classes else 0
    changes = {"classes": table.schema.classes[:class_count], "keeps_sign": info.table.keeps_sign}
    table.schema = table.schema.model_copy(update=changes)
    return table


def _table_changed_error(info: DatasetInfo, how: str) -> KnnexpError:
    return KnnexpError(
        f"The table '{info.name}' has changed since the run. {how}\n"
        "Run the experiment again, or give the earlier table with --data (in Python, data=)."
    )


def _find_table(info: DatasetInfo, origin: Origin, registry: Registry) -> Data:
    """Load the plugin's dataset again, or return the path that the table had at the run."""
    if origin.plugin:
        dataset = find_stored_component(registry, Dataset, origin.plugin, origin.provider)
        return materialise(dataset, origin.seed)
    if info.source and Path(info.source).exists():
        return Path(info.source)
    whereabouts = f"is no longer at {info.source}" if info.source else "was given in Python"
    raise KnnexpError(
        f"A run holds no copy of its table, and '{info.name}' {whereabouts}. "
        "Give the table with --data (in Python, data=)."
    )
