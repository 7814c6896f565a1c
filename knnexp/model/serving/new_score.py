"""How the model scored on the rows that it was asked to predict, if those have the target."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_known_targets
from knnexp.data.schema import Schema
from knnexp.data.table import Queries
from knnexp.messages import KnnexpError, Notice, counted
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.scorer import Scorer
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Score
from knnexp.utils.number_format import figure


class Expectation(NamedTuple):
    """What a run expected of its model, on a built-in score."""

    score: str
    value: float
    positive: int | None  # the class that the score is about


def score_notices(
    queries: Queries,
    predictions: Predictions,
    schema: Schema,
    options: TableOptions,
    expected: Expectation | None,
) -> list[Notice]:
    """Score the predictions on the rows that have a target, beside what was expected."""
    try:
        known = load_known_targets(queries.frame, schema, options)
    except KnnexpError:  # a column that is not needed need not be readable
        return []
    if known is None:
        return []
    places, targets = known
    is_scored = np.zeros(len(queries), np.bool_)
    is_scored[places] = True
    truth = np.zeros(len(queries), targets.dtype)
    truth[places] = targets
    is_scored &= predictions.answered
    n_classes = len(schema.classes)
    n_unseen = np.count_nonzero(is_scored & (truth >= n_classes)) if n_classes else 0
    if n_unseen:
        is_scored &= truth < n_classes
    if not is_scored.any():
        return []
    usual_score = "accuracy" if n_classes else "rmse"
    choice = builtin(Score, expected.score if expected else usual_score)
    scorer = Scorer.of(choice, n_classes, expected.positive if expected else None, None)
    score = scorer.of_rows(replace(predictions, truth=truth).subset(is_scored))
    if not np.isfinite(score):
        return []
    rows = counted(int(is_scored.sum()), "row")
    text = f"On the {rows} with a known '{schema.target}', the {scorer.title} is {figure(score)}."
    if expected:
        text += f" The run expected {figure(expected.value, score)}."
    if n_unseen:
        text += f" That leaves out {counted(int(n_unseen), 'row')} of a class that it never saw."
    return [Notice(text)]
