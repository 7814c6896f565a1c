"""How much the tuned search tries on a table. Only sizes decide, so that a run repeats."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from knnexp.data.folds import TINY_ROWS, Folds
from knnexp.data.table import Table
from knnexp.experiment.sweep.plan import VERY_WIDE_COLUMNS
from knnexp.plugins.builtin.metrics.encoding import MAX_ONE_HOT_COLUMNS

MAX_LEARNING_ROWS = 250_000  # that all the folds together learn from
LEARNING_ROWS_PER_FOLD = 2000  # a fold learns from no more than these
MAX_LOCAL_FIT_WORK = 2e9  # held-out rows × Σ k³, where the config lists its own k
MAX_ADDITIVE_COLUMNS = 200
MAX_ADDITIVE_CLASSES = 50
MAX_COLUMNS_TO_WEIGH = 1000
MIN_FOREST_ROWS = 300
MAX_FOREST_ROWS = 10_000
RACE_ROWS = 4000
MIN_UNITS_PER_RACED_FOLD = 15


def learns(table: Table, folds: Folds) -> bool:
    """Tell whether learned metrics and local fits are worth trying at all."""
    # A tiny table has too few labels to learn from, or to choose among many settings.
    if not table.has_columns or len(table) <= TINY_ROWS:
        return False
    if len(folds) * min(len(table), LEARNING_ROWS_PER_FOLD) > MAX_LEARNING_ROWS:
        return False
    # Codes alone, such as users and films, have no directions to learn.
    return any(len(column.categories) <= MAX_ONE_HOT_COLUMNS for column in table.schema.features)


def affordable_metrics(table: Table) -> list[str]:
    """List the metrics to try beside the plain ones."""
    n_columns = table.features.shape[1]
    metrics = []
    if n_columns <= MAX_COLUMNS_TO_WEIGH:
        metrics.append("learned_weights")
    if n_columns <= VERY_WIDE_COLUMNS:
        metrics.append("learned_axes")
    if _affords_additive_model(table):
        metrics.append("learned_effects")
        if MIN_FOREST_ROWS <= len(table) <= MAX_FOREST_ROWS:
            metrics.append("forest_proximity")
    elif n_columns <= VERY_WIDE_COLUMNS:
        metrics.append("cosine")  # which suits pictures and embeddings, and has nothing to learn
    return metrics


def affordable_votes(table: Table, folds: Folds, k: Sequence[int] | Literal["auto"]) -> list[str]:
    """List the costly votes that the learned metrics may get."""
    if folds.leave_one_out:
        return []
    votes = ["adjusted"] if _affords_additive_model(table) else []
    cubed_ks = 0 if isinstance(k, str) else sum(n_neighbours**3 for n_neighbours in k)
    if folds.repeats * len(table) * cubed_ks <= MAX_LOCAL_FIT_WORK:
        votes += ["kriging", "local_linear"]
    return votes


def _affords_additive_model(table: Table) -> bool:
    is_narrow = table.features.shape[1] <= MAX_ADDITIVE_COLUMNS
    return is_narrow and table.classes <= MAX_ADDITIVE_CLASSES


def race_rows(folds: Folds) -> int | None:
    """Say on how many held-out rows the learned settings are scored. None means all of them."""
    is_held_out = folds.assignment[0] >= 0
    if is_held_out.sum() < 2 * RACE_ROWS:
        return None
    # A sample takes whole units, and must be sure to have some in every fold.
    largest_unit = np.bincount(folds.units[is_held_out]).max()
    smallest_fold = np.bincount(folds.assignment[0, is_held_out]).min()
    sampled_from_fold = RACE_ROWS * smallest_fold / is_held_out.sum()
    return RACE_ROWS if sampled_from_fold >= MIN_UNITS_PER_RACED_FOLD * largest_unit else None
