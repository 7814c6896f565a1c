"""Predicts new rows with one setting: a run's recommended one, or one that the user changes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from knnexp.config.sources import Data
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_queries
from knnexp.data.schema import Schema
from knnexp.data.table import Queries, Table
from knnexp.engine.arrays import Array, TieRule
from knnexp.engine.threads import usable_cores
from knnexp.messages import KnnexpError, Notice
from knnexp.model.searcher import PairError, Predictions, Searcher, training_of
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Metric, Scaler, Vote
from knnexp.results.manifest import Setting
from knnexp.sweep.make_plan import check_task

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass
class Predictor:
    """A setting, fitted on a whole training table when it is first used."""

    table: Table
    options: TableOptions
    scaler: Choice[Scaler]
    metric: Choice[Metric]
    vote: Choice[Vote]
    k: int
    ties: TieRule
    seed: int
    jobs: int | None = None
    notices: list[Notice] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral):
            raise KnnexpError(f"To predict, k is one whole number, not {self.k!r}.")
        check_task(self.table, [self.scaler, self.metric, self.vote])

    @cached_property
    def model(self) -> Searcher:
        training = training_of(self.table, seed=self.seed)
        return Searcher(training, self.scaler, self.metric, jobs=self.jobs or usable_cores())

    @property
    def setting(self) -> Setting:
        return Setting(
            scaler=self.scaler.label, metric=self.metric.label, vote=self.vote.label, k=self.k
        )

    def read(self, rows: Data) -> Queries:
        """New rows, typed as the training table was."""
        return load_queries(rows, self.table.schema, self.options)

    def poll(
        self, queries: Queries, span: slice, ks: Sequence[int], *, shares: bool = False
    ) -> Predictions:
        """The answers for some of the queries. If the metric fails, the two rows are named."""
        try:
            return self.model.predict(
                queries.features[span], ks, self.vote, self.ties, shares=shares
            )
        except PairError as error:
            new, known = queries.names[span][error.query], self.table.names[error.row]
            rows = f"the new row '{new}' and the training row '{known}'"
            raise KnnexpError(error.naming(rows)) from None

    def predict(self, queries: Queries, labels: Sequence[Any] | None = None) -> pd.DataFrame:
        """The input's columns, then the answers. `labels` stand in for the classes' text."""
        classes = self.table.schema.classes
        found = self.poll(queries, slice(None), [self.k], shares=True)
        answers = pd.DataFrame({"prediction": found.value[:, 0]})
        if found.shares is not None:
            named: Array = np.array(labels or classes, dtype=object)
            answers["prediction"] = named[np.where(found.answered, found.value[:, 0], 0)]
            answers["tied"] = found.tied[:, 0] & found.answered
            shares = pd.DataFrame(found.shares[:, 0], columns=[f"share_{c}" for c in classes])
            answers = pd.concat([answers, shares], axis=1)
        if not found.answered.all():
            answers.loc[~found.answered, answers.columns != "tied"] = np.nan
        answers.index = queries.frame.index
        given = queries.frame.rename(columns=_renamed(queries.frame.columns, answers.columns))
        return pd.concat([given, answers.infer_objects()], axis=1)


def typed_labels(schema: Schema, training: object) -> list[Any]:
    """The classes as pandas holds them, so that `==` works between predictions and a column."""
    if isinstance(training, pd.DataFrame):
        for name, column in training.items():
            if str(name).strip() == schema.target:
                values = column.dropna().unique().tolist()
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
