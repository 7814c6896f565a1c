"""A fitted model, with all that `predict` needs around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.arrays import array_queries, is_array, load_array
from knnexp.data.folds import Fold
from knnexp.data.options import TableOptions
from knnexp.data.pictures import flattened
from knnexp.data.read.loading import load_queries
from knnexp.data.schema import Schema
from knnexp.data.table import Queries, Table
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.model.cross_validation import cross_validate
from knnexp.model.fitted_model import FittedModel, knn_learner
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.serving.familiarity import (
    merge_folds,
    rows_with_odd_values,
    texts_with_no_known_word,
    usual_distance,
)
from knnexp.model.serving.intervals import Intervals
from knnexp.model.serving.new_score import Expectation, score_notices
from knnexp.model.serving.prediction_table import PredictionTable
from knnexp.model.serving.row_names import PLAIN_INTEGER, row_name
from knnexp.model.setting import Model
from knnexp.model.setting_words import model_words
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints
from knnexp.utils.shared_cache import SharedCache

ERROR_FOLDS = 5
MAX_ROWS_PER_ERROR_FOLD = 4000
MAX_SHARE_TILT = 1.25  # of a class's share after sampling to its share of the table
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
    held_out: tuple[Ints, Floats] | None = None  # a regression's rows, and their predictions
    has_time_folds: bool = False
    expected: Expectation | None = None
    leading_columns: Sequence[str] = ()  # by their importance, where it is known
    notices: list[Notice] = field(default_factory=list)
    fits: SharedCache = field(default_factory=lambda: SharedCache(32))

    @cached_property
    def fitted(self) -> FittedModel:
        """Fit the model on the whole table, once."""
        return FittedModel.fit(self.table, None, self.model, self.jobs, self.fits.under(None))

    @property
    def label(self) -> str:
        """Describe the model in words."""
        return model_words(self.model, self.table)

    def with_class_order(self, order: Ints) -> "Predictor":
        """Return the same model with its classes renumbered. `order` lists their old numbers."""
        new_number = np.argsort(order)
        schema = self.table.schema.model_copy(deep=True)
        schema.classes = [schema.classes[number] for number in order]
        for column in schema.features:
            if column.guessed_class is not None:
                column.guessed_class = int(new_number[column.guessed_class])
        table = replace(self.table, schema=schema, target=new_number[self.table.target])
        costs = self.model.costs
        model = replace(self.model, costs=None if costs is None else costs[np.ix_(order, order)])
        return replace(self, table=table, model=model, labels=(), expected=None)

    def read(self, rows: Any) -> Queries:
        """Read new rows, typed as the training table was."""
        return read_queries(rows, self.table, self.options)

    def predict(self, queries: Queries, interval: float | None = None) -> PredictionTable:
        """Predict new rows. With `interval`, add bounds that hold that share of such rows."""
        if interval is not None:
            self._check_level(interval)
        with naming_rows(queries, self.table):
            predictions = self.fitted.predict(queries.features)
        bounds = None
        if interval is not None:
            bounds = self.bounds(predictions.values, interval)
        is_odd, notices = rows_with_odd_values(self.table.as_seen, queries.features)
        is_odd |= texts_with_no_known_word(self.fitted, queries.features)
        notices += self._share_notices()
        schema = self.table.schema
        notices += score_notices(queries, predictions, schema, self.options, self.expected)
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

    def bounds(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        """Return the low and high bounds around predictions that hold that share of such rows."""
        limits = self.fitted.leading.answer_limits
        low, high = self._intervals.bounds(predictions, level)
        return low.clip(*limits), high.clip(*limits)

    def _share_notices(self) -> list[Notice]:
        """Warn if the model tilts the classes' shares on purpose."""
        if not self.table.classes:
            return []
        tilted = any(setting.vote.balanced for setting in self.model.settings)
        true_shares = np.bincount(self.table.target, minlength=self.table.classes) / len(self.table)
        for searcher in self.fitted.searchers.values():
            sampled_shares = searcher.class_counts / searcher.size
            tilted |= bool((sampled_shares > MAX_SHARE_TILT * true_shares).any())
        if not tilted:
            return []
        text = (
            "The shares are not probabilities: the model makes the rare classes count for more "
            "than they do in the table, so their shares are too high."
        )
        return [Notice(text, warning=True)]

    def _check_level(self, level: float) -> None:
        if self.table.classes:
            raise KnnexpError("An interval is for a regression. For classes, see the shares.")
        if not 0 < level < 1:
            raise KnnexpError(
                f"The interval is a share between 0 and 1, such as 0.9, not {level!r}."
            )

    @cached_property
    def _intervals(self) -> Intervals:
        rows, predictions = self.held_out or self._cross_validate()
        periods = None
        if self.has_time_folds and self.fold_of_row is not None:
            periods = self.fold_of_row[rows]
        return Intervals.fit(predictions, self.table.target[rows], periods)

    def _cross_validate(self) -> tuple[Ints, Floats]:
        """Predict held-out rows, for a model whose predictions the run did not keep."""
        random = np.random.default_rng(0)
        fold_of_row = self.fold_of_row
        if fold_of_row is None or not self.has_time_folds:
            fold_of_row = merge_folds(ERROR_FOLDS, fold_of_row, len(self.table))
        folds = []
        for number in np.unique(fold_of_row[fold_of_row >= 0]):
            held_out = random.permutation(np.flatnonzero(fold_of_row == number))
            trains = fold_of_row < number if self.has_time_folds else fold_of_row != number
            train = np.flatnonzero(trains)
            folds.append(Fold(train, held_out[:MAX_ROWS_PER_ERROR_FOLD], 0))
        learner = knn_learner(self.model, self.table, self.jobs)
        predictions = cross_validate(learner, self.table, folds)
        return predictions.rows, predictions.values


def read_queries(rows: Any, table: Table, options: TableOptions) -> Queries:
    """Read new rows from a file, a DataFrame, an array or a dict, typed as `table` was."""
    if isinstance(rows, Mapping):
        are_columns = all(np.ndim(cells) == 1 for cells in rows.values())
        rows = pd.DataFrame(rows if are_columns and rows else [rows])
    elif isinstance(rows, list) and rows and isinstance(rows[0], Mapping):
        rows = pd.DataFrame(rows)
    if not table.schema.columns or table.of_distances:  # the training rows were an array
        if not is_array(rows) and not isinstance(rows, pd.DataFrame):
            raise KnnexpError("The training rows were an array, so give new ones as .npy or .npz.")
        return array_queries(rows, table)
    if is_array(rows):
        rows = pd.DataFrame(flattened(load_array(rows)))
        names = [column.name for column in table.schema.inputs]
        if rows.shape[1] != len(names):
            raise KnnexpError(f"New rows need the columns {listing(names)}.")
        rows.columns = pd.Index(names)
    queries = load_queries(rows, table.schema, options)
    queries.features = table.features_of_new(queries.features, queries.texts)
    return queries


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
        labels = training[1]
        is_table = isinstance(labels, pd.DataFrame) and labels.shape[1] > 1
        return _given_target(schema, labels) if is_table or isinstance(labels, Path) else labels
    if isinstance(training, pd.DataFrame):
        for name, column in training.items():
            if str(name).strip() == schema.target:
                return column
    return None
