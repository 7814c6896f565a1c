"""A classifier's confusion matrix, and a warning when accuracy hides rare classes."""

from collections.abc import Sequence

import numpy as np

from knnexp.messages import Notice
from knnexp.model.predictions import Predictions, rows_of_cells
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.plugins.builtin.scores import BALANCED_ACCURACY, PLAIN_ACCURACY
from knnexp.results.format.diagnostics import ClassScore, ConfusedPair, Confusion
from knnexp.utils.arrays import Array
from knnexp.utils.number_format import figure

MAX_MATRIX_CLASSES = 30
MAX_CONFUSED_PAIRS = 10
MIN_IMBALANCE_RATIO = 3  # times as many rows in the largest class as in the smallest
MIN_ACCURACY_GAP = 0.05  # by which accuracy exceeds balanced accuracy


def confusion(answers: Predictions, classes: Sequence[str]) -> Confusion:
    """Build the confusion matrix, each class's scores and the most confused pairs of classes."""
    n_classes = len(classes)
    # There is one entry for each row and winning class. A tie splits the row's weight of 1.
    winners = answers.winners
    actual = answers.truth[rows_of_cells(winners)]
    predicted = winners.indices
    weights = winners.data
    support = np.bincount(actual, weights, n_classes)
    n_predicted = np.bincount(predicted, weights, n_classes)
    n_correct = np.bincount(actual, weights * (actual == predicted), n_classes)

    f1_loss = 1 - 2 * n_correct / (support + n_predicted).clip(min=1e-9)
    worst_first = np.lexsort((-support.round(6), -f1_loss.round(6)))
    shown = np.sort(worst_first[:MAX_MATRIX_CLASSES])
    labels = [classes[code] for code in shown]
    position = np.full(n_classes, len(shown))
    position[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1))
    np.add.at(counts, (position[actual], position[predicted]), weights)

    note = f"All {len(answers.truth):,} held-out rows."
    if (weights < 1).any():
        note += " A tied vote splits its row among the classes."
    n_pooled = n_classes - len(shown)
    if n_pooled:
        noun = "classes" if n_pooled > 1 else "class"
        labels.append(f"({n_pooled:,} other {noun})")
        note += " The classes that do best share the last row and column, right or wrong."
    return Confusion(
        note=note,
        labels=labels,
        counts=counts[: len(labels), : len(labels)].round(6).tolist(),
        classes=_class_scores(classes, support, n_predicted, n_correct),
        pairs=_confused_pairs(classes, support, actual, predicted, weights),
        pooled=n_pooled > 0,
    )


def _class_scores(
    classes: Sequence[str], support: Array, n_predicted: Array, n_correct: Array
) -> list[ClassScore]:
    """Compute precision, recall and F1 for each class that has held-out rows."""
    return [
        ClassScore(
            label=classes[code],
            rows=round(support[code]),
            precision=n_correct[code] / n_predicted[code] if n_predicted[code] else None,
            recall=n_correct[code] / support[code],
            f1=2 * n_correct[code] / (support[code] + n_predicted[code]),
        )
        for code in np.flatnonzero(support).tolist()
    ]


def _confused_pairs(
    classes: Sequence[str], support: Array, actual: Array, predicted: Array, weights: Array
) -> list[ConfusedPair]:
    """List the pairs of an actual and a wrongly predicted class, worst first."""
    n_classes = len(classes)
    is_wrong = actual != predicted
    pair_codes = actual[is_wrong] * n_classes + predicted[is_wrong]
    distinct_codes, pair_of_mistake = np.unique(pair_codes, return_inverse=True)
    actual_class, predicted_class = np.divmod(distinct_codes, n_classes)
    n_mistakes = np.bincount(pair_of_mistake, weights[is_wrong])
    # The rows lost, times their share of the class, so that rare classes show too.
    severity = n_mistakes**2 / support[actual_class]
    worst_first = np.argsort(-severity.round(9), kind="stable")
    return [
        ConfusedPair(
            actual=classes[actual_class[pair]],
            predicted=classes[predicted_class[pair]],
            rows=n_mistakes[pair],
            share=n_mistakes[pair] / support[actual_class[pair]],
        )
        for pair in worst_first[:MAX_CONFUSED_PAIRS]
    ]


def imbalance_notices(
    outcomes: OutOfFold, classes: Sequence[str], score: str, baseline: float
) -> list[Notice]:
    """Warn if accuracy chose the model (the first in `outcomes`) and hides rare classes."""
    if score != PLAIN_ACCURACY:
        return []
    support = np.bincount(outcomes.truth, minlength=len(classes))
    present = np.flatnonzero(support)
    if support.max() < MIN_IMBALANCE_RATIO * support[present].min():
        return []
    n_correct = np.bincount(outcomes.truth, outcomes.value[0], len(classes))
    recalls = n_correct[present] / support[present]
    accuracy = n_correct.sum() / support.sum()
    if accuracy - recalls.mean() < MIN_ACCURACY_GAP:
        return []
    worst = present[np.lexsort((-support[present], recalls))[0]]
    commonest = int(support.argmax())
    caveat = " (in a sample of the rows)" if outcomes.coverage < 1 else ""
    text = (
        f"Accuracy hides the rare classes. Always answering '{classes[commonest]}' already "
        f"scores {figure(baseline)}. The model finds "
        f"{recalls.min():.0%} of the rows of '{classes[worst]}', and its balanced accuracy is "
        f"{figure(recalls.mean())}{caveat}."
    )
    return [Notice(text, fix=f"scores: [{BALANCED_ACCURACY}, {score}]", warning=True)]
