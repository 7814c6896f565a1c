"""The scalers, metrics and votes to sweep when a config names none.

The usual recipe (standard, Euclidean, majority) is always among them where it applies. Each
scaler and metric costs a search for every fold, so a big job gets fewer. Votes are nearly free.
"""

import numpy as np

from knnexp.data.folds import TINY_ROWS, Folds
from knnexp.data.table import Table
from knnexp.plugin.choice import C, Choice
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.plugin.registry import BUILTIN, Registry

BIG_COLUMNS = 1000
BIG_ROWS = 250_000  # counted once for each fold, as are the cells
BIG_CELLS = 25_000_000
NCA_FROM_ROWS = 1000  # it has a parameter for each pair of columns
NCA_MOST_FOLDS = 15  # and a fit takes most of a second
HVDM_MOST_SHARES = 500  # a row holds one for each class and column of categories
IMBALANCE = 2  # the largest class over the smallest
CLASSWISE_SCORES = ("balanced_accuracy", "macro_f1", "mcc", "kappa")

Grid = tuple[list[Choice[Scaler]], list[Choice[Metric]], list[Choice[Vote]]]


def default_grid(table: Table, registry: Registry, folds: Folds, score: str) -> Grid:
    """A grid that suits the table's columns, the size of the job, and the score that decides."""

    def chosen(kind: type[C], names: list[str]) -> list[Choice[C]]:
        return [registry.choose(kind, f"{BUILTIN}/{name}") for name in names]

    fits = len(folds)
    rows, columns = table.features.shape
    big = columns > BIG_COLUMNS or rows * fits > BIG_ROWS or rows * columns * fits > BIG_CELLS
    return (
        chosen(Scaler, _scalers(table, fits, big)),
        chosen(Metric, _metrics(table, big)),
        chosen(Vote, _votes(table, score)),
    )


def _scalers(table: Table, fits: int, big: bool) -> list[str]:
    schema = table.schema
    numeric = ~schema.categorical & (schema.weights > 0)
    if not numeric.any():
        return ["none"]
    if len(table) <= TINY_ROWS:  # too few labels to learn from, or to choose among many
        return ["standard"]
    if np.count_nonzero(numeric) == 1:  # there is nothing to weigh or mix
        return ["standard"] if big else ["standard", "quantile"]
    if big:
        return ["standard", "relevance"]
    scalers = ["standard", "quantile", "relevance"]
    if (schema.weights[numeric] == 1).all():  # mixing the columns would lose their weights
        scalers.append("within_class")
        if len(table) >= NCA_FROM_ROWS and fits <= NCA_MOST_FOLDS:
            scalers.append("nca")
    return scalers


def _metrics(table: Table, big: bool) -> list[str]:
    categorical, classes = table.schema.categorical, len(table.schema.classes)
    if categorical.all():
        metrics = ["hamming"]
    else:
        metrics = ["euclidean"] if big else ["euclidean", "manhattan"]
        if not big and np.isnan(table.features[:, ~categorical]).any():
            metrics.append("heom")
    if 0 < np.count_nonzero(categorical) * classes <= HVDM_MOST_SHARES:
        metrics.append("hvdm")
    return metrics


def _votes(table: Table, score: str) -> list[str]:
    votes = ["majority", "distance"]
    if score in CLASSWISE_SCORES:
        counts = np.bincount(table.target)
        if counts.max() >= IMBALANCE * counts[counts > 0].min():
            votes += [f"{vote}(balanced=true)" for vote in votes]
    return votes
