"""From finished tasks to curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.engine.arrays import Array, Floats
from knnexp.messages import Notice
from knnexp.scoring.auc import Shares, auc_by_row
from knnexp.scoring.out_of_fold import OutOfFold
from knnexp.scoring.scores import SCORES
from knnexp.scoring.uncertainty import standard_error
from knnexp.sweep.plan import Plan, Search, SweepTask
from knnexp.sweep.scoring import HELD_OUT, TRAIN, TaskResult, combine, totals_of


class Curve(NamedTuple):
    """One score, for each setting."""

    train: Floats  # NaN where no training row was scored
    validation: Floats
    se: Floats
    folds: Floats | None  # settings × folds; None under leave-one-out


@dataclass(frozen=True)
class SweepResult:
    settings: pd.DataFrame  # the labels of scaler, metric and vote, and k
    curves: dict[str, Curve]
    out_of_fold: OutOfFold
    baseline: dict[str, float]  # of always answering the largest class, or the mean
    train_rows: str  # which training rows were scored, in words
    notices: list[Notice]


class SearchResult(NamedTuple):
    """The votes × k settings of one search."""

    curves: dict[str, Curve]
    outcomes: OutOfFold
    notices: list[str]


def scores_of(scored: TaskResult, name: str, target: Array, side: int = HELD_OUT) -> Floats:
    """The pooled score of each setting."""
    if name != "roc_auc":
        return np.asarray(SCORES[name].of(totals_of(scored))[side])
    return np.array([v.mean() if len(v) else np.nan for v in _aucs(scored, target, side, False)])


def _aucs(scored: TaskResult, target: Array, side: int, by_row: bool) -> Iterator[Floats]:
    asked, counts = scored["shared_held_out"] == (side == HELD_OUT), scored["shared_counts"]
    truth, cells = target[scored["shared_rows"][asked]], np.flatnonzero(asked.repeat(counts))
    rows, classes = np.arange(len(truth)).repeat(counts[asked]), scored["shared_classes"][cells]
    for values in scored["shares"]:
        cast = np.flatnonzero(values[cells])
        yield auc_by_row(Shares(rows[cast], classes[cast], values[cells[cast]]), truth, by_row)


def summarise(plan: Plan, finished: Sequence[tuple[SweepTask, TaskResult]]) -> SearchResult:
    """One search's tasks, in the plan's order."""
    loo, target = plan.folds.leave_one_out, plan.table.target
    by_fold = groupby(finished, key=lambda pair: 0 if loo else pair[0].folds.start)
    folds = [combine([scored for _, scored in pairs]) for _, pairs in by_fold]
    per_repeat = len(folds) // plan.folds.repeats
    repeats = [
        combine(folds[start : start + per_repeat]) for start in range(0, len(folds), per_repeat)
    ]
    outcomes = _outcomes(plan, repeats)
    curves = {}
    for name in plan.scores:
        train, validation = (
            np.mean([scores_of(repeat, name, target, side) for repeat in repeats], axis=0)
            for side in (TRAIN, HELD_OUT)
        )
        each = validation[:, None]
        if len(folds) > 1:
            each = np.stack([scores_of(fold, name, target) for fold in folds], axis=1)
            se = pd.DataFrame(each).std(axis=1).to_numpy() / np.sqrt(per_repeat)
        else:
            se = standard_error(outcomes, name)
        curves[name] = Curve(train, validation, se, None if loo else each)
    return SearchResult(curves, outcomes, [text for r in repeats for text in r["notices"].tolist()])


def _outcomes(plan: Plan, repeats: list[TaskResult]) -> OutOfFold:
    table, folds = plan.table, plan.folds
    rows = np.concatenate([repeat["rows"] for repeat in repeats])
    numbers = np.repeat(np.arange(len(repeats)), [len(repeat["rows"]) for repeat in repeats])
    order = np.lexsort([rows, numbers])

    def joined(name: str) -> Array:
        parts = [_auc_of_kept(plan, r) if name == "roc_auc" else r[name] for r in repeats]
        return np.concatenate(parts, axis=1).take(order, axis=1)

    classes = len(table.schema.classes)
    return OutOfFold(
        rows[order],
        folds.units[rows[order]],
        numbers[order],
        table.target[rows[order]],
        classes,
        joined("value"),
        joined("guess") if classes else None,
        joined("tied") if classes else None,
        {name: joined(name) for name in ("brier", "roc_auc") if name in plan.scores},
        len(rows) / np.count_nonzero(folds.assignment >= 0),
    )


def _auc_of_kept(plan: Plan, scored: TaskResult) -> Array:
    kept = plan.kept[scored["shared_rows"][scored["shared_held_out"]]]
    by_row = _aucs(scored, plan.table.target, HELD_OUT, True)
    return np.array([values[kept] for values in by_row], dtype=np.float32)


def assemble(plan: Plan, searched: dict[Search, SearchResult]) -> SweepResult:
    """A search that serves several scalers is listed under each."""
    parts = [searched[search] for _, _, search in plan.grid()]
    labels = (
        [choice.label for choice in kind] for kind in (plan.scalers, plan.metrics, plan.votes)
    )
    settings = pd.DataFrame(product(*labels, plan.ks), columns=["scaler", "metric", "vote", "k"])
    curves = {}
    for name in plan.scores:
        train, validation, se, folds = zip(*(part.curves[name] for part in parts), strict=True)
        by_fold = None if folds[0] is None else np.concatenate(folds)
        curves[name] = Curve._make([*map(np.concatenate, (train, validation, se)), by_fold])
    outcomes = OutOfFold.stack([part.outcomes for part in parts])
    notices = [Notice(text) for text in dict.fromkeys(t for part in parts for t in part.notices)]
    return SweepResult(settings, curves, outcomes, _baseline(plan), _train_rows(plan), notices)


def _baseline(plan: Plan) -> dict[str, float]:
    table, folds = plan.table, plan.folds
    classes = len(table.schema.classes)
    known = table.target[folds[0].train] if len(folds) == 1 else table.target
    rows = np.flatnonzero((folds.assignment >= 0).any(axis=0))
    truth, same = table.target[rows], np.zeros((1, len(rows)), np.int64)
    outcomes = OutOfFold(rows, rows, same[0], truth, classes, same + known.mean())
    if classes:
        shares = np.bincount(known, minlength=classes) / len(known)
        brier = (shares @ shares + 1 - 2 * shares[truth]) / (1 + (classes == 2))
        guess = same + shares.argmax()
        by_row = {"brier": brier[None], "roc_auc": same + 0.5}
        outcomes = replace(outcomes, value=1.0 * (guess == truth), guess=guess, by_row=by_row)
    return {name: float(outcomes.score(name, np.ones(same.shape))[0, 0]) for name in plan.scores}


def _train_rows(plan: Plan) -> str:
    if plan.train_sample is None:
        return "all training rows"
    if not plan.train_sample:
        return "no training rows"
    return f"a seeded sample of {plan.train_sample:,} training rows, spread over the folds"
