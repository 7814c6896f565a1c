"""The built-in samplers.

The rows come shuffled, in an order drawn from their content. So the first few are a random sample,
and the order in which the classes first appear does not depend on their names.
"""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from knnexp.messages import KnnexpError
from knnexp.plugins.components import Options, Sampler, Training
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask, Rows, is_sparse
from knnexp.utils.threads import check_stop

# `nearest(queries, among, k)`, where the queries, the candidates and the answer are row numbers.
Nearest = Callable[[Ints, Ints, int], Ints]


def _labels(training: Training) -> Array:
    assert training.target is not None
    return training.target


def _classes_by_first_appearance(labels: Ints) -> Ints:
    _, first_rows = np.unique(labels, return_index=True)
    return labels[np.sort(first_rows)]


class SubsampleOptions(Options):
    """The options of the `subsample` sampler."""

    fraction: float = Field(0.5, gt=0, le=1, description="The share of the rows to keep.")


def subsample(training: Training, fraction: float) -> Ints:
    """Keep a random fraction of the rows.

    A smaller sample lies within each larger one, which steadies a learning curve.
    """
    sample_size = round(fraction * len(_labels(training)))
    return np.arange(max(sample_size, 1))


class LabelNoiseOptions(Options):
    """The options of the `label_noise` sampler."""

    share: float = Field(0.1, ge=0, le=1, description="The share of the labels to make wrong.")


def label_noise(training: Training, share: float) -> tuple[Rows, Array]:
    """Make some labels wrong: a class becomes any other, and a value that of a random row."""
    labels = _labels(training).copy()
    rng = np.random.default_rng(training.seed)
    if training.classes:
        wrong_labels = _draw_other_classes(labels, training.classes, rng)
    else:
        wrong_labels = rng.choice(labels, len(labels))
    first_wrong = len(labels) - round(share * len(labels))
    labels[first_wrong:] = wrong_labels[first_wrong:]
    return training.rows, labels


def _draw_other_classes(labels: Ints, class_count: int, rng: np.random.Generator) -> Ints:
    """Draw for each row one of the other classes that occur, if there are any."""
    classes = _classes_by_first_appearance(labels)
    if len(classes) < 2:
        return labels
    position_of_class = np.zeros(class_count, np.int64)
    position_of_class[classes] = range(len(classes))
    shifts = rng.integers(1, len(classes), len(labels))
    return classes[(position_of_class[labels] + shifts) % len(classes)]


class EditedOptions(Options):
    """The options of the `edited` sampler."""

    k: int = Field(3, ge=1, description="The other rows that judge each row.")


def edited(training: Training, nearest: Nearest, k: int) -> Mask:
    """Drop each row whose class loses the vote of its k nearest other rows (Wilson's editing).

    If that would drop every row, all are kept.
    """
    labels = _labels(training)
    keep_all = np.ones(len(labels), dtype=np.bool_)
    if len(labels) < 2:
        return keep_all
    all_rows = np.arange(len(labels))
    neighbour_labels = labels[nearest(all_rows, all_rows, k)]

    def votes_for(row_classes: Ints) -> Ints:
        return np.asarray((neighbour_labels == row_classes[:, None]).sum(axis=1))

    winning_votes = np.max([votes_for(column) for column in neighbour_labels.T], axis=0)
    keep: Mask = votes_for(labels) == winning_votes
    return keep if keep.any() else keep_all


def condensed(training: Training, distances: Callable[[Ints], Floats]) -> Mask:
    """Keep each row that those kept so far get wrong, until none is left (Hart's condensing)."""
    labels = _labels(training)
    keep = np.zeros(len(labels), dtype=np.bool_)
    # Each row's distance to the nearest kept row of its class, and of any other class.
    to_same_class = np.full(len(labels), np.inf)
    to_other_class = np.full(len(labels), np.inf)
    row = -1
    while True:
        is_misclassified = to_other_class <= to_same_class * (1 + TIE_TOLERANCE)
        candidates = np.flatnonzero(~keep & is_misclassified)
        if not len(candidates):
            return keep
        check_stop()
        # Go on from the last row that was kept, and start again at the top after the end.
        row = int(candidates[np.searchsorted(candidates, row) % len(candidates)])
        keep[row] = True
        to_row = distances(np.array([row]))[0]
        is_same_class = labels == labels[row]
        np.minimum(to_same_class, to_row, out=to_same_class, where=is_same_class)
        np.minimum(to_other_class, to_row, out=to_other_class, where=~is_same_class)


class SmoteOptions(Options):
    """The options of the `smote` sampler."""

    k: int = Field(5, ge=1, description="The rows of its class that a new row may lie towards.")


def smote(training: Training, nearest: Nearest, k: int) -> tuple[Floats, Ints]:
    """Grow every class to the size of the largest, with new rows between its near members."""
    labels = _labels(training)
    rows = training.rows
    rng = np.random.default_rng(training.seed)
    largest_size = np.bincount(labels).max()
    if is_sparse(rows) or rows.dtype == object or len(training.weights) != rows.shape[1]:
        raise KnnexpError("It makes rows between others, and so needs a table of numbers.")
    row_blocks = [rows]
    label_blocks = [labels]
    for label in _classes_by_first_appearance(labels):
        members = np.flatnonzero(labels == label)
        new_count = largest_size - len(members)
        if not new_count:
            continue
        neighbours = nearest(members, members, k) if len(members) > 1 else members[:, None]
        parents = np.arange(new_count) % len(members)  # the members take turns
        neighbour_ranks = rng.integers(neighbours.shape[1], size=new_count)
        start = rows[members[parents]]
        end = rows[neighbours[parents, neighbour_ranks]]
        row_blocks.append(_draw_between(start, end, training.categorical, rng))
        label_blocks.append(np.full(new_count, label))
    return np.concatenate(row_blocks), np.concatenate(label_blocks)


def _draw_between(
    start: Floats, end: Floats, categorical: Mask, rng: np.random.Generator
) -> Floats:
    """Draw a point between each pair of rows. Its categories are those of the nearer row."""
    fraction = rng.random((len(start), 1))
    interpolated = start + fraction * (end - start)
    nearer_row = np.where(fraction < 0.5, start, end)
    return np.where(categorical, nearer_row, interpolated)


SAMPLERS = [
    Sampler("none", description="The training rows as they are.", resample=None),
    Sampler(
        "subsample",
        description="A random part of the rows, for a learning curve.",
        options=SubsampleOptions,
        resample=subsample,
        condition=True,
    ),
    Sampler(
        "label_noise",
        description="Some labels are made wrong, to see how much that hurts.",
        options=LabelNoiseOptions,
        resample=label_noise,
        condition=True,
    ),
    Sampler(
        "edited",
        description="Without the rows that their neighbours outvote (Wilson).",
        options=EditedOptions,
        resample=edited,
        tasks=("classification",),
    ),
    Sampler(
        "condensed",
        description="Only the rows that k = 1 needs to get all the others right (Hart).",
        resample=condensed,
        tasks=("classification",),
    ),
    Sampler(
        "smote",
        description="Rare classes gain rows between their near members.",
        options=SmoteOptions,
        resample=smote,
        tasks=("classification",),
    ),
]
