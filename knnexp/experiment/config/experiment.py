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
from knnexp.plugins.registry import MOST_SWEPT, Registry


@dataclass(frozen=True)
class Experiment:
    """An empty list of components stands for the default grid, which depends on the table."""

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
    def inputs(self) -> list[Path]:
        """The files that it reads."""
        tables = [
            data
            for source in self.sources
            for data in (source.table, source.test, source.labels, source.distances)
        ]
        named = [self.document.path, self.predict, *self.plugins, *tables]
        return [path for path in named if isinstance(path, Path)]

    def resolved(self) -> dict[str, Any]:
        """The config as JSON that gives the same run from any folder."""
        config = self.config
        datasets = [source.resolved() for source in self.sources]
        values = {
            "name": self.name,
            **({"dataset": datasets[0]} if len(datasets) == 1 else {"datasets": datasets}),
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
        return {key: value for key, value in values.items() if value not in (None, [])}


def written(choices: Sequence[Choice[Any]]) -> list[Any]:
    """Components as a config lists them."""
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
        name=config.name or (document.path.stem if document.path else _name_after(sources[0])),
        config=config,
        document=document,
        registry=registry,
        plugins=list(dict.fromkeys(paths)),
        sources=sources,
        scalers=_choices(Scaler, config.scalers, document, registry),
        metrics=_choices(Metric, config.metrics, document, registry),
        votes=_choices(Vote, config.votes, document, registry),
        samplers=_choices(Sampler, config.samplers, document, registry),
        scores=_choices(Score, _lower_case(config.scores, registry), document, registry),
        predict=_rows_to_predict(config, document),
    )


def _name_after(source: Source) -> str:
    return source.table.component.name if isinstance(source.table, Choice) else source.name


def _plugin_paths(config: Config, document: Document) -> list[Path]:
    paths = []
    for index, path in enumerate(config.plugins):
        keys = ("plugins", index)
        folder = document.resolve(keys, path)
        paths.append(folder if folder.is_dir() else existing_file(document, keys, path))
    return paths


def _choices(
    kind: type[C], specs: list[Any] | None, document: Document, registry: Registry
) -> list[Choice[C]]:
    choices: dict[str, Choice[C]] = {}
    for index, spec in enumerate(specs or []):
        keys = (f"{kind.kind}s", index)
        with document.at(*keys):
            expanded = registry.expand(kind, spec)
        for choice in expanded:
            if choices.setdefault(choice.label, choice).component != choice.component:
                raise document.error(keys, f"two {kind.kind}s are called '{choice.label}'.")
        if len(choices) > MOST_SWEPT:
            problem = f"a sweep takes {MOST_SWEPT:,} {kind.kind}s at most. Sweep fewer options."
            raise document.error(keys, problem)
    return list(choices.values())


def _lower_case(scores: list[Any] | None, registry: Registry) -> list[Any]:
    """People write RMSE."""
    names = registry.names(Score)
    return [
        s.lower() if isinstance(s, str) and s not in names and s.lower() in names else s
        for s in scores or []
    ]


def _rows_to_predict(config: Config, document: Document) -> Data | None:
    if isinstance(config.predict, Path):
        return existing_file(document, ("predict",), config.predict)
    return pd.DataFrame(config.predict).fillna("") if config.predict else None
