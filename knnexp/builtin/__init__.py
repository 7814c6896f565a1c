"""The bundled components. They register through the public hooks, like any other plugin."""

from collections.abc import Sequence
from pathlib import Path

from knnexp import __version__
from knnexp.builtin import datasets, principal_axes, votes
from knnexp.builtin.metrics import angles, mixed, norms, ratios
from knnexp.builtin.scalers import columnwise, supervised
from knnexp.plugin.components import Dataset, Metric, Scaler, Vote
from knnexp.plugin.discovery import installed_providers, loose_providers
from knnexp.plugin.hooks import hookimpl
from knnexp.plugin.providers import Provider
from knnexp.plugin.registry import BUILTIN, Registry

PROVIDER = Provider(BUILTIN, __name__, __version__)


def load_registry(paths: Sequence[Path] = ()) -> Registry:
    """The built-ins, the plugin files and folders in `paths`, and the installed plugins."""
    return Registry([PROVIDER, *loose_providers(paths)], installed_providers())


@hookimpl
def knnexp_metrics() -> list[Metric]:
    return [
        *norms.METRICS,
        *angles.METRICS,
        *ratios.METRICS,
        principal_axes.MAHALANOBIS,
        *mixed.METRICS,
    ]


@hookimpl
def knnexp_scalers() -> list[Scaler]:
    return [*columnwise.SCALERS, principal_axes.PCA, *supervised.SCALERS]


@hookimpl
def knnexp_votes() -> list[Vote]:
    return votes.VOTES


@hookimpl
def knnexp_datasets() -> list[Dataset]:
    return datasets.DATASETS
