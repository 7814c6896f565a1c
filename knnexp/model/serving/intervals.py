"""Conformal bounds for a predicted value, from the model's held-out errors.

A second kNN predicts the size of the error from its neighbours' errors, so bounds are wider where
rows disagree with their neighbours. The held-out errors, each over the size that was expected of
it, then say how many such sizes hold the asked share of rows.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from knnexp.data.folds import TINY_ROWS, Fold
from knnexp.data.table import Table
from knnexp.messages import KnnexpError
from knnexp.model.cross_validation import Predict, cross_validate
from knnexp.model.fitted_model import FittedModel
from knnexp.model.setting import Model, Setting
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Metric, Sampler, Vote
from knnexp.utils.arrays import Floats, Ints, Rows

MOST_ROWS = 20_000
NEIGHBOURS, ROWS_FOR_A_NEIGHBOUR = (15, 200), 10
FLOOR = 0.1  # of the mean error, so that no bound shrinks to nothing
PARTS = 2


@dataclass
class Intervals:
    """Each half of the rows gets its expected errors from a model of the other half."""

    halves: list[FittedModel]
    floor: float
    ratios: Floats  # sorted

    @classmethod
    def fit(cls, fitted: FittedModel, rows: Ints, errors: Floats) -> "Intervals":
        """`errors` are the sizes of the held-out errors of those rows of the table."""
        drawn = np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]
        table = replace(fitted.table.take(rows[drawn]), target=errors[drawn])
        if len(table) < 2 * PARTS:
            raise KnnexpError("An interval needs more held-out rows.")
        floor, part = FLOOR * float(table.target.mean()), np.arange(len(table)) % PARTS
        model = _error_model(fitted.model, table)
        folds = [
            Fold(np.flatnonzero(part != number), np.flatnonzero(part == number), 0)
            for number in range(PARTS)
        ]
        halves = []

        def fit_half(fold: Fold) -> Predict:
            halves.append(FittedModel.fit(table, fold.train, model, fitted.jobs))
            return halves[-1].predict

        predictions = cross_validate(fit_half, table, folds)
        expected = predictions.values + floor
        ratios = predictions.truth / np.where(expected > 0, expected, 1.0)
        return cls(halves, floor, np.sort(ratios))

    def half_widths(self, rows: Rows, level: float) -> Floats:
        count = len(self.ratios)
        if (place := math.ceil((count + 1) * level - 1e-9)) > count:
            needed = math.ceil(level / (1 - level) - 1e-9)
            raise KnnexpError(
                f"An interval of {level:g} needs {needed} held-out rows, not {count}."
            )
        expected = np.mean([half.predict(rows).values for half in self.halves], axis=0)
        return np.asarray(self.ratios[place - 1] * (expected + self.floor))


def _error_model(model: Model, table: Table) -> Model:
    """The noise may go with a column that the model itself has no use for."""
    leading, size = model.settings[0], len(table) // PARTS
    learns = table.kind == "dense" and size > TINY_ROWS and table.features.shape[1] <= 1000
    setting = Setting(
        leading.scaler,
        builtin(Metric, "learned_weights") if learns else leading.metric,
        builtin(Vote, "majority"),
        builtin(Sampler, "none"),
        min(int(np.clip(size // ROWS_FOR_A_NEIGHBOUR, *NEIGHBOURS)), size),
    )
    return Model((setting,), seed=model.seed)
