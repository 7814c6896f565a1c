"""Scores of the predicted class, as functions of totals, each with a row's influence on it.

An influence gets `credit` and `guess` as settings × rows, and totals of one weighting.
"""

from functools import partial

import numpy as np

from knnexp.plugins.components import Score
from knnexp.utils.arrays import Floats, Ints


def accuracy(class_correct: Floats, count: Floats) -> Floats:
    return np.asarray(class_correct.sum(axis=-1) / count)


def accuracy_influence(credit: Floats) -> Floats:
    return credit


def balanced_accuracy(class_correct: Floats, class_rows: Floats) -> Floats:
    return _class_mean(class_correct, class_rows)


def balanced_influence(
    credit: Floats, truth: Ints, class_correct: Floats, class_rows: Floats
) -> Floats:
    true, hits = class_rows[0] / len(truth), class_correct[0] / len(truth)
    return np.asarray((credit - (hits / true)[:, truth]) / true[:, truth] / np.count_nonzero(true))


def macro_f1(class_correct: Floats, class_rows: Floats, class_predicted: Floats) -> Floats:
    return _class_mean(2 * class_correct, class_rows + class_predicted)


def macro_f1_influence(
    credit: Floats,
    guess: Ints,
    truth: Ints,
    class_correct: Floats,
    class_rows: Floats,
    class_predicted: Floats,
) -> Floats:
    both, hits = (class_rows + class_predicted)[0] / len(truth), class_correct[0] / len(truth)
    slopes = np.where(both > 0, 2 * hits / both**2, 0.0)
    own = 2 * credit / both[:, truth] - slopes[:, truth] - _at_answer(slopes, credit, guess, truth)
    return np.asarray(own / np.count_nonzero(both, axis=1, keepdims=True))


def kappa(
    class_correct: Floats, class_rows: Floats, class_predicted: Floats, count: Floats
) -> Floats:
    by_chance = _disagreement(class_rows / count[..., None], class_predicted / count[..., None])
    return 1 - (1 - accuracy(class_correct, count)) / by_chance


def kappa_influence(
    credit: Floats,
    guess: Ints,
    truth: Ints,
    class_rows: Floats,
    class_predicted: Floats,
    score: Floats,
) -> Floats:
    true, predicted = class_rows[0] / len(truth), class_predicted[0] / len(truth)
    chance = predicted[:, truth] + _at_answer(true, credit, guess, truth)
    return np.asarray((credit - (1 - score) * chance) / _disagreement(true, predicted)[:, None])


def mcc(
    class_correct: Floats, class_rows: Floats, class_predicted: Floats, count: Floats
) -> Floats:
    true, predicted = class_rows / count[..., None], class_predicted / count[..., None]
    spread = np.sqrt(_disagreement(true, true) * _disagreement(predicted, predicted))
    gain = _disagreement(true, predicted) - (1 - accuracy(class_correct, count))
    return np.where(spread > 0, gain / spread, 0 * gain)


def mcc_influence(
    credit: Floats,
    guess: Ints,
    truth: Ints,
    class_rows: Floats,
    class_predicted: Floats,
    score: Floats,
) -> Floats:
    true, predicted = class_rows[0] / len(truth), class_predicted[0] / len(truth)
    chance = predicted[:, truth] + _at_answer(true, credit, guess, truth)
    of_true, of_predicted = (_disagreement(each, each)[:, None] for each in (true, predicted))
    spreads = true[:, truth] / of_true + _at_answer(predicted, credit, guess, truth) / of_predicted
    influence = (credit - chance) / np.sqrt(of_true * of_predicted) + score * spreads
    return np.where(of_true * of_predicted > 0, influence, 0.0)


def hit_rate(
    of_actual: float,
    class_correct: Floats,
    class_rows: Floats,
    class_predicted: Floats,
    positive: int,
) -> Floats:
    """The positive rows found, over a mix of the actual and the predicted ones. 0/0 is 0."""
    whole = (of_actual * class_rows + (1 - of_actual) * class_predicted)[..., positive]
    return np.asarray(class_correct[..., positive] / np.where(whole > 0, whole, 1))


def hit_rate_influence(
    of_actual: float, credit: Floats, guess: Ints, truth: Ints, positive: int, score: Floats
) -> Floats:
    hits = credit * (truth == positive)
    called = hits + (1 - credit) * (guess == positive)
    whole = of_actual * (truth == positive) + (1 - of_actual) * called
    return np.asarray(np.nan_to_num((hits - score * whole) / whole.mean(axis=1, keepdims=True)))


def cost(truth: Ints, prediction: Ints, costs: Floats | None) -> Floats:
    return 1.0 * (truth != prediction) if costs is None else costs[truth, prediction]


def _class_mean(parts: Floats, wholes: Floats) -> Floats:
    """The mean of parts / wholes over the classes that occur."""
    occurs = wholes > 0
    return np.asarray((parts / np.where(occurs, wholes, 1)).sum(axis=-1) / occurs.sum(axis=-1))


def _disagreement(first: Floats, second: Floats) -> Floats:
    """How often independent draws by these class shares differ. Rounding noise becomes 0."""
    chance = 1 - (first * second).sum(axis=-1)
    return np.where(chance > 1e-12, chance, 0.0)


def _at_answer(by_class: Floats, credit: Floats, guess: Ints, truth: Ints) -> Floats:
    by_class = np.broadcast_to(by_class, (len(credit), by_class.shape[1]))
    wrong = np.take_along_axis(by_class, guess.astype(np.int64), axis=1)
    return np.asarray(credit * by_class[:, truth] + (1 - credit) * wrong)


plain = partial(Score, tasks=("classification",), limits=(0.0, 1.0))
classwise = partial(plain, classwise=True)


def _of_positive(name: str, title: str, of_actual: float, description: str) -> Score:
    function, influence = partial(hit_rate, of_actual), partial(hit_rate_influence, of_actual)
    return classwise(name, function, title=title, description=description, influence=influence)


SCORES = [
    plain(
        "accuracy",
        accuracy,
        description="The share of rows that are right.",
        is_rate=True,
        influence=accuracy_influence,
    ),
    classwise(
        "balanced_accuracy",
        balanced_accuracy,
        title="balanced accuracy",
        description="The mean of the classes' recalls.",
        is_rate=True,
        influence=balanced_influence,
    ),
    classwise(
        "macro_f1",
        macro_f1,
        title="macro F1",
        description="The mean of the classes' F1.",
        influence=macro_f1_influence,
    ),
    classwise(
        "mcc",
        mcc,
        title="Matthews correlation",
        description="The correlation of the true and the predicted class.",
        limits=(-1.0, 1.0),
        influence=mcc_influence,
    ),
    classwise(
        "kappa",
        kappa,
        title="Cohen's kappa",
        description="Agreement beyond chance.",
        limits=(-1.0, 1.0),
        influence=kappa_influence,
    ),
    _of_positive("precision", "precision", 0.0, "Of the rows called positive, the share that are."),
    _of_positive("recall", "recall", 1.0, "Of the positive rows, the share that are found."),
    _of_positive("f1", "F1", 0.5, "The harmonic mean of precision and recall."),
    plain(
        "cost",
        cost,
        higher_is_better=False,
        description="The mean cost of a row, by the config's `costs`.",
        limits=(-np.inf, np.inf),
    ),
]
