"""From finished tasks to curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.experiment.sweep.batch_scorer import HELD_OUT, TRAIN, TaskResult, combine, totals_of
from knnexp.experiment.sweep.plan import Plan, SweepTask
from knnexp.model.scoring.evaluation import Evaluation, HeldOut, evaluate, fold_error
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.predicted import Predicted
from knnexp.model.scoring.scorer import Scorer
from knnexp.model.scoring.shares import ShareCells
from knnexp.model.scoring.totals import power_of_two_scale
from knnexp.model.scoring.uncertainty import standard_error
from knnexp.utils.arrays import Array, Floats


class Curve(NamedTuple):
    """One score, for each setting."""

    train: Floats  # NaN where no training row was scored
    validation: Floats
    se: Floats
    folds: Floats | None  # settings × folds; None under leave-one-out


@dataclass(frozen=True)
class SweepResult:
    """Of a whole plan, or of the votes × k that one search serves."""

    curves: dict[str, Curve]
    out_of_fold: OutOfFold


def summarise(plan: Plan, finished: Sequence[tuple[SweepTask, TaskResult]]) -> SweepResult:
    """One search's tasks, in the plan's order."""
    loo = plan.folds.leave_one_out
    by_fold = groupby(finished, key=lambda pair: 0 if loo else pair[0].folds.start)
    folds = [combine([result for _, result in pairs]) for _, pairs in by_fold]
    per_repeat = len(folds) // plan.folds.repeats
    repeats = [combine(folds[at : at + per_repeat]) for at in range(0, len(folds), per_repeat)]
    outcomes = _outcomes(plan, repeats)
    curves: dict[str, Curve] = {}
    # With costs, the answers are not those that the engine counted.
    by_rows = [scorer for scorer in plan.scores if plan.costs is not None or not scorer.streams]
    if by_rows:
        curves, outcomes = _from_answers(plan, by_rows, repeats, outcomes)
    for scorer in plan.scores:
        if scorer not in by_rows:
            curves[scorer.name] = _from_totals(plan, scorer, folds, repeats, outcomes)
    trained = np.concatenate([[plan.has_train_curve(vote)] * len(ks) for vote, ks in plan.vote_ks])
    for curve in curves.values():
        curve.train[~trained] = np.nan
    return SweepResult(curves, outcomes)


def _from_totals(
    plan: Plan,
    scorer: Scorer,
    folds: list[TaskResult],
    repeats: list[TaskResult],
    outcomes: OutOfFold,
) -> Curve:
    unit = {"unit": power_of_two_scale(plan.table.target)}
    pooled = np.mean([scorer.of_totals(totals_of(repeat) | unit) for repeat in repeats], axis=0)
    each = np.stack([scorer.of_totals(totals_of(fold) | unit)[HELD_OUT] for fold in folds], axis=1)
    se = fold_error(each, len(repeats)) if len(folds) > 1 else standard_error(outcomes, scorer)
    return Curve(pooled[TRAIN], pooled[HELD_OUT], se, None if plan.folds.leave_one_out else each)


def _from_answers(
    plan: Plan, scorers: list[Scorer], repeats: list[TaskResult], counted: OutOfFold
) -> tuple[dict[str, Curve], OutOfFold]:
    """One setting at a time, so that only its own shares are spelt out."""
    sides = [[_Side(plan, repeat, side) for repeat in repeats] for side in (HELD_OUT, TRAIN)]
    trained = [plan.has_train_curve(vote) for vote, ks in plan.vote_ks for _ in ks]
    evaluations: list[Evaluation] = []
    train = np.full((len(scorers), plan.per_search), np.nan)
    for setting in range(plan.per_search):
        held_out = [HeldOut(side.rows, side.predicted(setting)) for side in sides[HELD_OUT]]
        evaluations.append(evaluate(held_out, scorers, plan.folds, plan.kept, plan.positive))
        for place, scorer in enumerate(scorers if trained[setting] else []):
            own = (replace(s.predicted(setting), costs=evaluations[-1].costs) for s in sides[TRAIN])
            train[place, setting] = np.mean([scorer.of_rows(predicted) for predicted in own])
    curves = {
        scorer.name: Curve(
            own,
            np.array([e.validation[scorer.name] for e in evaluations]),
            np.array([e.se[scorer.name] for e in evaluations]),
            None
            if plan.folds.leave_one_out
            else np.array([e.folds[scorer.name] for e in evaluations]),
        )
        for scorer, own in zip(scorers, train, strict=True)
    }
    outcomes = OutOfFold.stack([evaluation.outcomes for evaluation in evaluations])
    return curves, replace(outcomes, by_row=counted.by_row | outcomes.by_row, shares=counted.shares)


class _Side:
    """Every answer of one repeat, for the held-out rows or for the training rows."""

    def __init__(self, plan: Plan, result: TaskResult, side: int) -> None:
        asked = result["all_held_out"] == (side == HELD_OUT)
        self._plan, self._answers, self.rows = (
            plan,
            result["all_answers"],
            result["all_rows"][asked],
        )
        self._cells = np.flatnonzero(asked.repeat(result.get("all_counts", 1)))
        if plan.table.classes:
            self._cell_rows = np.arange(len(self.rows)).repeat(result["all_counts"][asked])
            self._cell_classes = result["all_classes"][self._cells].astype(np.int64)

    def predicted(self, setting: int) -> Predicted:
        plan, values = self._plan, self._answers[setting, self._cells]
        if plan.table.classes:
            cast, shape = np.flatnonzero(values), (len(self.rows), plan.table.classes)
            values = ShareCells(
                self._cell_rows[cast], self._cell_classes[cast], values[cast], shape
            )
        return Predicted(plan.table.target[self.rows], values, plan.ties, plan.costs)


def _outcomes(plan: Plan, repeats: list[TaskResult]) -> OutOfFold:
    table, folds = plan.table, plan.folds
    rows = np.concatenate([repeat["rows"] for repeat in repeats])
    numbers = np.repeat(np.arange(len(repeats)), [len(repeat["rows"]) for repeat in repeats])
    order = np.lexsort([rows, numbers])

    def joined(name: str, *shape: int) -> Array | None:
        if name not in repeats[0]:
            return None
        values = np.concatenate([repeat[name] for repeat in repeats], axis=1)
        return values.reshape(len(values), len(rows), *shape).take(order, axis=1)

    value, share_error = joined("value"), joined("share_error")
    assert value is not None
    return OutOfFold(
        rows[order],
        folds.units[rows[order]],
        numbers[order],
        table.target[rows[order]],
        table.classes,
        value,
        joined("guess"),
        joined("tied"),
        {} if share_error is None else {"share_error": share_error},
        len(rows) / np.count_nonzero(folds.assignment >= 0),
        joined("shares", table.classes),
    )


def assemble(plan: Plan, searched: Sequence[SweepResult]) -> SweepResult:
    """A search that serves several scalers is listed under each."""
    by_space = dict(zip(plan.searches, searched, strict=True))
    parts, curves = [by_space[space] for space in plan.spaces], {}
    for name in (scorer.name for scorer in plan.scores):
        train, validation, se, folds = zip(*(part.curves[name] for part in parts), strict=True)
        by_fold = None if folds[0] is None else np.concatenate(folds)
        curves[name] = Curve._make([*map(np.concatenate, (train, validation, se)), by_fold])
    outcomes = OutOfFold.stack([part.out_of_fold for part in parts])
    return SweepResult(curves, outcomes)


def score_table(plan: Plan, sweep: SweepResult, score: str) -> pd.DataFrame:
    """A row for each setting, by its labels."""
    settings = [
        (scaler.label, metric.label, vote.label, k, sampler.label)
        for scaler, metric, sampler in plan.grid
        for vote, ks in plan.vote_ks
        for k in ks
    ]
    curve = sweep.curves[score]
    return pd.DataFrame(settings, columns=["scaler", "metric", "vote", "k", "sampler"]).assign(
        score=score, train=curve.train, validation=curve.validation, se=curve.se
    )
