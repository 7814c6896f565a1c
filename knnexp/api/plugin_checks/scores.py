"""Checks a score."""

import numpy as np

from knnexp.api.plugin_checks.rules import agree, require
from knnexp.messages import KnnexpError
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.scorer import Scorer
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Score
from knnexp.utils.arrays import Array, Floats

ROW_COUNT = 60
NOISE_IN_GOOD_PREDICTIONS = 0.1


def class_counts_for(score: Score) -> list[int]:
    """List the numbers of classes to try a score on, with 0 for a regression."""
    class_counts = []
    if "classification" in score.tasks:
        class_counts += [3, 2]
    if "regression" in score.tasks:
        class_counts.append(0)
    return class_counts


def check_score(score: Choice[Score], class_counts: list[int]) -> None:
    """Check a score. It need not declare its task, so passing for one class count is enough."""
    errors = []
    for class_count in class_counts:
        try:
            _check_for_task(score, class_count)
        except KnnexpError as error:
            errors.append(error)
        else:
            return
    raise errors[0]


def _made_up_predictions(class_count: int) -> tuple[Array, Floats, Floats]:
    """Return a target, good predictions of it, and random ones. Classes get probabilities."""
    random = np.random.default_rng(0)
    truth: Array
    if class_count:
        truth = np.arange(ROW_COUNT) % class_count
        perfect = np.eye(class_count)[truth]
        guesses = random.dirichlet(np.ones(class_count), ROW_COUNT)
    else:
        truth = random.uniform(1, 9, ROW_COUNT)
        perfect = truth
        guesses = random.uniform(1, 9, ROW_COUNT)
    good = (1 - NOISE_IN_GOOD_PREDICTIONS) * perfect + NOISE_IN_GOOD_PREDICTIONS * guesses
    return truth, good, guesses


def _check_for_task(score: Choice[Score], class_count: int) -> None:
    """Check that a score is finite and in range, ignores row order, and prefers good answers."""
    scorer = Scorer.of(score, class_count, 1, None)

    def score_of(truth: Array, predictions: Floats) -> float:
        if class_count:
            return scorer.of_rows(Predictions(shares=predictions, truth=truth))
        return scorer.of_rows(Predictions(values=predictions, truth=truth))

    truth, good_predictions, guesses = _made_up_predictions(class_count)
    good = score_of(truth, good_predictions)
    poor = score_of(truth, guesses.copy())  # the score might write to what it is given
    poor_reversed = score_of(truth[::-1], guesses[::-1])

    require("not finite", np.isfinite([good, poor]).all(), lambda: f"it gives {good} and {poor}")
    require(
        "depends on the order of the rows",
        agree(np.array(poor), np.array(poor_reversed)),
        lambda: f"{poor:.12g}, then {poor_reversed:.12g}",
    )
    example = f"good answers get {good:.6g} and random ones {poor:.6g}"
    prefers_good = scorer.sign * (good - poor) > 0
    require("`higher_is_better` is the wrong way round", prefers_good, lambda: example)
    low, high = score.component.limits
    is_within_limits = low <= good <= high and low <= poor <= high
    require("outside its `limits`", is_within_limits, lambda: example)
