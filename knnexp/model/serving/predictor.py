"""A fitted model, with all that `predict` needs around it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.arrays import array_queries, is_array, load_array
from knnexp.data.folds import Fold
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_queries
from knnexp.data.schema import Schema
from knnexp.data.table import Queries, Table
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.model.cross_validation import cross_validate
from knnexp.model.fitted_model import FittedModel, knn_learner
from knnexp.model.fitting.searcher import SharedCache, naming_rows
from knnexp.model.serving.familiarity import merge_folds, rows_with_odd_values, usual_distance
from knnexp.model.serving.intervals import MOST_ROWS, Intervals
from knnexp.model.serving.prediction_table import PredictionTable
from knnexp.model.serving.row_names import PLAIN_INTEGER, row_name
from knnexp.model.setting import Model
from knnexp.model.setting_words import model_words
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints

ERROR_FOLDS = 5
# A warning about unfamiliar rows needs both this share of the rows and this many.
MIN_UNFAMILIAR_SHARE = 0.2
MIN_UNFAMILIAR_ROWS = 5


@dataclass
class Predictor:
    """Predicts new rows. The model is fitted on the whole table when it is first used."""

    table: Table
    options: TableOptions
    model: Model
    jobs: int = 1
    labels: Sequence[Any] = ()  # the classes as pandas holds them; by default, their text
    fold_of_row: Array | None = None
    held_out_errors: tuple[Ints, Floats] | None = None  # a regression's rows, and the errors' sizes
    leading_columns: Sequence[str] = ()  # by their importance, where it is known
    notices: list[Notice] = field(default_factory=list)
    fits: SharedCache = field(default_factory=lambda: SharedCache(16))

    @cached_property
    def fitted(self) -> FittedModel:
        """Fit the model on the whole table, once."""
        return FittedModel.fit(self.table, None, self.model, self.jobs, self.fits.under(None))

    @property
    def label(self) -> str:
        """Describe the model in words."""
        return model_words(self.model, self.table)

    def read(self, rows: Any) -> Queries:
        """Read new rows, typed as the training table was."""
        return read_queries(rows, self.table, self.options)

    def predict(self, queries: Queries, interval: float | None = None) -> PredictionTable:
        """Predict new rows. With `interval`, add bounds that hold that share of such rows."""
        half_widths = None if interval is None else self._half_widths(queries, interval)
        with naming_rows(queries, self.table):
            predictions = self.fitted.predict(queries.features)
        bounds = None
        if half_widths is not None:
            bounds = (predictions.values - half_widths, predictions.values + half_widths)
        is_odd, notices = rows_with_odd_values(self.table, queries.features)
        is_far = predictions.nearest_distance > self._usual_distance * (1 + TIE_TOLERANCE)
        blank_names = queries.names[~predictions.answered]
        if len(blank_names):
            names = listing(map(row_name, blank_names))
            notices.append(Notice(f"No prediction for {names}: no feature to compare."))
        n_far = int(np.count_nonzero(is_far & predictions.answered & ~is_odd))
        if n_far >= max(MIN_UNFAMILIAR_SHARE * len(queries), MIN_UNFAMILIAR_ROWS):
            text = (
                f"{counted(n_far, 'row')} of {len(queries):,} are `unfamiliar`: further from the "
                "training rows than nearly all held-out rows were. The score may not hold for them."
            )
            notices.append(Notice(text, warning=True))
        return PredictionTable(
            inputs=queries.frame,
            predictions=predictions,
            classes=self.table.schema.classes,
            labels=self.labels,
            bounds=bounds,
            unfamiliar=is_odd | is_far,
            notices=[*queries.notices, *notices],
        )

    @cached_property
    def _usual_distance(self) -> float:
        return usual_distance(self.fitted, self.fold_of_row)

    def _half_widths(self, queries: Queries, level: float) -> Floats:
        if self.table.classes:
            raise KnnexpError("An interval is for a regression. For classes, see the shares.")
        if not 0 < level < 1:
            raise KnnexpError(
                f"The interval is a share between 0 and 1, such as 0.9, not {level!r}."
            )
        return self._intervals.half_widths(queries.features, level)

    @cached_property
    def _intervals(self) -> Intervals:
        rows, errors = self.held_out_errors or self._cross_validated_errors()
        return Intervals.fit(self.fitted, rows, errors)

    def _cross_validated_errors(self) -> tuple[Ints, Floats]:
        """Measure held-out errors, for a model whose errors the run did not keep."""
        random = np.random.default_rng(0)
        fold_of_row = merge_folds(ERROR_FOLDS, self.fold_of_row, len(self.table))
        folds = []
        for number in np.unique(fold_of_row[fold_of_row >= 0]):
            held_out = random.permutation(np.flatnonzero(fold_of_row == number))
            train = np.flatnonzero(fold_of_row != number)
            folds.append(Fold(train, held_out[: MOST_ROWS // ERROR_FOLDS], 0))
        learner = knn_learner(self.model, self.table, self.jobs)
        predictions = cross_validate(learner, self.table, folds)
        return predictions.rows, np.abs(predictions.values - predictions.truth)


def read_queries(rows: Any, table: Table, options: TableOptions) -> Queries:
    """Read new rows from a file, a DataFrame or an array, typed as `table` was."""
    if not table.schema.columns or table.of_distances:  # the training rows were an array
        if not is_array(rows) and not isinstance(rows, pd.DataFrame):
            raise KnnexpError("The training rows were an array, so give new ones as .npy or .npz.")
        return array_queries(rows, table)
    if is_array(rows):
        rows = pd.DataFrame(load_array(rows))
        names = [column.name for column in table.schema.inputs]
        if rows.shape[1] != len(names):
            raise KnnexpError(f"New rows need the columns {listing(names)}.")
        rows.columns = pd.Index(names)
    return load_queries(rows, table.schema, options)


def typed_labels(schema: Schema, training: object) -> list[Any]:
    """Type the classes as pandas does, so that `==` works between predictions and a column."""
    target = _given_target(schema, training)
    if target is not None and schema.classes:
        labels = pd.Series(np.ravel(target)).dropna().unique().tolist()
        label_of_text = {str(label).removesuffix(".0"): label for label in labels}
        return [label_of_text.get(text.removesuffix(".0"), text) for text in schema.classes]
    if all(PLAIN_INTEGER.fullmatch(text) for text in schema.classes):
        return [int(text) for text in schema.classes]
    return list(schema.classes)


def _given_target(schema: Schema, training: object) -> Any:
    """Find the target in an `(X, y)` pair or a DataFrame. Return None for any other source."""
    if isinstance(training, tuple):
        return training[1]
    if isinstance(training, pd.DataFrame):
        for name, column in training.items():
            if str(name).strip() == schema.target:
                return column
    return None
