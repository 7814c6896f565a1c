"""Scores of the predicted class, as functions of totals, each with a row's influence on it.

The totals `class_rows`, `class_predicted` and `class_correct` count each class's rows, its
predictions and its right predictions. They are weightings × settings × classes, or broadcast to it.

An influence gets the totals of one weighting, and two arrays of settings × rows. `credit` is 1 for
a right prediction, 0 for a wrong one and a fraction for a tie. `guess` is the class that is
predicted where the prediction is wrong.
"""

from functools import partial

import numpy as np

from knnexp.plugins.components import Score
from knnexp.utils.arrays import Floats, Ints


def accuracy(class_correct: Floats, count: Floats) -> Floats:
    """Compute the share of the rows that are predicted correctly."""
    return np.asarray(class_correct.sum(axis=-1) / count)


def accuracy_influence(credit: Floats) -> Floats:
    """Return each row's influence on the accuracy."""
    return credit


def balanced_accuracy(class_correct: Floats, class_rows: Floats) -> Floats:
    """Compute the mean recall of the classes that occur."""
    return _class_mean(class_correct, class_rows)


def balanced_influence(
    credit: Floats, truth: Ints, class_correct: Floats, class_rows: Floats
) -> Floats:
    """Compute each row's influence on the balanced accuracy."""
    true_shares = class_rows[0] / len(truth)
    correct_shares = class_correct[0] / len(truth)
    recalls = correct_shares / true_shares
    class_count = np.count_nonzero(true_shares)
    return np.asarray((credit - recalls[:, truth]) / true_shares[:, truth] / class_count)


def macro_f1(class_correct: Floats, class_rows: Floats, class_predicted: Floats) -> Floats:
    """Compute the mean F1 of the classes that occur or are predicted."""
    return _class_mean(2 * class_correct, class_rows + class_predicted)


def macro_f1_influence(
    credit: Floats,
    guess: Ints,
    truth: Ints,
    class_correct: Floats,
    class_rows: Floats,
    class_predicted: Floats,
) -> Floats:
    """Compute each row's influence on the macro F1."""
    denominators = (class_rows + class_predicted)[0] / len(truth)
    correct_shares = class_correct[0] / len(truth)
    # How fast a class's F1 falls as its denominator grows.
    slopes = np.where(denominators > 0, 2 * correct_shares / denominators**2, 0.0)
    influence = 2 * credit / denominators[:, truth]
    influence = influence - slopes[:, truth] - _at_predicted_class(slopes, credit, guess, truth)
    class_count = np.count_nonzero(denominators, axis=1, keepdims=True)
    return np.asarray(influence / class_count)


def kappa(
    class_correct: Floats, class_rows: Floats, class_predicted: Floats, count: Floats
) -> Floats:
    """Compute Cohen's kappa: 1 − the error rate over the error rate of chance."""
    true_shares = class_rows / count[..., None]
    predicted_shares = class_predicted / count[..., None]
    error_rate = 1 - accuracy(class_correct, count)
    return 1 - error_rate / _disagreement(true_shares, predicted_shares)


def kappa_influence(
    credit: Floats,
    guess: Ints,
    truth: Ints,
    class_rows: Floats,
    class_predicted: Floats,
    score: Floats,
) -> Floats:
    """Compute each row's influence on Cohen's kappa."""
    true_shares = class_rows[0] / len(truth)
    predicted_shares = class_predicted[0] / len(truth)
    on_chance = predicted_shares[:, truth] + _at_predicted_class(true_shares, credit, guess, truth)
    chance_error_rate = _disagreement(true_shares, predicted_shares)[:, None]
    return np.asarray((credit - (1 - score) * on_chance) / chance_error_rate)


def mcc(
    class_correct: Floats, class_rows: Floats, class_predicted: Floats, count: Floats
) -> Floats:
    """Compute the Matthews correlation. It is 0 if only one class occurs, or is predicted."""
    true_shares = class_rows / count[..., None]
    predicted_shares = class_predicted / count[..., None]
    true_variance = _disagreement(true_shares, true_shares)
    predicted_variance = _disagreement(predicted_shares, predicted_shares)
    scale = np.sqrt(true_variance * predicted_variance)
    error_rate = 1 - accuracy(class_correct, count)
    covariance = _disagreement(true_shares, predicted_shares) - error_rate
    # With no rows the covariance is NaN, and multiplying by 0 keeps it so.
    return np.where(scale > 0, covariance / scale, 0 * covariance)


