"""Fits other kinds of model on the same folds, to tell whether kNN is the right one at all."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from subprocess import PIPE
from typing import Any, Literal

import numpy as np

from knnexp.data.table import Table
from knnexp.experiment.build_result import plan_splits
from knnexp.experiment.inspection import reference_models
from knnexp.experiment.inspection.reference_models import ReferencePredictions
from knnexp.experiment.objective import threshold_scorer
from knnexp.experiment.selection.select_model import Candidate
from knnexp.experiment.sweep.plan import Plan
from knnexp.messages import Notice
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.costs import balanced_costs
from knnexp.model.scoring.evaluation import evaluate
from knnexp.plugins.builtin.metrics.tfidf import TFIDF
from knnexp.results.compare.expected import Basis, Estimate, scores_by_lot
from knnexp.results.compare.significance import LEVEL, paired_gap
from knnexp.results.format.manifest import Reference
from knnexp.utils.child_process import start_module

# `auto` may spend about so many seconds of one core. Only sizes decide, so that a run repeats.
MIN_SECONDS = 2.0
SECONDS_PER_SEARCHED_ROW = 2.5e-5
ENOUGH_HELD_OUT_ROWS = 30_000  # they tell apart any gap that matters
TERMS_PER_TEXT = 100


def folds_to_fit(plan: Plan, asked: Sequence[str] | Literal["auto"]) -> dict[str, int]:
    """Decide on how many of the folds each reference model is fitted."""
    if not isinstance(asked, str):
        return dict.fromkeys(asked, len(plan.folds))
    table = plan.table
    if table.kind == "distances":
        return {}
    seconds = MIN_SECONDS + SECONDS_PER_SEARCHED_ROW * len(table) * len(plan.searches)
    n_rows, n_held_out = plan.fold_sizes
    n_outputs = table.classes if table.classes > 2 else 1
    n_columns = TERMS_PER_TEXT if table.kind == "text" else table.features.size / len(table)
    linear_seconds = 0.01 + 3e-8 * n_rows * (n_columns + 10) * n_outputs
    # The linear model seldom comes close, so it gets a quarter of the time.
    affordable = {"linear": math.ceil(int(seconds / linear_seconds) / 4)}
    if table.kind == "dense":
        n_leaves = min(n_rows / 20, 31)
        tree_seconds = 1e-4 + n_leaves * (1e-5 + 6e-7 * n_columns) + 4e-9 * n_rows * (n_columns + 5)
        affordable["boosting"] = int(seconds / (100 * n_outputs * tree_seconds))
    enough = min(math.ceil(ENOUGH_HELD_OUT_ROWS / n_held_out), plan.folds.per_repeat)
    return {name: min(n_folds, enough) for name, n_folds in affordable.items()}


@contextmanager
def fitting_references(
    plan: Plan, n_folds: dict[str, int], jobs: int
) -> Iterator[Callable[[], ReferencePredictions]]:
    """Start the reference models in another process, and yield a function that waits for them.

    With several threads they run beside the sweep.
    """
    n_folds = {name: count for name, count in n_folds.items() if count}
    if not n_folds:
        yield dict
        return
    folds = [plan.folds[number] for number in range(max(n_folds.values()))]
    table = plan.table.only_weighted_columns()
    table = Table(table.schema, table.features, table.target, np.empty(0), texts=table.texts)
    job = (table, folds, n_folds, plan.seed, _tokenisations(plan))
    threads = max(jobs // 2, 1)
    process = start_module(reference_models.__name__, threads, stdin=PIPE, stdout=PIPE, stderr=PIPE)

    def communicate() -> ReferencePredictions:
        output, errors = process.communicate(pickle.dumps(job))
        if process.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            return dict.fromkeys(n_folds, last_line or "its process was ended")
        predictions: ReferencePredictions = pickle.loads(output)
        return predictions

    with process, ThreadPoolExecutor(1) as waiter:
        try:
            yield waiter.submit(communicate).result if jobs > 1 else communicate
        finally:
            process.kill()


def compare_with_references(
    plan: Plan,
    fitted: ReferencePredictions,
    n_folds: dict[str, int],
    knn_repeats: Sequence[Predictions],
    knn: Candidate,
) -> tuple[list[Reference], list[Notice]]:
    """Set kNN against each reference model, and give a notice for each that was not scored."""
    references = []
    notices = []
    for name, count in n_folds.items():
        too_slow = f"it would slow the run. Ask for it with `references: [{name}]`"
        predictions = fitted.get(name, too_slow)
        if isinstance(predictions, str):
            notices.append(Notice(f"The {name} model was not scored: {predictions.rstrip('.')}."))
        elif reference := _compare(plan, name, count, predictions, knn_repeats, knn):
            references.append(reference)
    return references, notices


def _compare(
    plan: Plan,
    name: str,
    n_folds: int,
    predictions: Predictions,
    knn_repeats: Sequence[Predictions],
    knn: Candidate,
) -> Reference | None:
    """Test one reference model against kNN, on the rows that both predicted."""
    scorer = plan.scores[0]
    their_plan = plan
    if plan.costs is None and any(setting.vote.balanced for setting in knn.model.settings):
        # What a balanced vote does for kNN, these costs do for any model.
        costs = balanced_costs(plan.table.target, plan.table.classes)
        their_plan = replace(plan, costs=costs, threshold_scorer=threshold_scorer(scorer))
    their_repeats = replace(predictions, ties=plan.ties, costs=their_plan.costs).by_repeat()
    our_repeats = [
        replace(ours.subset(np.isin(ours.rows, theirs.rows)), costs=plan.costs)
        for ours, theirs in zip(knn_repeats, their_repeats, strict=False)
    ]
    ours = evaluate(our_repeats, [scorer], plan.folds, plan.kept, plan.threshold_rule)
    theirs = evaluate(their_repeats, [scorer], plan.folds, plan.kept, their_plan.threshold_rule)
    our_score = ours.validation[scorer.name]
    their_score = theirs.validation[scorer.name]
    if not np.isfinite([our_score, their_score]).all():
        return None
    # Our model was picked on these very rows, and theirs was not.
    optimism = knn.validation - knn.expected
    our_lots = scores_by_lot(ours.outcomes, scorer, np.array([our_score]))[0]
    their_lots = scores_by_lot(theirs.outcomes, scorer, np.array([their_score]))[0]
    estimates = Estimate(Basis.ROWS, our_lots), Estimate(Basis.ROWS, their_lots)
    gap = paired_gap(*estimates, plan_splits(plan))
    lead: Literal["theirs", "ours", "neither"] = "neither"
    if gap and scorer.sign * gap.mean > 0:
        lead = "theirs" if gap.p_value() < LEVEL else "neither"
    elif gap and gap.p_value(allowance=abs(optimism)) < LEVEL:
        # Only kNN was tuned to this score. A score such as recall can be won by a quirk, so its
        # answers must be nearer the truth as well.
        our_error = Predictions.concatenate(our_repeats).squared_error()
        is_nearer = our_error < Predictions.concatenate(their_repeats).squared_error()
        lead = "ours" if is_nearer else "neither"
    return Reference(
        name=name, score=their_score, ours=our_score - optimism, folds=n_folds, lead=lead
    )


def _tokenisations(plan: Plan) -> list[dict[str, Any]]:
    """List the options of each way in which the plan's metrics cut texts into terms."""
    options = [m.options for m in plan.metrics if m.component.fit is TFIDF.fit]
    if len(options) < len(plan.metrics):  # the others go by characters, for all that we know
        options += [{"analyzer": "char_wb", "ngrams": 3}]
    return list({repr(one): one for one in options}.values())
