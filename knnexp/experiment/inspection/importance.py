"""Permutation importance: the loss of score when a column is shuffled among held-out rows."""

import numpy as np

from knnexp.data.folds import Fold
from knnexp.experiment.inspection.inspected_model import InspectedModel
from knnexp.messages import KnnexpError
from knnexp.model.cross_validation import Predict, cross_validate
from knnexp.model.fitted_model import FittedModel
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.evaluation import outcomes_of
from knnexp.model.scoring.uncertainty import linearised, nan_std
from knnexp.model.serving.familiarity import merge_folds
from knnexp.results.format.diagnostics import ColumnImportance, Importance
from knnexp.utils.arrays import Floats, Ints, Rows
from knnexp.utils.number_format import finite_or_none
from knnexp.utils.threads import in_threads

MIN_ROWS = 100
MAX_ROWS = 1000
MIN_COLUMNS = 10
MAX_COLUMNS = 30
MAX_CELLS_COMPARED = 5e10  # queries × the table's cells, which a wide table would pass
MAX_FITS = 10


def importance(inspected: InspectedModel) -> Importance:
    """Measure how much each column matters, for as many columns and rows as time allows."""
    plan = inspected.plan
    table = inspected.table
    scorer = plan.scores[0]
    if table.kind != "dense":
        raise KnnexpError("These rows have no columns to shuffle.")
    if table.schema.image:
        raise KnnexpError("In a picture, no single pixel matters on its own.")
    affordable_queries = MAX_CELLS_COMPARED / table.features.size / len(inspected.model.settings)
    n_columns = int(np.clip(affordable_queries / MIN_ROWS, MIN_COLUMNS, MAX_COLUMNS))
    columns = _most_promising_columns(inspected, n_columns)
    n_rows = int(np.clip(affordable_queries / len(columns), MIN_ROWS, MAX_ROWS))
    folds, models = _fitted_folds(inspected, n_rows)
    rows = np.concatenate([fold.held_out for fold in folds])
    # Every column gets the same shuffle, so that the order of the columns plays no part.
    donor_of_row = np.zeros(len(table), dtype=np.int64)
    donor_of_row[rows] = np.random.default_rng(plan.seed).permutation(rows)
    all_rows = np.ones(len(table), dtype=np.bool_)

    def row_scores(shuffled_column: int | None) -> Floats:
        def shuffling_model(fold: Fold) -> Predict:
            def predict(features: Rows) -> Predictions:
                if shuffled_column is not None:
                    donors = donor_of_row[fold.held_out]
                    features[:, shuffled_column] = table.features[donors, shuffled_column]
                return models[fold.held_out[0]].predict(features)

            return predict

        predictions = cross_validate(shuffling_model, plan.table, folds)
        outcomes = outcomes_of([predictions], [scorer], plan.folds, all_rows)
        return np.asarray(linearised(outcomes, scorer)[0])

    intact, *shuffled = in_threads(row_scores, [None, *columns], inspected.fitter.jobs)
    if not np.isfinite(intact).all():
        raise KnnexpError(f"The {scorer.title} is undefined on {len(rows):,} rows.")
    importances = [
        ColumnImportance(
            name=table.schema.features[column].name,
            loss=scorer.sign * (intact - scores).mean(),
            se=finite_or_none(float(nan_std(intact - scores)) / np.sqrt(len(rows))),
        )
        for column, scores in zip(columns, shuffled, strict=True)
    ]
    importances.sort(key=lambda column: (-column.loss, column.name))
    note = (
        f"Each column was shuffled among {len(rows):,} unseen rows. Columns that carry the same "
        "information cover for each other, and so look less important."
    )
    width = table.features.shape[1]
    if len(columns) < width:
        note += f" Of the {width:,} columns, the {len(columns)} most promising were tried."
    return Importance(note=note, score=scorer.name, columns=importances)


def _fitted_folds(
    inspected: InspectedModel, n_rows: int
) -> tuple[list[Fold], dict[int, FittedModel]]:
    """Fit as few of the run's folds as hold out that many rows. Very many are merged first.

    Each fitted model is listed under the first row that its fold holds out.
    """
    plan = inspected.plan
    merged_fold_of_row = merge_folds(MAX_FITS, plan.folds.assignment[0], len(plan.table))
    folds = []
    models = {}
    for number in reversed(range(min(plan.folds.per_repeat, MAX_FITS))):  # by time, the fullest
        if plan.folds.per_repeat <= MAX_FITS:
            train = plan.folds[number].train
            held_out = plan.folds[number].held_out
            fitted = inspected.fitter.fit(inspected.model, number, jobs=1)
        else:
            train = np.flatnonzero(merged_fold_of_row != number)
            held_out = np.flatnonzero(merged_fold_of_row == number)
            fitted = FittedModel.fit(plan.table, train, inspected.model.within(len(train)))
        if fitted.notices:  # a metric that runs as plain Python
            n_rows = min(n_rows, MIN_ROWS)
        held_out = inspected.sample(held_out, n_rows)
        folds.append(Fold(train, held_out, 0))
        models[held_out[0]] = fitted
        n_rows -= len(held_out)
        if not n_rows:
            break
    return folds, models


def _most_promising_columns(inspected: InspectedModel, count: int) -> Ints:
    """Find the columns whose means differ most between the classes, or bands of the target."""
    table = inspected.table
    if table.features.shape[1] <= count:
        return np.arange(table.features.shape[1])
    rows = inspected.sample(inspected.plan.folds[-1].train, MAX_ROWS)
    values = table.features[rows]
    bands = table.target[rows]
    for column in np.flatnonzero(table.schema.categorical):  # codes have no order
        codes = np.nan_to_num(values[:, column], nan=-1).astype(np.int64) + 1
        values[:, column] = codes == np.bincount(codes).argmax()
    if not table.classes:
        bands = np.searchsorted(np.quantile(bands, [0.2, 0.4, 0.6, 0.8]), bands)
    is_present = ~np.isnan(values)
    means = np.nansum(values, axis=0) / is_present.sum(axis=0).clip(1)
    centred = np.where(is_present, values - means, 0)
    between_bands = sum(
        centred[bands == band].sum(axis=0) ** 2 / (bands == band).sum() for band in np.unique(bands)
    )
    total = (centred**2).sum(axis=0)
    best_first = np.argsort(-between_bands / np.where(total > 0, total, 1), kind="stable")
    return np.sort(best_first[:count])
