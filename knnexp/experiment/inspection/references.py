"""Starts the other models, and sets their held-out answers against ours."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from subprocess import PIPE
from typing import Any, Literal

import numpy as np

from knnexp.experiment.inspection import reference_models as models
from knnexp.experiment.sweep.held_out import Answered
from knnexp.experiment.sweep.plan import Plan
from knnexp.messages import Notice
from knnexp.model.scoring.evaluation import Evaluation, HeldOut, evaluate
from knnexp.model.scoring.predicted import Predicted
from knnexp.model.scoring.shares import ShareCells
from knnexp.results.compare.significance import LEVEL, Contestant, gap_on_rows
from knnexp.results.format.manifest import Recommendation, Reference, Splits
from knnexp.utils.child_process import start_module

# `auto` may spend about so many seconds of one core, by the sizes alone, so that a run repeats.
SECONDS_AT_LEAST, SECONDS_FOR_A_SEARCHED_ROW = 2.0, 2.5e-5
ENOUGH_HELD_OUT = 30_000  # rows, which tell apart any gap that matters
Fitted = dict[str, list[Any] | str]  # each model's answers for each fold, or why it has none


def folds_to_fit(plan: Plan, asked: Sequence[str] | Literal["auto"]) -> dict[str, int]:
    """How many of the folds each model gets."""
    if not isinstance(asked, str):
        return dict.fromkeys(asked, len(plan.folds))
    table = plan.table
    if table.kind == "distances":
        return {}
    seconds = SECONDS_AT_LEAST + SECONDS_FOR_A_SEARCHED_ROW * len(table) * len(plan.searches)
    rows, outputs = plan.fold_sizes[0], table.classes if table.classes > 2 else 1
    columns = table.features.size / len(table) if table.kind != "text" else 100
    costs = {"linear": 0.01 + 3e-8 * rows * (columns + 10) * outputs}
    if table.kind == "dense":
        leaves = min(rows / 20, 31)
        costs["boosting"] = (
            100 * outputs * (1e-4 + leaves * (1e-5 + 6e-7 * columns) + 4e-9 * rows * (columns + 5))
        )
    affordable = {name: int(seconds / cost) for name, cost in costs.items()}
    affordable["linear"] = -(-affordable["linear"] // 4)  # it seldom comes close, so it gets less
    enough = min(math.ceil(ENOUGH_HELD_OUT / plan.fold_sizes[1]), plan.folds.per_repeat)
    return {name: min(count, enough) for name, count in affordable.items()}


@contextmanager
def fitting_references(
    plan: Plan, folds_of: dict[str, int], jobs: int
) -> Iterator[Callable[[], Fitted]]:
    """Yields the means to wait for them. With several threads, they run beside the sweep."""
    table, wanted = plan.table, {name: count for name, count in folds_of.items() if count}
    if not wanted:
        yield dict
        return
    folds = [plan.folds[number] for number in range(max(wanted.values()))]
    job = {
        "features": table.features,
        "target": table.target,
        "classes": table.classes,
        "categorical": table.schema.categorical,
        "kind": table.kind,
        "seed": plan.seed,
        "folds": [(fold.train, fold.held_out) for fold in folds],
        "folds_of": wanted,
    }
    process = start_module(models.__name__, max(jobs // 2, 1), stdin=PIPE, stdout=PIPE, stderr=PIPE)

    def answers() -> Fitted:
        output, errors = process.communicate(pickle.dumps(job))
        if process.returncode:
            last = errors.decode(errors="replace").strip().rpartition("\n")[2]
            return dict.fromkeys(wanted, last or "its process was ended")
        fitted: Fitted = pickle.loads(output)
        return fitted

    with process, ThreadPoolExecutor(1) as waiter:
        try:
            yield waiter.submit(answers).result if jobs > 1 else answers
        finally:
            process.kill()


def judge(
    plan: Plan,
    fitted: Fitted,
    folds_of: dict[str, int],
    ours: Sequence[Answered],
    best: Recommendation,
    splits: Splits,
) -> tuple[list[Reference], list[Notice]]:
    references, notices = [], []
    for name in folds_of:
        slow = f"it would slow the run. Ask for it with `references: [{name}]`"
        if isinstance(answers := fitted.get(name, slow), str):
            notices.append(Notice(f"The {name} model was not scored: {answers.rstrip('.')}."))
        elif reference := _reference(plan, name, answers, ours, best, splits):
            references.append(reference)
    return references, notices


def _reference(
    plan: Plan,
    name: str,
    answers: list[Any],
    ours: Sequence[Answered],
    best: Recommendation,
    splits: Splits,
) -> Reference | None:
    scorer, per_repeat, theirs, own = plan.scores[0], plan.folds.per_repeat, [], []
    for first in range(0, len(answers), per_repeat):
        numbers = range(first, min(first + per_repeat, len(answers)))
        rows = np.concatenate([plan.folds[number].held_out for number in numbers])
        values = np.concatenate([answers[number] for number in numbers])
        given = ShareCells.of(values) if plan.table.classes else values
        theirs.append(
            HeldOut(rows, Predicted(plan.table.target[rows], given, plan.ties, plan.costs))
        )
        mine = ours[first // per_repeat]
        same = np.isin(mine.rows, rows)
        own.append(HeldOut(mine.rows[same], replace(mine.predicted[same], costs=plan.costs)))

    def contestant(repeats: list[HeldOut]) -> Contestant:
        found: Evaluation = evaluate(repeats, [scorer], plan.folds, plan.kept, plan.positive)
        return Contestant(
            found.validation[scorer.name], found.folds.get(scorer.name), found.outcomes, scorer
        )

    a, b = contestant(own), contestant(theirs)
    if not np.isfinite([a.validation, b.validation]).all():
        return None
    # Ours was picked on these very rows, and theirs was not.
    model = best.model
    lead: Literal["theirs", "ours", "neither"] = "neither"
    optimism = 0.0 if model.corrected is None else model.validation - model.corrected
    if gap := gap_on_rows(a, b, splits):
        is_behind = scorer.sign * gap.mean > 0
        if gap.p_value(0.0 if is_behind else abs(optimism)) < LEVEL:
            lead = "theirs" if is_behind else "ours"
    return Reference(
        name=name, score=b.validation, ours=a.validation - optimism, folds=len(answers), lead=lead
    )
