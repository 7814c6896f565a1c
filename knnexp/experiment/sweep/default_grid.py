"""The scalers, metrics and votes to sweep where a config names none.

Tuning is all or nothing. A config that names no scaler, metric or vote gets the tuned grid, whose
learned metrics and local fits win the accuracy. Once it names one, the others are plain, since a
learned part would hide the very thing that its author wants to see.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from knnexp.data.folds import Folds
from knnexp.data.table import Table
from knnexp.experiment.sweep import effort
from knnexp.utils.words import words_of

MIN_WORDS_PER_TEXT = 3  # with fewer, texts are names or codes, and their characters count
MAX_TEXTS_TO_SAMPLE = 1000
PLAIN_METRICS = {
    "dense": ["euclidean", "manhattan"],
    "sparse": ["cosine", "euclidean"],
    "distances": ["precomputed"],
}
# Beside the majority vote, each learned metric gets the votes that earned their time with it.
LEARNED_VOTES = {
    "learned_weights": ["kriging", "local_linear", "adjusted"],
    "learned_axes": ["kriging", "local_linear"],
    "learned_effects": ["adjusted"],
    "forest_proximity": ["kriging", "adjusted"],
    "cosine": ["local_linear"],
}


class Grid(NamedTuple):
    """The labels of the built-in components to sweep."""

    scalers: list[str]
    metrics: list[str]
    votes: list[str]
    votes_by_metric: dict[str, list[str]]  # empty if every metric gets every vote


def plain_grid(table: Table) -> Grid:
    """Return the usual scaler, metrics and votes for the table's kind of row."""
    scalers = ["standard"] if table.has_columns else ["none"]
    metrics = _text_metrics(table) if table.has_texts else PLAIN_METRICS[table.kind]
    return Grid(scalers, list(metrics), ["majority", "distance"], {})


def tuned_grid(table: Table, folds: Folds, k: Sequence[int] | Literal["auto"]) -> Grid:
    """Return the plain metrics, and the learned components that the table can afford."""
    grid = plain_grid(table)
    if not effort.learns(table, folds):
        return grid
    affordable_votes = effort.affordable_votes(table, folds, k)
    learned_metrics = effort.affordable_metrics(table)
    votes_by_metric = {metric: ["majority"] for metric in grid.metrics + learned_metrics}
    for metric in learned_metrics:
        votes_by_metric[metric] += [v for v in LEARNED_VOTES[metric] if v in affordable_votes]
    if "learned_weights" not in learned_metrics:
        grid.scalers.append("relevance")  # which weighs each column on its own
    votes = dict.fromkeys(vote for votes in votes_by_metric.values() for vote in votes)
    return Grid(grid.scalers, list(votes_by_metric), list(votes), votes_by_metric)


def _text_metrics(table: Table) -> list[str]:
    texts = table.features[:MAX_TEXTS_TO_SAMPLE, 0]
    median_words = np.median([len(words_of(text)) for text in texts])
    if median_words >= MIN_WORDS_PER_TEXT:
        return ["tfidf"]
    return ["tfidf(analyzer=char_wb, ngrams=3)", "levenshtein"]
