"""The scalers, metrics and votes to sweep when a config names none.

A dense table always gets standard scaling, Euclidean, Manhattan and the majority vote, whose curves
show overfitting and underfitting. The learned metrics and the local fits (the votes `kriging` and
`local_linear`) are added for accuracy. Texts, sparse rows and given distances get no scaling, and
metrics of their own.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from knnexp.data.folds import TINY_ROWS, Folds
from knnexp.data.table import Table
from knnexp.experiment.sweep.plan import VERY_WIDE
from knnexp.model.scoring.scorer import Scorer
from knnexp.plugins.builtin.metrics.encoding import MAX_ONE_HOT_COLUMNS

MAX_LEARNING_ROWS = 250_000  # that all the folds together learn from
LEARNING_ROWS_PER_FOLD = 2000  # a fold learns from no more than these
MAX_COLUMNS_TO_WEIGH = 1000  # past these, `relevance` weighs each column on its own
MAX_ROWS_TO_WHITEN = 10_000  # `within_class` adds half again to the number of searches
MAX_LOCAL_FIT_WORK = 2e9  # held-out rows × Σ k³, where the config lists its own k
MIN_IMBALANCE_RATIO = 2  # the largest class over the smallest
MIN_WORDS_PER_TEXT = 3  # with fewer, texts are names or codes, and their characters count
MAX_TEXTS_TO_SAMPLE = 1000
METRICS_BY_ROW_KIND = {"sparse": ["cosine", "euclidean"], "distances": ["precomputed"]}


def _suits_learned_components(table: Table, folds: Folds) -> bool:
    """Tell whether learned scalers, learned metrics and local fits are worth trying."""
    if table.kind != "dense":
        return False
    # A tiny table has too few labels to learn from, or to choose among many settings.
    if len(table) <= TINY_ROWS:
        return False
    learning_rows = len(folds) * min(len(table), LEARNING_ROWS_PER_FOLD)
    if learning_rows > MAX_LEARNING_ROWS:
        return False
    # Codes alone, such as users and films, have no directions to learn.
    return any(len(column.categories) <= MAX_ONE_HOT_COLUMNS for column in table.schema.features)


def default_scalers(table: Table, folds: Folds, metrics_named: bool) -> list[str]:
    """Choose the scalers to sweep.

    The learned metrics scale for themselves, so most learned scalers are added only when the
    config names its own metrics.
    """
    if table.kind != "dense":
        return ["none"]
    schema = table.schema
    numeric_weights = schema.weights[~schema.categorical & (schema.weights > 0)]
    if not _suits_learned_components(table, folds) or len(numeric_weights) <= 1:
        return ["standard"]
    if len(numeric_weights) > MAX_COLUMNS_TO_WEIGH:
        return ["standard", "relevance"]
    scalers = ["standard"]
    if metrics_named:
        scalers += ["quantile", "relevance"]
    is_small_classification = table.classes > 0 and len(table) <= MAX_ROWS_TO_WHITEN
    # Whitening mixes the columns, which would lose their weights.
    is_unweighted = (numeric_weights == 1).all()
    if is_unweighted and (metrics_named or is_small_classification):
        scalers.append("within_class")
    return scalers


def default_metrics(table: Table, folds: Folds, scalers_named: bool) -> list[str]:
    """Choose the metrics to sweep.

    When the config names scalers, the learned metrics are left out: they would hide their effect.
    """
    if table.kind == "text":
        texts = table.features[:MAX_TEXTS_TO_SAMPLE, 0]
        median_words = np.median([len(text.split()) for text in texts])
        if median_words >= MIN_WORDS_PER_TEXT:
            return ["tfidf"]
        return ["tfidf(analyzer=char_wb, ngrams=3)", "levenshtein"]
    if table.kind != "dense":
        return METRICS_BY_ROW_KIND[table.kind]
    metrics = ["euclidean", "manhattan"]
    n_columns = table.features.shape[1]
    if _suits_learned_components(table, folds) and not scalers_named:
        if n_columns <= MAX_COLUMNS_TO_WEIGH:
            metrics.append("learned_weights")
        if n_columns <= VERY_WIDE:
            metrics.append("learned_axes")
    return metrics


def default_votes(
    table: Table, folds: Folds, k: Sequence[int] | Literal["auto"], score: Scorer, costs: bool
) -> list[str]:
    """Choose the votes to sweep.

    Local fits are added where they are cheap. With imbalanced classes, a classwise score and no
    costs, each vote is also tried in its balanced form.
    """
    votes = ["majority", "distance"]
    local_fit_work = 0
    if not isinstance(k, str):
        local_fit_work = folds.repeats * len(table) * sum(n_neighbours**3 for n_neighbours in k)
    is_cheap = local_fit_work <= MAX_LOCAL_FIT_WORK and table.features.shape[1] <= VERY_WIDE
    if _suits_learned_components(table, folds) and not folds.leave_one_out and is_cheap:
        votes += ["kriging", "local_linear"]
    if score.choice.component.classwise and table.classes and not costs:
        class_sizes = np.bincount(table.target)
        smallest_class = class_sizes[class_sizes > 0].min()
        if class_sizes.max() >= MIN_IMBALANCE_RATIO * smallest_class:
            votes += [f"{vote}(balanced=true)" for vote in votes]
    return votes
