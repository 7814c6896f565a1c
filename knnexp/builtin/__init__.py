"""The bundled components. They register through the public hooks, like any other plugin."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from knnexp import __version__
from knnexp.builtin import datasets, metrics, principal_axes, samplers, scores
from knnexp.builtin.scalers import columnwise, supervised
from knnexp.builtin.votes import by_distance, local_fits
from knnexp.plugin.choice import C, Choice, make_choice
from knnexp.plugin.components import Dataset, Metric, Sampler, Scaler, Score, Vote
from knnexp.plugin.discovery import installed_providers, loose_providers
from knnexp.plugin.hooks import hookimpl
from knnexp.plugin.labels import read_label
from knnexp.plugin.providers import Provider
from knnexp.plugin.registry import BUILTIN, Registry

PROVIDER = Provider(BUILTIN, __name__, __version__)


def load_registry(paths: Sequence[Path] = ()) -> Registry:
    """The built-ins, the plugin files and folders in `paths`, and the installed plugins."""
    return Registry([PROVIDER, *loose_providers(paths)], installed_providers())


@cache
def load_builtins() -> dict[tuple[str, str], Any]:
    """By their kind and name."""
    return {(component.kind, component.name): component for component in PROVIDER.components()}


def builtin(kind: type[C], label: str) -> Choice[C]:
    """One built-in, with no plugin loaded."""
    spec = read_label(label)
    return make_choice(load_builtins()[kind.kind, spec["name"]], spec, PROVIDER)


@hookimpl
def knnexp_metrics() -> list[Metric]:
    return [*metrics.METRICS, principal_axes.MAHALANOBIS]


@hookimpl
def knnexp_scalers() -> list[Scaler]:
    return [*columnwise.SCALERS, principal_axes.PCA, *supervised.SCALERS]


@hookimpl
def knnexp_votes() -> list[Vote]:
    return [*by_distance.VOTES, *local_fits.VOTES]


@hookimpl
def knnexp_samplers() -> list[Sampler]:
    return samplers.SAMPLERS


@hookimpl
def knnexp_scores() -> list[Score]:
    return scores.SCORES


@hookimpl
def knnexp_datasets() -> list[Dataset]:
    return datasets.DATASETS
