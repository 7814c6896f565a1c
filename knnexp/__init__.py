"""Plugin-based k-nearest-neighbour experiments.

The public names load on first use, so that `knnexp --help` imports no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from knnexp.utils.version import VERSION

if TYPE_CHECKING:
    from knnexp.api.comparison import compare
    from knnexp.api.estimators import KNNClassifier, KNNRegressor
    from knnexp.api.nearest import nearest
    from knnexp.api.run import Run, load, run
    from knnexp.engine.search.bounds import Bound
    from knnexp.messages import KnnexpError, KnnexpWarning
    from knnexp.plugins.components import (
        Dataset,
        Metric,
        Options,
        Sampler,
        Scaler,
        Score,
        Training,
        Vote,
    )
    from knnexp.plugins.hooks import hookimpl

__version__ = VERSION

__all__ = [
    "Bound",
    "Dataset",
    "KNNClassifier",
    "KNNRegressor",
    "KnnexpError",
    "KnnexpWarning",
    "Metric",
    "Options",
    "Run",
    "Sampler",
    "Scaler",
    "Score",
    "Training",
    "Vote",
    "compare",
    "hookimpl",
    "load",
    "nearest",
    "run",
]

_HOMES = {
    "api.comparison": ("compare",),
    "api.estimators": ("KNNClassifier", "KNNRegressor"),
    "api.nearest": ("nearest",),
    "api.run": ("Run", "load", "run"),
    "engine.search.bounds": ("Bound",),
    "messages": ("KnnexpError", "KnnexpWarning"),
    "plugins.components": (
        "Dataset",
        "Metric",
        "Options",
        "Sampler",
        "Scaler",
        "Score",
        "Training",
        "Vote",
    ),
    "plugins.hooks": ("hookimpl",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"knnexp.{module}"), name)
    raise AttributeError(f"module 'knnexp' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__all__)