def mcc_influence(
    credit: Floats,
    guess: Ints,
    truth: Ints,
    class_rows: Floats,
    class_predicted: Floats,
    score: Floats,
) -> Floats:
    """Compute each row's influence on the Matthews correlation."""
    true_shares = class_rows[0] / len(truth)
    predicted_shares = class_predicted[0] / len(truth)
    true_variance = _disagreement(true_shares, true_shares)[:, None]
    predicted_variance = _disagreement(predicted_shares, predicted_shares)[:, None]
    variance_product = true_variance * predicted_variance

    on_chance = predicted_shares[:, truth] + _at_predicted_class(true_shares, credit, guess, truth)
    through_covariance = (credit - on_chance) / np.sqrt(variance_product)
    on_true_variance = true_shares[:, truth] / true_variance
    on_predicted_variance = (
        _at_predicted_class(predicted_shares, credit, guess, truth) / predicted_variance
    )
    through_variances = score * (on_true_variance + on_predicted_variance)
    return np.where(variance_product > 0, through_covariance + through_variances, 0.0)


def f_measure(
    recall_weight: float,
    class_correct: Floats,
    class_rows: Floats,
    class_predicted: Floats,
    positive: int,
) -> Floats:
    """Divide the true positives by a mix of the actual and the predicted positives. 0/0 is 0.

    A `recall_weight` of 0 gives precision, 1 gives recall, and 0.5 gives F1.
    """
    mixed_counts = recall_weight * class_rows + (1 - recall_weight) * class_predicted
    denominator = mixed_counts[..., positive]
    true_positives = class_correct[..., positive]
    return np.asarray(true_positives / np.where(denominator > 0, denominator, 1))


def f_measure_influence(
    recall_weight: float, credit: Floats, guess: Ints, truth: Ints, positive: int, score: Floats
) -> Floats:
    """Compute each row's influence on `f_measure`."""
    is_positive = truth == positive
    true_positive = credit * is_positive
    predicted_positive = true_positive + (1 - credit) * (guess == positive)
    denominator = recall_weight * is_positive + (1 - recall_weight) * predicted_positive
    influence = (true_positive - score * denominator) / denominator.mean(axis=1, keepdims=True)
    return np.asarray(np.nan_to_num(influence))


def cost(truth: Ints, prediction: Ints, costs: Floats | None) -> Floats:
    """Look up the cost of each row's prediction. Without `costs`, every mistake costs 1."""
    if costs is None:
        return np.asarray(truth != prediction, dtype=np.float64)
    return costs[truth, prediction]


def _class_mean(numerators: Floats, denominators: Floats) -> Floats:
    """Average a ratio over the classes whose denominator is not 0."""
    occurs = denominators > 0
    ratios = numerators / np.where(occurs, denominators, 1)
    return np.asarray(ratios.sum(axis=-1) / occurs.sum(axis=-1))


def _disagreement(first_shares: Floats, second_shares: Floats) -> Floats:
    """Compute how often independent draws by these class shares differ. Rounding noise is 0."""
    probability = 1 - (first_shares * second_shares).sum(axis=-1)
    return np.where(probability > 1e-12, probability, 0.0)


def _at_predicted_class(by_class: Floats, credit: Floats, guess: Ints, truth: Ints) -> Floats:
    """Look up each row's predicted class in `by_class`. A tie mixes the true and the wrong one."""
    by_class = np.broadcast_to(by_class, (len(credit), by_class.shape[1]))
    at_guess = np.take_along_axis(by_class, guess.astype(np.int64), axis=1)
    return np.asarray(credit * by_class[:, truth] + (1 - credit) * at_guess)


_label_score = partial(Score, tasks=("classification",), limits=(0.0, 1.0))
_classwise_score = partial(_label_score, classwise=True)


def _f_measure_score(name: str, title: str, recall_weight: float, description: str) -> Score:
    return _classwise_score(
        name,
        partial(f_measure, recall_weight),
        title=title,
        description=description,
        influence=partial(f_measure_influence, recall_weight),
    )


SCORES = [
    _label_score(
        "accuracy",
        accuracy,
        description="The share of rows that are right.",
        is_rate=True,
        influence=accuracy_influence,
    ),
    _classwise_score(
        "balanced_accuracy",
        balanced_accuracy,
        title="balanced accuracy",
        description="The mean of the classes' recalls.",
        is_rate=True,
        influence=balanced_influence,
    ),
    _classwise_score(
        "macro_f1",
        macro_f1,
        title="macro F1",
        description="The mean of the classes' F1.",
        influence=macro_f1_influence,
    ),
    _classwise_score(
        "mcc",
        mcc,
        title="Matthews correlation",
        description="The correlation of the true and the predicted class.",
        limits=(-1.0, 1.0),
        influence=mcc_influence,
    ),
    _classwise_score(
        "kappa",
        kappa,
        title="Cohen's kappa",
        description="Agreement beyond chance.",
        limits=(-1.0, 1.0),
        influence=kappa_influence,
    ),
    _f_measure_score(
        "precision", "precision", 0.0, "Of the rows called positive, the share that are."
    ),
    _f_measure_score("recall", "recall", 1.0, "Of the positive rows, the share that are found."),
    _f_measure_score("f1", "F1", 0.5, "The harmonic mean of precision and recall."),
    _label_score(
        "cost",
        cost,
        higher_is_better=False,
        description="The mean cost of a row, by the config's `costs`.",
        limits=(-np.inf, np.inf),
    ),
]
