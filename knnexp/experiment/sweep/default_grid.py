"""The scalers, metrics and votes to sweep when a config names none.

Standard scaling, Euclidean, Manhattan and the majority vote are always among them: their curves
show overfitting and underfitting. The learned metrics and the local fits win the accuracy.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from knnexp.data.folds import TINY_ROWS, Folds
from knnexp.data.table import Table
from knnexp.experiment.sweep.plan import VERY_WIDE
from knnexp.model.scoring.scorer import Scorer
from knnexp.plugins.builtin.metrics.encoding import MAX_ONE_HOT_COLUMNS

MOST_LEARNED_ROWS = 250_000  # that all the folds together learn from, at 2,000 each at most
MOST_COLUMNS_TO_WEIGH = 1000  # past these, `relevance` weighs each column on its own
MOST_ROWS_TO_WHITEN = 10_000  # it adds half to the searches, which a larger table would feel
MOST_LOCAL_WORK = 2e9  # held-out rows × Σ k³, where the config lists its own k
IMBALANCE = 2  # the largest class over the smallest
OTHER_ROWS = {"sparse": ["cosine", "euclidean"], "distances": ["precomputed"]}
WORDS_IN_A_TEXT = 3  # with fewer, texts are names or codes, and their characters count


def _learns(table: Table, folds: Folds) -> bool:
    """A tiny table has too few labels to learn from, or to choose among many settings."""
    affordable = len(folds) * min(len(table), 2000) <= MOST_LEARNED_ROWS
    if not (table.kind == "dense" and len(table) > TINY_ROWS and affordable):
        return False
    # Codes alone, such as users and films, have no directions to learn.
    return any(len(column.categories) <= MAX_ONE_HOT_COLUMNS for column in table.schema.features)


def default_scalers(table: Table, folds: Folds, metrics_named: bool) -> list[str]:
    """The learned metrics scale for themselves. Without them, learned scalers earn their time."""
    if table.kind != "dense":
        return ["none"]
    weights = table.schema.weights[~table.schema.categorical & (table.schema.weights > 0)]
    if not (_learns(table, folds) and len(weights) > 1):
        return ["standard"]
    if len(weights) > MOST_COLUMNS_TO_WEIGH:
        return ["standard", "relevance"]
    scalers = ["standard", "quantile", "relevance"] if metrics_named else ["standard"]
    is_worth_it = metrics_named or (table.classes and len(table) <= MOST_ROWS_TO_WHITEN)
    if is_worth_it and (weights == 1).all():  # mixing the columns would lose their weights
        scalers.append("within_class")
    return scalers


def default_metrics(table: Table, folds: Folds, scalers_named: bool) -> list[str]:
    """Whoever names scalers wants to see their effect, which the learned metrics would hide."""
    if table.kind == "text":
        words = np.median([len(text.split()) for text in table.features[:1000, 0]])
        by_characters = ["tfidf(analyzer=char_wb, ngrams=3)", "levenshtein"]
        return ["tfidf"] if words >= WORDS_IN_A_TEXT else by_characters
    if table.kind != "dense":
        return OTHER_ROWS[table.kind]
    metrics, columns = ["euclidean", "manhattan"], table.features.shape[1]
    if _learns(table, folds) and not scalers_named:
        metrics += ["learned_weights"] * (columns <= MOST_COLUMNS_TO_WEIGH)
        metrics += ["learned_axes"] * (columns <= VERY_WIDE)
    return metrics


def default_votes(
    table: Table, folds: Folds, k: Sequence[int] | Literal["auto"], score: Scorer, costs: bool
) -> list[str]:
    votes = ["majority", "distance"]
    work = 0 if isinstance(k, str) else folds.repeats * len(table) * sum(own**3 for own in k)
    is_cheap = work <= MOST_LOCAL_WORK and table.features.shape[1] <= VERY_WIDE
    if _learns(table, folds) and not folds.leave_one_out and is_cheap:
        votes += ["kriging", "local_linear"]
    if score.choice.component.classwise and table.classes and not costs:
        counts = np.bincount(table.target)
        if counts.max() >= IMBALANCE * counts[counts > 0].min():
            votes += [f"{vote}(balanced=true)" for vote in votes]
    return votes
