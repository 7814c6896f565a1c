"""How much each column matters: the loss of score when it is shuffled among held-out rows."""

from collections.abc import Iterator

import numpy as np

from knnexp.experiment.inspection.subject import Subject
from knnexp.experiment.sweep.held_out import Answered
from knnexp.messages import KnnexpError
from knnexp.model.fitted_model import FittedModel
from knnexp.model.scoring.evaluation import HeldOut, outcomes_of
from knnexp.model.scoring.uncertainty import linearised, nan_std
from knnexp.model.serving.familiarity import at_most
from knnexp.results.format.diagnostics import ColumnImportance, Importance
from knnexp.utils.arrays import Ints
from knnexp.utils.number_format import finite_or_none
from knnexp.utils.threads import in_threads

MOST_ROWS, MOST_COLUMNS = 1000, 30
FEWEST_ROWS, FEWEST_COLUMNS = 100, 10
CELLS_COMPARED = 5e10  # queries × the table's cells, which a wide table would pass
MOST_FITS = 10


def importance(subject: Subject) -> Importance:
    plan, table, scorer = subject.plan, subject.table, subject.plan.scores[0]
    if table.kind != "dense":
        raise KnnexpError("These rows have no columns to shuffle.")
    queries = CELLS_COMPARED / table.features.size / len(subject.model.settings)
    count = int(np.clip(queries / FEWEST_ROWS, FEWEST_COLUMNS, MOST_COLUMNS))
    columns, width = _most_promising(subject, count), table.features.shape[1]
    wanted = int(np.clip(queries / len(columns), FEWEST_ROWS, MOST_ROWS))
    folds = list(_folds(subject, wanted))
    rows = np.concatenate([held_out for _, held_out in folds])
    # Every column gets the same shuffle, so that the order of the columns plays no part.
    donors = dict(zip(rows, np.random.default_rng(plan.seed).permutation(rows), strict=True))

    def answers(column: int | None) -> Answered:
        parts = []
        for fitted, held_out in folds:
            features = table.features[held_out]
            if column is not None:
                features[:, column] = table.features[[donors[row] for row in held_out], column]
            parts.append(Answered.of(fitted, features, table.target[held_out], held_out))
        return Answered.stack(parts)

    everyone = np.ones(len(table), dtype=np.bool_)
    intact, *shuffled = (
        linearised(
            outcomes_of([HeldOut(rows, own.predicted)], [scorer], plan.folds, everyone), scorer
        )[0]
        for own in in_threads(answers, [None, *columns], subject.models.jobs)
    )
    if not np.isfinite(intact).all():
        raise KnnexpError(f"The {scorer.title} is undefined on {len(rows):,} rows.")
    found = [
        ColumnImportance(
            name=table.schema.features[column].name,
            loss=scorer.sign * (intact - own).mean(),
            se=finite_or_none(float(nan_std(intact - own)) / np.sqrt(len(rows))),
        )
        for column, own in zip(columns, shuffled, strict=True)
    ]
    note = (
        f"Each column was shuffled among {len(rows):,} held-out rows. Columns that carry the same "
        "information cover for each other, and so look less important."
    )
    if len(columns) < width:
        note += f" Of the {width:,} columns, the {len(columns)} most promising were tried."
    found.sort(key=lambda column: (-column.loss, column.name))
    return Importance(note=note, score=scorer.name, columns=found)


def _folds(subject: Subject, wanted: int) -> Iterator[tuple[FittedModel, Ints]]:
    """As few of the run's folds as give that many rows. Very many folds are merged first."""
    plan, models, model = subject.plan, subject.models, subject.model
    merged = at_most(MOST_FITS, plan.folds.assignment[0], len(plan.table))
    for number in reversed(range(min(plan.folds.per_repeat, MOST_FITS))):  # by time, the fullest
        if plan.folds.per_repeat <= MOST_FITS:
            fitted, held_out = models.fit(model, number, 1), plan.folds[number].held_out
        else:
            train, held_out = (np.flatnonzero((merged == number) == own) for own in (False, True))
            fitted = FittedModel.fit(plan.table, train, model.within(len(train)))
        if fitted.notices:  # a metric that runs as plain Python
            wanted = min(wanted, FEWEST_ROWS)
        held_out = subject.sample(held_out, wanted)
        yield fitted, held_out
        if not (wanted := wanted - len(held_out)):
            return


def _most_promising(subject: Subject, count: int) -> Ints:
    """The columns whose means differ most between the classes, or between bands of the target."""
    table = subject.table
    if table.features.shape[1] <= count:
        return np.arange(table.features.shape[1])
    rows = subject.sample(subject.plan.folds[-1].train, MOST_ROWS)
    values, band = table.features[rows], table.target[rows]
    for column in np.flatnonzero(table.schema.categorical):  # codes have no order
        codes = np.nan_to_num(values[:, column], nan=-1).astype(np.int64) + 1
        values[:, column] = codes == np.bincount(codes).argmax()
    if not table.classes:
        band = np.searchsorted(np.quantile(band, [0.2, 0.4, 0.6, 0.8]), band)
    present = ~np.isnan(values)
    values = np.where(present, values - np.nansum(values, axis=0) / present.sum(axis=0).clip(1), 0)
    between = sum(values[band == b].sum(axis=0) ** 2 / (band == b).sum() for b in np.unique(band))
    total = (values**2).sum(axis=0)
    order = np.argsort(-between / np.where(total > 0, total, 1), kind="stable")
    return np.sort(order[:count])
