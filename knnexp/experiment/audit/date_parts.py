"""Gives the tuned model each date's calendar parts, and lets the folds judge its elapsed time.

The elapsed time lets the model follow a trend. Where there is none, it only pulls the latest rows
close, whatever their season.
"""

from dataclasses import replace

import numpy as np

from knnexp.data.derived.calendar import (
    CALENDAR_PARTS,
    SEASON_PARTS,
    calendar_columns,
    calendar_values,
    days_of,
)
from knnexp.data.folds import Fold, Folds
from knnexp.data.schema import Column
from knnexp.data.table import Table
from knnexp.model.cross_validation import cross_validate
from knnexp.model.fitted_model import knn_learner
from knnexp.model.setting import PARTS, Model, Setting
from knnexp.plugins.builtin import builtin
from knnexp.utils.arrays import Ints

TRIAL_PARTS = {"scaler": "none", "metric": "learned_effects", "sampler": "none"}
TRIAL_VOTES = ("majority", "adjusted")  # one keeps the latest level, and one follows a trend
TRIAL_K = 20
MIN_DAYS_FOR_TREND_AND_SEASON = 730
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
        if parts:
            part_values = [calendar_values(part, source, values) for part in parts]
            table = table.with_columns(parts, part_values)
    return table


def with_helpful_parts(table: Table, folds: Folds, jobs: int) -> Table:
    """Keep the dates' elapsed time, their season or both, whichever predicts best."""
    dates = dates_with_parts(table)
    if not dates or table.features.shape[1] > MAX_TRIAL_COLUMNS:
        return table
    parts = [column for column in table.schema.features if column.part in CALENDAR_PARTS]
    seasons = [column.name for column in parts if column.part in SEASON_PARTS]
    options = [without_elapsed_time(table, dates), table.without_columns(seasons)]
    # Until a season has come round twice, it cannot be told from a trend.
    if seasons and _longest_span(table, dates) >= MIN_DAYS_FOR_TREND_AND_SEASON:
        options.append(table)
    errors = [_trial_error(option, folds, jobs) for option in options]
    return options[int(np.argmin(errors))]


def _longest_span(table: Table, dates: list[str]) -> float:
    """Count the days from the first to the last row, for the date that has the most."""
    columns = [column for column in table.schema.features if column.name in dates]
    all_days = [days_of(column, table.column(column.name)) for column in columns]
    return max(float(np.nanmax(days) - np.nanmin(days)) for days in all_days if days is not None)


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
    """Cross-validate two fixed models on samples of the folds, and return the lower error."""
    random = np.random.default_rng(0)

    def sample(rows: Ints, size: int) -> Ints:
        return np.sort(random.permutation(rows)[:size])

    trial_folds = []
    for number in range(folds.per_repeat)[-MAX_TRIAL_FOLDS:]:
        train = sample(folds[number].train, MAX_TRIAL_TRAINING_ROWS)
        held_out = sample(folds[number].held_out, MAX_TRIAL_HELD_OUT_ROWS)
        trial_folds.append(Fold(train, held_out, 0))
    errors = []
    for vote in TRIAL_VOTES:
        labels = TRIAL_PARTS | {"vote": vote}
        choices = {part: builtin(kind, labels[part]) for part, kind in PARTS.items()}
        learner = knn_learner(Model((Setting.of(choices, TRIAL_K),)), table.as_seen)
        errors.append(
            cross_validate(learner, table.as_seen, trial_folds, jobs=jobs).squared_error()
        )
    return min(errors)
