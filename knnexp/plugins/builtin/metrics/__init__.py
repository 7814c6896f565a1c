"""The built-in metrics."""

from collections.abc import Callable
from dataclasses import replace

from knnexp.plugins.builtin.metrics import angles, mixed, norms, ratios
from knnexp.plugins.builtin.metrics.forest_proximity import FOREST_PROXIMITY
from knnexp.plugins.builtin.metrics.learned_axes import LEARNED_AXES
from knnexp.plugins.builtin.metrics.learned_effects import LEARNED_EFFECTS
from knnexp.plugins.builtin.metrics.learned_weights import LEARNED_WEIGHTS
from knnexp.plugins.builtin.metrics.sparse import SPARSE_FORMS
from knnexp.plugins.builtin.metrics.tfidf import TFIDF
from knnexp.plugins.components import Metric
from knnexp.utils.arrays import Array, Floats, Ints


def levenshtein(rows: Array) -> Callable[[Array], Floats]:
    """Return a function that measures the edit distances from query texts to these texts."""
    from rapidfuzz import distance, process

    texts = rows[:, 0].tolist()
    scorer = distance.Levenshtein.distance
    return lambda queries: process.cdist(queries[:, 0].tolist(), texts, scorer=scorer)


def given_distances(rows: Floats, positions: Ints) -> Callable[[Floats], Floats]:
    """Return a function that picks the training rows' columns from precomputed distances."""
    return lambda queries: queries.take(positions, axis=1)


def _add_sparse_form(metric: Metric) -> Metric:
    """Let a metric take sparse rows too, if there is a form of it for them."""
    if metric.name not in SPARSE_FORMS:
        return metric
    return replace(metric, pairwise=SPARSE_FORMS[metric.name], takes=("sparse",))


_DENSE_METRICS = [*norms.METRICS, *angles.METRICS, *ratios.METRICS, *mixed.METRICS]

METRICS = [
    *map(_add_sparse_form, _DENSE_METRICS),
    LEARNED_WEIGHTS,
    LEARNED_AXES,
    LEARNED_EFFECTS,
    FOREST_PROXIMITY,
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
