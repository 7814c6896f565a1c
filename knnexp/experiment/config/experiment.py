"""A config with every key checked, every file found and every component chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from knnexp.experiment.config.document import Document
from knnexp.experiment.config.errors import check_keys
from knnexp.experiment.config.k_values import spell_ks
from knnexp.experiment.config.schema import Config
from knnexp.experiment.config.sources import Data, Source, existing_file, find_sources
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.choice import C, Choice
from knnexp.plugins.components import Metric, Sampler, Scaler, Score, Vote
from knnexp.plugins.registry import MAX_SWEPT_SETTINGS, Registry


@dataclass(frozen=True)
class Experiment:
    """A checked config, with its plugins loaded and its files found.

    An empty list of components stands for the default grid, which depends on the table.
    """

    name: str
    config: Config
    document: Document
    registry: Registry
    plugins: list[Path]
    sources: list[Source]
    scalers: list[Choice[Scaler]]
    metrics: list[Choice[Metric]]
    votes: list[Choice[Vote]]
    samplers: list[Choice[Sampler]]
    scores: list[Choice[Score]]
    predict: Data | None

    @property
    def is_tuned(self) -> bool:
        """Whether the config leaves the scalers, the metrics and the votes all to knnexp."""
        return not (self.scalers or self.metrics or self.votes)

    @property
    def inputs(self) -> list[Path]:
        """The files that the experiment reads."""
        candidates = [self.document.path, self.predict, *self.plugins]
        for source in self.sources:
            candidates += [source.table, source.test, source.labels, source.distances]
        return [path for path in candidates if isinstance(path, Path)]

    def resolved(self) -> dict[str, Any]:
        """Return the config as JSON data that gives the same run from any folder."""
        config = self.config
        datasets = [source.resolved() for source in self.sources]
        dataset_keys = {"dataset": datasets[0]} if len(datasets) == 1 else {"datasets": datasets}
        settings = {
            "name": self.name,
            **dataset_keys,
            "k": config.k if config.k == "auto" else spell_ks(config.k),
            "metrics": written(self.metrics),
            "scalers": written(self.scalers),
            "votes": written(self.votes),
            "validation": config.validation.model_dump(exclude_none=True),
            "samplers": written(self.samplers),
            "scores": written(self.scores),
            **config.model_dump(
                include={"select", "positive", "costs", "ties", "train_rows", "seed"}
            ),
            "references": config.references or "none",
            "plugins": [str(path) for path in self.plugins],
            "predict": str(self.predict) if isinstance(self.predict, Path) else config.predict,
        }
        return {key: setting for key, setting in settings.items() if setting not in (None, [])}


def written(choices: Sequence[Choice[Any]]) -> list[Any]:
    """List components as a config does: by name alone, unless they have options."""
    return [choice.spec if len(choice.spec) > 1 else choice.label for choice in choices]


def check(
    document: Document,
    *,
    plugins: Sequence[Path] = (),
    data: Data | None = None,
    test: Data | None = None,
) -> Experiment:
    """Check all that can be checked without reading a table. This runs the plugins' code."""
    config = check_keys(document)
    paths = _plugin_paths(config, document) + [path.resolve() for path in plugins]
    registry = load_registry(paths)
    sources = find_sources(config, document, registry, data, test)
    return Experiment(
        name=config.name or _default_name(document, sources[0]),
        config=config,
        document=document,
        registry=registry,
        plugins=list(dict.fromkeys(paths)),
        sources=sources,
        scalers=_choices(Scaler, config.scalers, document, registry),
        metrics=_choices(Metric, config.metrics, document, registry),
        votes=_choices(Vote, config.votes, document, registry),
        samplers=_choices(Sampler, config.samplers, document, registry),
        scores=_choices(Score, _lower_case_scores(config.scores, registry), document, registry),
        predict=_rows_to_predict(config, document),
    )


def _default_name(document: Document, first_source: Source) -> str:
    """Name an experiment after its config file, or else after its first dataset."""
    if document.path:
        return document.path.stem
    if isinstance(first_source.table, Choice):
        return str(first_source.table.component.name)
    return first_source.name


def _plugin_paths(config: Config, document: Document) -> list[Path]:
    """Find the plugin files and folders that the config names."""
    paths = []
    for index, written_path in enumerate(config.plugins):
        keys = ("plugins", index)
        path = document.resolve(keys, written_path)
        if not path.is_dir():
            path = existing_file(document, keys, written_path)
        paths.append(path)
    return paths


def _choices(
    kind: type[C], specs: list[Any] | None, document: Document, registry: Registry
) -> list[Choice[C]]:
    """Look up the config's components of one kind, with one choice for each set of options."""
    choices: dict[str, Choice[C]] = {}
    for index, spec in enumerate(specs or []):
        keys = (f"{kind.kind}s", index)
        with document.at(*keys):
            expanded = registry.expand(kind, spec)
        for choice in expanded:
            first_with_label = choices.setdefault(choice.label, choice)
            if first_with_label.component != choice.component:
                raise document.error(keys, f"two {kind.kind}s are called '{choice.label}'.")
        if len(choices) > MAX_SWEPT_SETTINGS:
            problem = (
                f"a sweep takes {MAX_SWEPT_SETTINGS:,} {kind.kind}s at most. Sweep fewer options."
            )
            raise document.error(keys, problem)
    return list(choices.values())


def _lower_case_scores(scores: list[Any] | None, registry: Registry) -> list[Any]:
    """Accept a score's name in capitals, such as RMSE, unless a score has that very name."""
    names = registry.names(Score)
    specs = []
    for spec in scores or []:
        if isinstance(spec, str) and spec not in names and spec.lower() in names:
            spec = spec.lower()
        specs.append(spec)
    return specs


def _rows_to_predict(config: Config, document: Document) -> Data | None:
    if isinstance(config.predict, Path):
        return existing_file(document, ("predict",), config.predict)
    return pd.DataFrame(config.predict).fillna("") if config.predict else None
