"""The bundled components. They register through the public hooks, like any other plugin."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from knnexp.plugins.builtin import datasets, metrics, principal_axes, samplers, scores
from knnexp.plugins.builtin.scalers import columnwise, supervised
from knnexp.plugins.builtin.votes import by_distance, local_fits
from knnexp.plugins.choice import C, Choice, make_choice
from knnexp.plugins.components import Dataset, Metric, Sampler, Scaler, Score, Vote
from knnexp.plugins.discovery import installed_providers, loose_providers
from knnexp.plugins.hooks import hookimpl
from knnexp.plugins.labels import read_label
from knnexp.plugins.providers import Provider
from knnexp.plugins.registry import BUILTIN, Registry
from knnexp.utils.version import VERSION

PROVIDER = Provider(BUILTIN, __name__, VERSION)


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
