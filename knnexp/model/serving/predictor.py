"""A fitted model, with all that `predict` needs around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnexp.data.arrays import array_queries, is_array, load_array
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_queries
from knnexp.data.schema import Schema
from knnexp.data.table import Queries, Table
from knnexp.messages import KnnexpError, Notice, counted, listing
from knnexp.model.fitted_model import FittedModel
from knnexp.model.fitting.searcher import SharedCache, naming_rows
from knnexp.model.serving.familiarity import at_most, odd_columns, usual_distance
from knnexp.model.serving.intervals import MOST_ROWS, Intervals
from knnexp.model.serving.row_names import row_name
from knnexp.model.setting import Model
from knnexp.results.format.manifest import SettingLabels, StoredSetting
from knnexp.results.store.storage import PLAIN_INTEGER
from knnexp.utils.arrays import Array, Floats, Ints, take_rows

OWN_FOLDS = 5
NOTABLE_SHARE, NOTABLE_ROWS = 0.2, 5  # of unfamiliar rows


@dataclass
class Predictor:
    """The model is fitted on the whole table when it is first used."""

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
        return FittedModel.fit(self.table, None, self.model, self.jobs, self.fits.under(None))

    @property
    def label(self) -> str:
        first, *others = self.model.settings
        if others:
            return f"a blend of {len(others) + 1} settings"
        return SettingLabels(**StoredSetting.keys_of(first, self.table)).label

    def read(self, rows: Any) -> Queries:
        """New rows, typed as the training table was."""
        return read_queries(rows, self.table, self.options)

    def predict(self, queries: Queries, interval: float | None = None) -> Iterator[pd.DataFrame]:
        """The input's columns and then the answers, in blocks. `queries.notices` gains doubts."""
        table, classes = self.table, self.table.schema.classes
        widths = None if interval is None else self._half_widths(queries, interval)
        odd, notices = odd_columns(table, queries.features)
        queries.notices += notices
        named: Array = np.array(self.labels or classes, dtype=object)
        share_names, answered, far = [f"share_{label}" for label in classes], [], 0
        with naming_rows(queries, table):
            for span, found in self.fitted.predict_blocks(queries.features, shares=True):
                answers = pd.DataFrame({"prediction": found.value})
                if classes:
                    answers = pd.DataFrame({"prediction": named[found.value], "tied": found.tied})
                    answers = answers.join(pd.DataFrame(found.shares, columns=share_names))
                if widths is not None:
                    answers = answers.assign(
                        low=found.value - widths[span], high=found.value + widths[span]
                    )
                if not found.answered.all():
                    answers.loc[~found.answered, answers.columns != "tied"] = np.nan
                    answers.loc[~found.answered, answers.columns == "tied"] = False
                is_far = found.nearest > self._usual_distance * (1 + 1e-9)
                answers = answers.infer_objects().assign(
                    unfamiliar=odd[span] | is_far | ~found.answered
                )
                answered.append(found.answered)
                far += int(np.count_nonzero(is_far & found.answered & ~odd[span]))
                given = queries.frame.iloc[span]
                given = given.rename(columns=_renamed(given.columns, answers.columns))
                yield pd.concat([given, answers.set_axis(given.index)], axis=1)
        if len(blank := queries.names[~np.concatenate(answered)]):
            text = f"No prediction for {listing(map(row_name, blank))}: no feature to compare."
            queries.notices.append(Notice(text))
        if far >= max(NOTABLE_SHARE * len(queries), NOTABLE_ROWS):
            text = (
                f"{counted(far, 'row')} of {len(queries):,} are `unfamiliar`: further from the "
                "training rows than nearly all held-out rows were. The score may not hold for them."
            )
            queries.notices.append(Notice(text, warning=True))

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
        return Intervals.fit(self.fitted, *self.held_out_errors or self._own_errors())

    def _own_errors(self) -> tuple[Ints, Floats]:
        """For a setting that the run did not keep the errors of."""
        table, random = self.table, np.random.default_rng(0)
        folds = at_most(OWN_FOLDS, self.fold_of_row, len(table))
        rows, errors = [], []
        for fold in np.unique(folds[folds >= 0]):
            held_out = folds == fold
            rows.append(random.permutation(np.flatnonzero(held_out))[: MOST_ROWS // OWN_FOLDS])
            fitted = FittedModel.fit(table, np.flatnonzero(~held_out), self.model, self.jobs)
            found = fitted.predict(take_rows(table.features, rows[-1]))
            errors.append(np.abs(found.value - table.target[rows[-1]]))
        return np.concatenate(rows), np.concatenate(errors)


def read_queries(rows: Any, table: Table, options: TableOptions) -> Queries:
    if not table.schema.columns or table.of_distances:  # the training rows were an array
        if not is_array(rows) and not isinstance(rows, pd.DataFrame):
            raise KnnexpError("The training rows were an array, so give new ones as .npy or .npz.")
        return array_queries(rows, table)
    if is_array(rows):
        rows = pd.DataFrame(load_array(rows))
        if rows.shape[1] != len(table.schema.features):
            raise KnnexpError(
                f"New rows need the columns {listing(c.name for c in table.schema.features)}."
            )
        rows.columns = pd.Index(column.name for column in table.schema.features)
    return load_queries(rows, table.schema, options)


def typed_labels(schema: Schema, training: object) -> list[Any]:
    """The classes as pandas holds them, so that `==` works between predictions and a column."""
    given = training[1] if isinstance(training, tuple) else None
    if isinstance(training, pd.DataFrame):
        given = next(
            (c for name, c in training.items() if str(name).strip() == schema.target), None
        )
    if given is not None and schema.classes:
        values = pd.Series(np.ravel(given)).dropna().unique().tolist()
        spelled = {str(value).removesuffix(".0"): value for value in values}
        return [spelled.get(label.removesuffix(".0"), label) for label in schema.classes]
    whole = all(PLAIN_INTEGER.fullmatch(label) for label in schema.classes)
    return [int(label) if whole else label for label in schema.classes]


def _renamed(given: "pd.Index[Any]", added: "pd.Index[Any]") -> dict[str, str]:
    """New names for the input columns that an answer would clash with, so that none is lost."""
    renamed = {}
    for column in given.intersection(added):
        name = column
        while name in given or name in added:
            name = f"input_{name}"
        renamed[column] = name
    return renamed
