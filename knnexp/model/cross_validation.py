"""The one loop that trains on some rows and asks about the others.

Only the sweep has a loop of its own, because its running totals are three times as fast.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from knnexp.model.predictions import Predictions
from knnexp.utils.arrays import Rows, take_rows
from knnexp.utils.threads import in_threads

if TYPE_CHECKING:
    from knnexp.data.folds import Fold, Folds
    from knnexp.data.table import Table

Predict = Callable[[Rows], Predictions]
# Any kind of model: it trains on a fold's training rows, and returns its `predict` function.
Learner = Callable[["Fold"], Predict]


def cross_validate(
    model: Learner,
    table: "Table",
    folds: "Folds | Sequence[Fold]",
    *,
    max_folds: int | None = None,
    jobs: int = 1,
) -> Predictions:
    """Train the model on each fold, and return its predictions for the held-out rows.

    The predictions come in the order of the folds, with each row's number, target and repeat.
    `max_folds` stops after the first so many folds.
    """

    def predict_fold(number: int) -> Predictions:
        fold = folds[number]
        predict = model(fold)
        predictions = predict(take_rows(table.features_for(fold.train), fold.held_out))
        return replace(
            predictions.compacted(),
            truth=table.target[fold.held_out],
            rows=fold.held_out,
            repeats=np.full(len(fold.held_out), fold.repeat),
        )

    numbers = range(len(folds))[:max_folds]
    by_fold = map(predict_fold, numbers) if jobs == 1 else in_threads(predict_fold, numbers, jobs)
    return Predictions.concatenate(list(by_fold))
