"""Samplers. The rows come in an order drawn from their content, so the first few are a sample,
and classes taken by first appearance have an order that no name decides."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from knnexp.messages import KnnexpError
from knnexp.plugins.components import Options, Sampler, Training
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows, is_sparse
from knnexp.utils.threads import check_stop

Nearest = Callable[[Ints, Ints, int], Ints]


def _labels(training: Training) -> Array:
    assert training.target is not None
    return training.target


def _classes(labels: Ints) -> Ints:
    return labels[np.sort(np.unique(labels, return_index=True)[1])]


class SubsampleOptions(Options):
    fraction: float = Field(0.5, gt=0, le=1, description="The share of the rows to keep.")


def subsample(training: Training, fraction: float) -> Ints:
    """A smaller sample lies within each larger one, which steadies a learning curve."""
    return np.arange(max(round(fraction * len(_labels(training))), 1))


class LabelNoiseOptions(Options):
    share: float = Field(0.1, ge=0, le=1, description="The share of the labels to make wrong.")


def label_noise(training: Training, share: float) -> tuple[Rows, Array]:
    """A class becomes any other. A value becomes that of a random row."""
    labels, random = _labels(training).copy(), np.random.default_rng(training.seed)
    wrong = slice(len(labels) - round(share * len(labels)), None)
    if not training.classes:
        labels[wrong] = random.choice(labels, len(labels))[wrong]
    elif len(classes := _classes(labels)) > 1:
        places = np.zeros(training.classes, np.int64)
        places[classes] = range(len(classes))
        shifted = places[labels] + random.integers(1, len(classes), len(labels))
        labels[wrong] = classes[shifted % len(classes)][wrong]
    return training.rows, labels


class EditedOptions(Options):
    k: int = Field(3, ge=1, description="The other rows that judge each row.")


def edited(training: Training, nearest: Nearest, k: int) -> Mask:
    """Wilson's editing: a row goes if another class beats its own among its nearest others."""
    labels = _labels(training)
    if len(labels) < 2:
        return np.ones(len(labels), dtype=np.bool_)
    everyone = np.arange(len(labels))
    judges = labels[nearest(everyone, everyone, k)]
    votes = np.max([(judges == judge[:, None]).sum(axis=1) for judge in judges.T], axis=0)
    kept: Mask = (judges == labels[:, None]).sum(axis=1) == votes
    return kept if kept.any() else ~kept


def condensed(training: Training, distances: Callable[[Ints], Floats]) -> Mask:
    """Hart's condensing: keep each row that those kept so far get wrong, until none is left."""
    labels = _labels(training)
    kept = np.zeros(len(labels), dtype=np.bool_)
    to_own, to_other = np.full((2, len(labels)), np.inf)  # the nearest kept row of either kind
    row = -1
    while len(wrong := np.flatnonzero(~kept & (to_other <= to_own * (1 + 1e-9)))):
        check_stop()
        row = int(wrong[np.searchsorted(wrong, row) % len(wrong)])
        kept[row], (apart,), same = True, distances(np.array([row])), labels == labels[row]
        np.minimum(to_own, apart, out=to_own, where=same)
        np.minimum(to_other, apart, out=to_other, where=~same)
    return kept


class SmoteOptions(Options):
    k: int = Field(5, ge=1, description="The rows of its class that a new row may lie towards.")


def smote(training: Training, nearest: Nearest, k: int) -> tuple[Floats, Ints]:
    """Every class grows to the size of the largest. A category is that of the nearer parent."""
    labels, random = _labels(training), np.random.default_rng(training.seed)
    rows, largest = training.rows, np.bincount(labels).max()
    if is_sparse(rows) or rows.dtype == object or len(training.weights) != rows.shape[1]:
        raise KnnexpError("It makes rows between others, and so needs a table of numbers.")
    made, targets = [rows], [labels]
    for label in _classes(labels):
        members = np.flatnonzero(labels == label)
        if not (lacking := largest - len(members)):
            continue
        near = nearest(members, members, k) if len(members) > 1 else members[:, None]
        turns = np.arange(lacking) % len(members)
        start = rows[members[turns]]
        end = rows[near[turns, random.integers(near.shape[1], size=lacking)]]
        way = random.random((lacking, 1))
        between = start + way * (end - start)
        made.append(np.where(training.categorical, np.where(way < 0.5, start, end), between))
        targets.append(np.full(lacking, label))
    return np.concatenate(made), np.concatenate(targets)


SAMPLERS = [
    Sampler("none", description="The training rows as they are.", resample=None),
    Sampler(
        "subsample",
        description="A random part of the rows, for a learning curve.",
        options=SubsampleOptions,
        resample=subsample,
    ),
    Sampler(
        "label_noise",
        description="Some labels are made wrong, to see how much that hurts.",
        options=LabelNoiseOptions,
        resample=label_noise,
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
