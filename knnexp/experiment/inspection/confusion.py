"""Where a classifier's held-out rows went, and what accuracy hides of that."""

from collections.abc import Sequence

import numpy as np

from knnexp.messages import Notice
from knnexp.model.predictions import Predictions, rows_of_cells
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.plugins.builtin.scores import BALANCED_ACCURACY, PLAIN_ACCURACY
from knnexp.results.format.diagnostics import ClassScore, ConfusedPair, Confusion
from knnexp.utils.number_format import figure

MATRIX_CLASSES, PAIRS = 30, 10
IMBALANCED = 3  # times as many rows in the largest class as in the smallest
HIDDEN = 0.05  # by which accuracy exceeds balanced accuracy


def confusion(answers: Predictions, classes: Sequence[str]) -> Confusion:
    won, count = answers.winners, len(classes)
    true, predicted, amount = answers.truth[rows_of_cells(won)], won.indices, won.data
    rows, called = (np.bincount(side, amount, count) for side in (true, predicted))
    right = np.bincount(true, amount * (true == predicted), count)
    note = f"All {len(answers.truth):,} held-out rows."
    note += " A tied vote splits its row among the classes." * bool((amount < 1).any())
    troubled = 1 - 2 * right / (rows + called).clip(min=1e-9)
    shown = np.sort(np.lexsort((-rows.round(6), -troubled.round(6)))[:MATRIX_CLASSES])
    labels = [classes[number] for number in shown]
    place = np.full(count, len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1))
    np.add.at(counts, (place[true], place[predicted]), amount)
    if rest := count - len(shown):
        labels.append(f"({rest:,} other class{'es' * (rest > 1)})")
        note += " The classes that do best share the last row and column, right or wrong."
    wrong = true != predicted
    cells, cell_of = np.unique(true[wrong] * count + predicted[wrong], return_inverse=True)
    sizes = np.bincount(cell_of, amount[wrong])
    # By the rows lost, and by how much of their class that is, so that rare classes show too.
    worst = np.argsort(-(sizes**2 / rows[cells // count]).round(9), kind="stable")[:PAIRS]
    pairs = [
        ConfusedPair(actual=classes[a], predicted=classes[b], rows=size, share=size / rows[a])
        for a, b, size in zip(*np.divmod(cells[worst], count), sizes[worst], strict=True)
    ]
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
    matrix = counts[: len(labels), : len(labels)].round(6).tolist()
    return Confusion(
        note=note, labels=labels, counts=matrix, classes=scores, pairs=pairs, pooled=rest > 0
    )


def imbalance_notices(
    outcomes: OutOfFold, classes: Sequence[str], score: str, baseline: float
) -> list[Notice]:
    """What accuracy hides, where it chose the model (the first in `outcomes`)."""
    if score != PLAIN_ACCURACY:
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
        f"scores {figure(baseline)}. The model finds "
        f"{recalls.min():.0%} of the rows of '{classes[worst]}', and its balanced accuracy is "
        f"{figure(recalls.mean())}{' (in a sample of the rows)' if outcomes.coverage < 1 else ''}."
    )
    return [Notice(text, fix=f"scores: [{BALANCED_ACCURACY}, {score}]", warning=True)]
