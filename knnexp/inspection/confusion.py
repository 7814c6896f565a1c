"""Where a classifier's held-out rows went, and what accuracy hides of that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knnexp.engine.arrays import Floats, Ints
from knnexp.messages import Notice
from knnexp.results.diagnostics import ClassScore, Confusion
from knnexp.results.numbers import figure
from knnexp.scoring.out_of_fold import OutOfFold

MATRIX_CLASSES = 30
IMBALANCED = 3  # times as many rows in the largest class as in the smallest
HIDDEN = 0.05  # by which accuracy exceeds balanced accuracy


class Flows(NamedTuple):
    """Parts of rows, each going from a true class to a predicted one."""

    true: Ints
    predicted: Ints
    amount: Floats


def flows_of(outcomes: OutOfFold, entries: Ints) -> Flows:
    """For the first setting. What a row lacks of full credit goes to the one wrong class kept."""
    assert outcomes.guess is not None
    truth, credit = outcomes.truth[entries], outcomes.value[0, entries].astype(np.float64)
    predicted = np.concatenate([truth, outcomes.guess[0, entries]])
    return Flows(np.tile(truth, 2), predicted, np.concatenate([credit, 1 - credit]))


def confusion(flows: Flows, classes: Sequence[str], repeats: int, note: str) -> Confusion:
    true, predicted, amount = flows.true, flows.predicted, flows.amount / repeats
    rows = np.bincount(true, amount, len(classes))
    called = np.bincount(predicted, amount, len(classes))
    right = np.bincount(true, amount * (true == predicted), len(classes))
    shown = np.sort(np.argsort(-rows.round(6), kind="stable")[:MATRIX_CLASSES])
    labels = [classes[number] for number in shown]
    if rest := len(classes) - len(shown):
        labels.append(f"({rest:,} other classes)" if rest > 1 else "(1 other class)")
        note += " The rarest classes share the last row and column, right or wrong."
    place = np.full(len(classes), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, (place[true], place[predicted]), amount)
    scores = [
        ClassScore(
            label=classes[c],
            rows=round(rows[c]),
            precision=right[c] / called[c] if called[c] else None,
            recall=right[c] / rows[c],
            f1=2 * right[c] / (rows[c] + called[c]),
        )
        for c in np.flatnonzero(rows).tolist()
    ]
    return Confusion(note=note, labels=labels, counts=counts.round(6).tolist(), classes=scores)


def imbalance_notices(
    outcomes: OutOfFold, classes: Sequence[str], score: str, baseline: float
) -> list[Notice]:
    """What accuracy hides, where it chose the setting (the first in `outcomes`)."""
    if score != "accuracy":
        return []
    rows = np.bincount(outcomes.truth, minlength=len(classes))
    present = np.flatnonzero(rows)
    if rows.max() < IMBALANCED * rows[present].min():
        return []
    right = np.bincount(outcomes.truth, outcomes.value[0], len(classes))
    recalls, accuracy = right[present] / rows[present], right.sum() / rows.sum()
    if accuracy - recalls.mean() < HIDDEN:
        return []
    worst, commonest = present[np.lexsort((-rows[present], recalls))[0]], int(rows.argmax())
    text = (
        f"Accuracy hides the rare classes. Always answering '{classes[commonest]}' already "
        f"scores {figure(baseline)}. The recommended setting finds "
        f"{recalls.min():.0%} of the rows of '{classes[worst]}', and its balanced accuracy is "
        f"{figure(recalls.mean())}{' (in a sample of the rows)' if outcomes.coverage < 1 else ''}."
    )
    return [Notice(text, fix="scores: [balanced_accuracy, accuracy]", warning=True)]
