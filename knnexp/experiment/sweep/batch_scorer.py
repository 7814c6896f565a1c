"""Scores every vote and k on batches of labelled rows, from one search for each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knnexp.engine.count_votes import Answers, Truth
from knnexp.experiment.sweep.plan import Plan
from knnexp.model.fitting.searcher import Searcher, queries_numbered
from knnexp.model.scoring.totals import error_totals, power_of_two_scale, target_totals
from knnexp.model.voting.neighbourhood import Neighbourhood, block_size, depth_for
from knnexp.model.voting.voter import uses_class_counts
from knnexp.utils.arrays import Array, Floats, Ints, take_rows
from knnexp.utils.threads import block_slices

HELD_OUT, TRAIN = 0, 1  # the two weightings of every total
DOUBLE_SHARES_UNTIL = 20_000_000  # in one search; more are kept in single precision

# Arrays by name. Those named `total_*` add up; the others have a last axis of rows, and join.
# Those named `all_*` are for every row that was asked about, and the rest for the plan's `kept`.
TaskResult = dict[str, Array]


class Batch(NamedTuple):
    """Rows of the table to ask one model about."""

    rows: Ints
    weights: Floats  # how often each counts as held out, and as a training row
    skip: Ints | None = None  # the training row that is left out for each

    @classmethod
    def of(cls, held_out: Ints, trained: Ints | None = None, skip: Ints | None = None) -> "Batch":
        rows = held_out if trained is None else np.concatenate([held_out, trained])
        is_held_out = np.arange(len(rows)) < len(held_out)
        return cls(rows, np.array([is_held_out, ~is_held_out], dtype=np.float64), skip)

    def take(self, which: Ints | slice) -> "Batch":
        skip = None if self.skip is None else self.skip[which]
        return Batch(self.rows[which], np.ascontiguousarray(self.weights[:, which]), skip)


def _named(totals: dict[str, Floats]) -> TaskResult:
    return {f"total_{name}": total for name, total in totals.items()}


def totals_of(result: TaskResult) -> dict[str, Floats]:
    return {name[len("total_") :]: v for name, v in result.items() if name.startswith("total_")}


def combine(parts: Sequence[TaskResult]) -> TaskResult:
    """In the order given, so that the sums never depend on who finished first."""
    if len(parts) == 1:
        return parts[0]
    return {
        name: sum((part[name] for part in parts[1:]), first)
        if name.startswith("total_")
        else np.concatenate([part[name] for part in parts], axis=-1)
        for name, first in parts[0].items()
    }


def shares_in_a_search(plan: Plan) -> float:
    """At most, where every answer is kept."""
    answers = plan.fold_sizes[1] * len(plan.folds) + plan.trained_rows
    among = plan.table.classes if plan.by_content else min(plan.table.classes, 2 * plan.ks[-1])
    return answers * plan.per_search * max(among, 1)


class BatchScorer:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._table, target = plan, plan.table, plan.table.target
        self._centre, self._unit = float(target.mean()), power_of_two_scale(target)
        deepest = [(vote, ks[-1]) for vote, ks in plan.vote_ks]
        self._depth, self._places = depth_for(deepest), depth_for(deepest, plan.table.classes or 1)
        self._counts_matter = self._table.classes and any(map(uses_class_counts, plan.votes))
        self._wants_shares = self._table.classes and (plan.needs_answers or plan.keeps_shares)
        self._wants_errors = any("share_error" in scorer.needs for scorer in plan.scores)
        self._precision = (
            np.float64 if shares_in_a_search(plan) < DOUBLE_SHARES_UNTIL else np.float32
        )

    def score(self, searcher: Searcher, batch: Batch) -> TaskResult:
        """Raises `PairError` with the query as a row of the table."""
        classes, width = searcher.classes, self._table.features.shape[1]
        shares = classes * len(self._plan.ks) * bool(self._wants_shares)
        size = block_size(self._places, classes + shares + width * (self._table.kind != "sparse"))
        return combine(
            [
                self._block(searcher, alike.take(span))
                for alike in self._alike(batch)
                for span in block_slices(len(alike.rows), size)
            ]
        )

    def _alike(self, batch: Batch) -> list[Batch]:
        """Rows that the same votes answer, under the same counts of the classes."""
        if batch.skip is not None and self._counts_matter:
            kinds = self._table.target[batch.skip]  # a left-out row is missing from its class
        elif not all(map(self._plan.has_train_curve, self._plan.votes)):
            kinds = batch.weights[HELD_OUT]
        else:
            return [batch]
        return [batch.take(np.flatnonzero(kinds == kind)) for kind in np.unique(kinds)]

    def _block(self, searcher: Searcher, batch: Batch) -> TaskResult:
        plan, table = self._plan, self._table
        with queries_numbered(batch.rows):
            rows = take_rows(table.features, batch.rows)
            near = Neighbourhood(searcher, rows, self._depth, plan.ties, batch.skip)
        if batch.skip is not None and self._counts_matter:
            counts = near.voter.class_counts.copy()
            counts[table.target[batch.skip[0]]] -= 1
            near.voter = replace(near.voter, class_counts=counts)
        target, held_out = table.target[batch.rows], batch.weights[HELD_OUT] > 0
        truth = Truth(target, batch.weights) if table.classes else None
        kept = np.flatnonzero(held_out & plan.kept[batch.rows])
        cells = None
        if self._wants_shares:
            cells = near.cells(plan.votes)
            if not plan.needs_answers:  # only the kept rows' shares are wanted
                cells = np.zeros_like(cells)
                cells[kept] = np.arange(1, cells[kept].size + 1).reshape(-1, table.classes)
        by_vote = defaultdict(list)
        for vote, ks in plan.vote_ks:
            if held_out.any() or plan.has_train_curve(vote):
                answers = near.answers(vote, ks, truth, cells, self._wants_errors)
            else:
                answers = near.voter.empty_answers(
                    len(target), len(ks), truth, cells, self._wants_errors
                )
                answers.value[:] = answers.share_errors[:] = 0
            for name, values in self._by_setting(answers, batch.weights, target, kept).items():
                by_vote[name].append(values)
        result = {
            name: np.concatenate(values, axis=int(name.startswith("total_")))
            for name, values in by_vote.items()
        }
        result |= _named(
            target_totals(target, batch.weights, table.classes, self._centre, self._unit)
        )
        if plan.needs_answers:
            result |= {"all_rows": batch.rows, "all_held_out": held_out}
            if cells is not None:
                result["all_classes"] = np.nonzero(cells)[1].astype(np.int32)
                result["all_counts"] = np.count_nonzero(cells, axis=1)
        return result | {"rows": batch.rows[kept]}

    def _by_setting(
        self, answers: Answers, weights: Floats, target: Array, kept: Ints
    ) -> TaskResult:
        plan, classes = self._plan, self._table.classes
        if not classes:
            result = _named(error_totals(answers.value.T, target, weights, self._unit))
            every = {"all_answers": answers.value.T} if plan.needs_answers else {}
            return result | every | {"value": answers.value[kept].T}
        result = {
            "total_class_correct": answers.correct,
            "total_class_predicted": answers.predicted,
            "value": answers.value[kept].T.astype(np.float32),
            "guess": answers.guess[kept].T.astype(np.min_scalar_type(classes)),
            "tied": answers.tied[kept].T,
        }
        if self._wants_errors:
            result["total_share_error"] = weights @ answers.share_errors
            result["share_error"] = answers.share_errors[kept].T.astype(np.float32)
        if plan.needs_answers:
            result["all_answers"] = answers.cell_shares[1:].T.astype(self._precision)
        if plan.keeps_shares:  # flat, row after row
            shares = answers.cell_shares[answers.cells[kept].ravel()]
            shares[answers.cells[kept].ravel() == 0] = 0
            result["shares"] = shares.T.astype(np.float32)
        return result
