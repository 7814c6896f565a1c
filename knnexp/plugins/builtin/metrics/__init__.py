"""The built-in metrics."""

from collections.abc import Callable
from dataclasses import replace

from knnexp.plugins.builtin.metrics import angles, mixed, norms, ratios
from knnexp.plugins.builtin.metrics.learned_axes import LEARNED_AXES
from knnexp.plugins.builtin.metrics.learned_weights import LEARNED_WEIGHTS
from knnexp.plugins.builtin.metrics.sparse import SPARSE_FORMS, TFIDF
from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Array, Floats, Ints


def levenshtein(rows: Array) -> Callable[[Array], Floats]:
    from rapidfuzz import distance, process

    texts, scorer = rows[:, 0].tolist(), distance.Levenshtein.distance
    return lambda queries: process.cdist(queries[:, 0].tolist(), texts, scorer=scorer)


def given_distances(rows: Floats, positions: Ints) -> Callable[[Floats], Floats]:
    return lambda queries: queries.take(positions, axis=1)


def _also_sparse(metric: Metric) -> Metric:
    form = SPARSE_FORMS.get(metric.name)
    return replace(metric, pairwise=form, takes=("sparse",)) if form else metric


METRICS = [
    *map(_also_sparse, [*norms.METRICS, *angles.METRICS, *ratios.METRICS, *mixed.METRICS]),
    LEARNED_WEIGHTS,
    LEARNED_AXES,
    TFIDF,
    Metric(
        "levenshtein",
        description="The fewest characters to insert, delete or replace between two texts.",
        pairwise=levenshtein,
        takes=("text",),
    ),
    Metric(
        "precomputed",
        description="The dataset's own matrix of `distances`.",
        pairwise=given_distances,
        takes=("distances",),
    ),
]
