"""The scalers, metrics and votes to sweep where a config names none.

Tuning is all or nothing. A config that names no scaler, metric or vote gets the tuned grid, whose
learned metrics and local fits win the accuracy. Once it names one, the others are plain, since a
learned part would hide the very thing that its author wants to see.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from knnexp.data.folds import TINY_ROWS, Folds
from knnexp.data.table import Table
from knnexp.experiment.sweep.plan import VERY_WIDE_COLUMNS
from knnexp.plugins.builtin.metrics.encoding import MAX_ONE_HOT_COLUMNS
from knnexp.utils.words import words_of

MAX_LEARNING_ROWS = 250_000  # that all the folds together learn from
LEARNING_ROWS_PER_FOLD = 2000  # a fold learns from no more than these
MAX_COLUMNS_TO_WEIGH = 1000  # past these, `relevance` weighs each column on its own
MAX_ROWS_TO_WHITEN = 10_000  # it adds half to the searches, which a larger table would feel
MAX_LOCAL_FIT_WORK = 2e9  # held-out rows × Σ k³, where the config lists its own k
MIN_WORDS_PER_TEXT = 3  # with fewer, texts are names or codes, and their characters count
MAX_TEXTS_TO_SAMPLE = 1000
PLAIN_METRICS = {
    "dense": ["euclidean", "manhattan"],
    "sparse": ["cosine", "euclidean"],
    "distances": ["precomputed"],
}


class Grid(NamedTuple):
    """The labels of the built-in components to sweep."""

    scalers: list[str]
    metrics: list[str]
    votes: list[str]


def plain_grid(table: Table) -> Grid:
    """Return the usual scaler, metrics and votes for the table's kind of row."""
    scalers = ["standard"] if table.has_columns else ["none"]
    metrics = _text_metrics(table) if table.has_texts else PLAIN_METRICS[table.kind]
    return Grid(scalers, list(metrics), ["majority", "distance"])


def tuned_grid(table: Table, folds: Folds, k: Sequence[int] | Literal["auto"]) -> Grid:
    """Return the plain grid, with the learned components that suit the table."""
    grid = plain_grid(table)
    if not _suits_learned_components(table, folds):
        return grid
    schema = table.schema
    n_columns = table.features.shape[1]
    numeric_weights = schema.weights[~schema.categorical & (schema.weights > 0)]
    # Whitening mixes the columns, which would lose their weights.
    can_whiten = len(numeric_weights) > 1 and (numeric_weights == 1).all()
    if len(numeric_weights) > MAX_COLUMNS_TO_WEIGH:
        grid.scalers.append("relevance")
    elif can_whiten and table.classes and len(table) <= MAX_ROWS_TO_WHITEN:
        grid.scalers.append("within_class")
    if n_columns <= MAX_COLUMNS_TO_WEIGH:
        grid.metrics.append("learned_weights")
    if n_columns <= VERY_WIDE_COLUMNS:
        grid.metrics.append("learned_axes")
    local_fit_work = 0
    if not isinstance(k, str):
        local_fit_work = folds.repeats * len(table) * sum(n_neighbours**3 for n_neighbours in k)
    if (
        local_fit_work <= MAX_LOCAL_FIT_WORK
        and n_columns <= VERY_WIDE_COLUMNS
        and not folds.leave_one_out
    ):
        grid.votes.extend(["kriging", "local_linear"])
    return grid


def _text_metrics(table: Table) -> list[str]:
    texts = table.features[:MAX_TEXTS_TO_SAMPLE, 0]
    median_words = np.median([len(words_of(text)) for text in texts])
    if median_words >= MIN_WORDS_PER_TEXT:
        return ["tfidf"]
    return ["tfidf(analyzer=char_wb, ngrams=3)", "levenshtein"]


def _suits_learned_components(table: Table, folds: Folds) -> bool:
    """Tell whether learned scalers, learned metrics and local fits are worth trying."""
    # A tiny table has too few labels to learn from, or to choose among many settings.
    if not table.has_columns or len(table) <= TINY_ROWS:
        return False
    if len(folds) * min(len(table), LEARNING_ROWS_PER_FOLD) > MAX_LEARNING_ROWS:
        return False
    # Codes alone, such as users and films, have no directions to learn.
    return any(len(column.categories) <= MAX_ONE_HOT_COLUMNS for column in table.schema.features)
