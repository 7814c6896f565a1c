"""Computes every figure of one model from its predictions for the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knnexp.data.folds import Folds
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.costs import costs_at
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.thresholds import ThresholdRule
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.scoring.uncertainty import standard_error
from knnexp.utils.arrays import Array, Floats, Mask

# How many sets of rows a jackknife leaves out: more where the standard error rests on it alone.
JACKKNIFE_GROUPS_WITH_FOLDS = 32
JACKKNIFE_GROUPS_WITHOUT_FOLDS = 200


@dataclass(frozen=True)
class Evaluation:
    """One model's cross-validated figures. Each dict has an entry for each score."""

    validation: dict[str, float]
    se: dict[str, float]
    fold_scores: dict[str, Floats]  # empty under leave-one-out
    outcomes: OutOfFold  # as of one setting
    threshold: float | None  # between two classes
    costs: Floats | None  # those that name the answer: the threshold's, if there is one


def standard_error_of_folds(fold_scores: Floats, repeats: int) -> Floats:
    """Return each setting's standard error, given its scores as settings × folds."""
    unit = power_of_two_scale(fold_scores)
    spread = unit * pd.DataFrame(fold_scores / unit).std(axis=1).to_numpy()
    return np.asarray(spread / np.sqrt(fold_scores.shape[1] // repeats))


def evaluate(
    repeats: Sequence[Predictions],
    scorers: Sequence[Scorer],
    folds: Folds,
    kept_rows: Mask,
    threshold_rule: ThresholdRule | None,
) -> Evaluation:
    """Score a model's held-out predictions, given for each repeat.

    With a `threshold_rule`, the threshold is chosen first. `kept_rows` marks the rows of the
    table whose outcomes are kept.
    """
    costs = repeats[0].costs
    threshold = None
    if threshold_rule:
        positive = threshold_rule.positive
        shares = np.concatenate([repeat.share_of(positive) for repeat in repeats])
        truth = np.concatenate([repeat.truth for repeat in repeats])
        threshold = threshold_rule.best(threshold_rule.count(shares, truth))
        costs = costs_at(threshold, positive)
        repeats = [replace(repeat, costs=costs) for repeat in repeats]
    has_folds = len(folds) > 1 and not folds.leave_one_out
    groups = JACKKNIFE_GROUPS_WITH_FOLDS if has_folds else JACKKNIFE_GROUPS_WITHOUT_FOLDS
    outcomes = outcomes_of(repeats, scorers, folds, kept_rows, groups)
    by_fold = _split_by_fold(repeats, folds) if has_folds else []
    validation = {}
    se = {}
    fold_scores = {}
    for scorer in scorers:
        name = scorer.name
        validation[name] = float(np.mean([scorer.of_rows(repeat) for repeat in repeats]))
        if has_folds:
            fold_scores[name] = np.array([scorer.of_rows(fold) for fold in by_fold])
            se[name] = standard_error_of_folds(fold_scores[name][None], len(repeats)).item()
        else:
            se[name] = float(standard_error(outcomes, scorer)[0])
            if not folds.leave_one_out:
                fold_scores[name] = np.array([validation[name]])
    return Evaluation(validation, se, fold_scores, outcomes, threshold, costs)


def _split_by_fold(repeats: Sequence[Predictions], folds: Folds) -> list[Predictions]:
    return [
        repeat.subset(fold_of_row[repeat.rows] == fold)
        for repeat, fold_of_row in zip(repeats, folds.assignment, strict=False)
        for fold in range(folds.per_repeat)
    ]


def outcomes_of(
    repeats: Sequence[Predictions],
    scorers: Sequence[Scorer],
    folds: Folds,
    kept_rows: Mask,
    jackknife_groups: int = JACKKNIFE_GROUPS_WITH_FOLDS,
) -> OutOfFold:
    """Reduce each repeat's predictions to the outcomes that a bootstrap or a test needs."""
    fields_by_repeat = []
    row_scores_by_repeat = []
    for number, predictions in enumerate(repeats):
        rows = predictions.rows
        order = np.argsort(rows)[kept_rows[np.sort(rows)]]
        fields = {"rows": rows, "repeats": np.full(len(rows), number), "truth": predictions.truth}
        fields |= predictions.outcomes()
        row_scores = {}
        for scorer in scorers:
            if "share_error" in scorer.needs:
                row_scores["share_error"] = predictions.squared_share_errors()
            elif not scorer.streams:
                units = folds.units[rows]
                row_scores[scorer.name] = scorer.by_row(predictions, units, jackknife_groups)
        fields_by_repeat.append({name: array[order] for name, array in fields.items()})
        row_scores_by_repeat.append({name: array[order] for name, array in row_scores.items()})
    fields = _concatenated(fields_by_repeat)
    n_classes = repeats[0].n_classes
    return OutOfFold(
        rows=fields["rows"],
        units=folds.units[fields["rows"]],
        repeats=fields["repeats"],
        truth=fields["truth"],
        classes=n_classes,
        value=fields["value"][None].astype(np.float32 if n_classes else np.float64),
        guess=fields["guess"][None].astype(np.min_scalar_type(n_classes)) if n_classes else None,
        tied=fields["tied"][None] if n_classes else None,
        by_row={name: array[None] for name, array in _concatenated(row_scores_by_repeat).items()},
        coverage=len(fields["rows"]) / sum(len(repeat.rows) for repeat in repeats),
    )


def _concatenated(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
