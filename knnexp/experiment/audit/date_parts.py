"""Gives the tuned model each date's calendar parts, and lets the folds judge its elapsed time.

The elapsed time lets the model follow a trend. Where there is none, it only pulls the latest rows
close, whatever their season.
"""

from dataclasses import replace

import numpy as np

from knnexp.data.derived.calendar import CALENDAR_PARTS, calendar_columns, calendar_values, days_of
from knnexp.data.folds import Fold, Folds
from knnexp.data.schema import Column
from knnexp.data.table import Table
from knnexp.model.cross_validation import cross_validate
from knnexp.model.fitted_model import knn_learner
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.builtin import builtin
from knnexp.utils.arrays import Ints

TRIAL_PARTS = {"scaler": "none", "metric": "learned_effects", "vote": "adjusted", "sampler": "none"}
TRIAL_K = 20
MAX_TRIAL_FOLDS = 5
MAX_TRIAL_TRAINING_ROWS = 4000
MAX_TRIAL_HELD_OUT_ROWS = 1000
MAX_TRIAL_COLUMNS = 300


def with_calendar_parts(table: Table, clock_columns: list[str]) -> Table:
    """Add the parts of each date. A number counts as one only if the folds go by it."""
    taken_names = set(table.schema.columns)
    for source in table.schema.inputs:
        if not source.weight or (source.kind != "date" and source.name not in clock_columns):
            continue
        values = table.column(source.name)
        days = days_of(source, values)
        if days is None:
            continue
        parts = [part for part in calendar_columns(source, days) if part.name not in taken_names]
        table = table.with_columns(parts, [calendar_values(part, source, values) for part in parts])
    return table


def unhelpful_elapsed_times(table: Table, folds: Folds, jobs: int) -> list[str]:
    """Name the dates whose calendar parts predict better without their elapsed time."""
    dates = dates_with_parts(table)
    if not dates or table.features.shape[1] > MAX_TRIAL_COLUMNS:
        return []
    error_with = _trial_error(table, folds, jobs)
    error_without = _trial_error(without_elapsed_time(table, dates), folds, jobs)
    return dates if error_without < error_with else []


def dates_with_parts(table: Table) -> list[str]:
    """Name the columns that have calendar parts."""
    sources = (column.source for column in table.schema.features if column.part in CALENDAR_PARTS)
    return [name for name in dict.fromkeys(sources) if name]


def without_elapsed_time(table: Table, dates: list[str]) -> Table:
    """Give these dates the weight 0. They stay in the table, as their parts are made from them."""

    def reweighted(column: Column) -> Column:
        return column.model_copy(update={"weight": 0.0}) if column.name in dates else column

    columns = list(map(reweighted, table.schema.features))
    return replace(table, schema=table.schema.model_copy(update={"features": columns}))


def _trial_error(table: Table, folds: Folds, jobs: int) -> float:
    """Cross-validate one fixed model on samples of the folds, and return its squared error."""
    random = np.random.default_rng(0)

    def sample(rows: Ints, size: int) -> Ints:
        return np.sort(random.permutation(rows)[:size])

    trial_folds = []
    for number in range(folds.per_repeat)[-MAX_TRIAL_FOLDS:]:
        train = sample(folds[number].train, MAX_TRIAL_TRAINING_ROWS)
        held_out = sample(folds[number].held_out, MAX_TRIAL_HELD_OUT_ROWS)
        trial_folds.append(Fold(train, held_out, 0))
    choices = {part: builtin(kind, TRIAL_PARTS[part]) for part, kind in PARTS.items()}
    learner = knn_learner(Model((Setting.of(choices, TRIAL_K),)), table.as_seen)
    return cross_validate(learner, table.as_seen, trial_folds, jobs=jobs).squared_error()
