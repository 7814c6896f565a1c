"""The bundled components. They register through the public hooks, like any other plugin."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from knnexp.plugins.builtin import datasets, metrics, principal_axes, samplers, scores
from knnexp.plugins.builtin.scalers import columnwise, supervised
from knnexp.plugins.builtin.votes import adjusted, by_distance, local_fits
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
    """Load the built-ins, the plugin files and folders in `paths`, and the installed plugins."""
    return Registry([PROVIDER, *loose_providers(paths)], installed_providers())


@cache
def load_builtins() -> dict[tuple[str, str], Any]:
    """Return the built-in components, keyed by their kind and name."""
    return {(component.kind, component.name): component for component in PROVIDER.components()}


def builtin(kind: type[C], label: str) -> Choice[C]:
    """Choose one built-in component by its label, without loading any plugin."""
    spec = read_label(label)
    component = load_builtins()[kind.kind, spec["name"]]
    return make_choice(component, spec, PROVIDER)


@hookimpl
def knnexp_metrics() -> list[Metric]:
    """Offer the built-in metrics."""
    return [*metrics.METRICS, principal_axes.MAHALANOBIS]


@hookimpl
def knnexp_scalers() -> list[Scaler]:
    """Offer the built-in scalers."""
    return [*columnwise.SCALERS, principal_axes.PCA, *supervised.SCALERS]


@hookimpl
def knnexp_votes() -> list[Vote]:
    """Offer the built-in votes."""
    return [*by_distance.VOTES, *local_fits.VOTES, adjusted.ADJUSTED]


@hookimpl
def knnexp_samplers() -> list[Sampler]:
    """Offer the built-in samplers."""
    return samplers.SAMPLERS


@hookimpl
def knnexp_scores() -> list[Score]:
    """Offer the built-in scores."""
    return scores.SCORES


@hookimpl
def knnexp_datasets() -> list[Dataset]:
    """Offer the built-in datasets."""
    return datasets.DATASETS
