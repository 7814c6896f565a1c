"""Every figure of one model, from its answers for the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.data.folds import Folds
from knnexp.model.scoring.costs import cheapest, costs_at, summed_costs
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.predicted import Predicted
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.scoring.uncertainty import standard_error
from knnexp.utils.arrays import Array, Floats, Ints, Mask

# The sets of rows that a jackknife leaves out: more where the standard error rests on it alone.
GROUPS_BESIDE_FOLDS, GROUPS_ALONE = 32, 200


class HeldOut(NamedTuple):
    """The answers of one repeat."""

    rows: Ints
    predicted: Predicted


@dataclass(frozen=True)
class Evaluation:
    validation: dict[str, float]
    se: dict[str, float]
    folds: dict[str, Floats]  # empty under leave-one-out
    outcomes: OutOfFold  # as of one setting
    threshold: float | None  # between two classes with costs
    costs: Floats | None  # those that name the answer: the threshold's, if there is one


def fold_error(by_fold: Floats, repeats: int) -> Floats:
    """The standard error of each setting, from settings × folds."""
    unit = power_of_two_scale(by_fold)
    spread = unit * pd.DataFrame(by_fold / unit).std(axis=1).to_numpy()
    return np.asarray(spread / np.sqrt(by_fold.shape[1] // repeats))


def evaluate(
    repeats: Sequence[HeldOut],
    scorers: Sequence[Scorer],
    folds: Folds,
    kept: Mask,
    positive: int | None,
) -> Evaluation:
    """`kept` says which of the table's rows go into the outcomes."""
    costs, threshold = repeats[0].predicted.costs, None
    if costs is not None and len(costs) == 2:
        assert positive is not None
        shares = np.concatenate([own.answers.of_class(positive) for _, own in repeats])
        truth = np.concatenate([own.truth for _, own in repeats])
        threshold = cheapest(summed_costs(shares, truth, costs, positive)[0])
        costs = costs_at(threshold, positive)
        repeats = [HeldOut(rows, replace(own, costs=costs)) for rows, own in repeats]
    has_folds = len(folds) > 1 and not folds.leave_one_out
    outcomes = outcomes_of(
        repeats, scorers, folds, kept, GROUPS_BESIDE_FOLDS if has_folds else GROUPS_ALONE
    )
    validation = {s.name: float(np.mean([s.of_rows(own) for _, own in repeats])) for s in scorers}
    if not has_folds:
        se = {s.name: float(standard_error(outcomes, s)[0]) for s in scorers}
        one = {} if folds.leave_one_out else {name: np.array([v]) for name, v in validation.items()}
        return Evaluation(validation, se, one, outcomes, threshold, costs)
    parts = [
        own[assignment[rows] == fold]
        for (rows, own), assignment in zip(repeats, folds.assignment, strict=False)
        for fold in range(folds.per_repeat)
    ]
    by_fold = {s.name: np.array([s.of_rows(part) for part in parts]) for s in scorers}
    se = {name: fold_error(own[None], len(repeats)).item() for name, own in by_fold.items()}
    return Evaluation(validation, se, by_fold, outcomes, threshold, costs)


def outcomes_of(
    repeats: Sequence[HeldOut],
    scorers: Sequence[Scorer],
    folds: Folds,
    kept: Mask,
    groups: int = GROUPS_BESIDE_FOLDS,
) -> OutOfFold:
    entries: list[dict[str, Array]] = []
    by_row: list[dict[str, Array]] = []
    for number, (rows, predicted) in enumerate(repeats):
        order = np.argsort(rows)[kept[np.sort(rows)]]
        own = {"rows": rows, "repeats": np.full(len(rows), number), "truth": predicted.truth}
        entries.append({name: v[order] for name, v in (own | predicted.outcomes()).items()})
        values = {}
        for scorer in scorers:
            if "share_error" in scorer.needs:
                values["share_error"] = predicted.share_errors()
            elif not scorer.streams:
                values[scorer.name] = scorer.by_row(predicted, folds.units[rows], groups)
        by_row.append({name: v[order] for name, v in values.items()})
    joined = {name: np.concatenate([own[name] for own in entries]) for name in entries[0]}
    classes = repeats[0].predicted.classes
    return OutOfFold(
        joined["rows"],
        folds.units[joined["rows"]],
        joined["repeats"],
        joined["truth"],
        classes,
        joined["value"][None].astype(np.float32 if classes else np.float64),
        joined["guess"][None].astype(np.min_scalar_type(classes)) if classes else None,
        joined["tied"][None] if classes else None,
        {name: np.concatenate([own[name] for own in by_row])[None] for name in by_row[0]},
        len(joined["rows"]) / sum(len(rows) for rows, _ in repeats),
    )
