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
MIN_K = 15
MAX_K = 200
ROWS_PER_NEIGHBOUR = 10
MAX_COLUMNS_FOR_LEARNED_WEIGHTS = 1000
FLOOR_SHARE = 0.1  # of the mean error, so that no bound shrinks to nothing
N_FOLDS = 2


@dataclass
class Intervals:
    """Computes prediction intervals that widen where the model's errors are larger.

    Each half of the rows gets its expected errors from a model of the other half.
    """

    halves: list[FittedModel]
    floor: float
    ratios: Floats  # of each held-out error to its expected size, sorted

    @classmethod
    def fit(cls, fitted: FittedModel, rows: Ints, errors: Floats) -> "Intervals":
        """Calibrate the intervals on the absolute held-out `errors` of the table's `rows`."""
        sample = np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]
        table = replace(fitted.table.take(rows[sample]), target=errors[sample])
        if len(table) < 2 * N_FOLDS:
            raise KnnexpError("An interval needs more held-out rows.")
        floor = FLOOR_SHARE * float(table.target.mean())
        fold_of_row = np.arange(len(table)) % N_FOLDS
        model = _error_model(fitted.model, table)
        folds = [
            Fold(np.flatnonzero(fold_of_row != number), np.flatnonzero(fold_of_row == number), 0)
            for number in range(N_FOLDS)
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
        """Compute half the width of each row's interval, for a coverage of `level`."""
        count = len(self.ratios)
        rank = math.ceil((count + 1) * level - 1e-9)
        if rank > count:
            needed = math.ceil(level / (1 - level) - 1e-9)
            raise KnnexpError(
                f"An interval of {level:g} needs {needed} held-out rows, not {count}."
            )
        expected = np.mean([half.predict(rows).values for half in self.halves], axis=0)
        return np.asarray(self.ratios[rank - 1] * (expected + self.floor))


def _error_model(model: Model, table: Table) -> Model:
    """Choose the kNN that predicts the size of the error."""
    leading = model.settings[0]
    n_train = len(table) // N_FOLDS
    # The noise may depend on a column that the model itself has no use for.
    learns_weights = (
        table.kind == "dense"
        and n_train > TINY_ROWS
        and table.features.shape[1] <= MAX_COLUMNS_FOR_LEARNED_WEIGHTS
    )
    k = int(np.clip(n_train // ROWS_PER_NEIGHBOUR, MIN_K, MAX_K))
    setting = Setting(
        leading.scaler,
        builtin(Metric, "learned_weights") if learns_weights else leading.metric,
        builtin(Vote, "majority"),
        builtin(Sampler, "none"),
        min(k, n_train),
    )
    return Model((setting,), seed=model.seed)
