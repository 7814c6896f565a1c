"""Scores every vote and k on batches of labelled rows, from one search for each batch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knnexp.engine.count_votes import Answers, Truth
from knnexp.experiment.sweep.plan import Plan
from knnexp.experiment.sweep.task_result import HELD_OUT, TaskResult
from knnexp.model.fitting.searcher import Searcher, queries_numbered
from knnexp.model.scoring.totals import error_totals, power_of_two_scale, target_totals
from knnexp.model.setting import Space
from knnexp.model.voting.neighbourhood import Neighbourhood, block_size, depth_for
from knnexp.model.voting.voter import uses_class_counts
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import Array, Floats, Ints, Rows, take_rows
from knnexp.utils.threads import block_slices

MAX_DOUBLE_SHARES = 20_000_000  # in one search; more are kept in single precision


class Batch(NamedTuple):
    """Rows of the table to ask one model about."""

    rows: Ints
    weights: Floats  # how often each counts as held out, and as a training row
    skip: Ints | None = None  # the training row that is left out for each

    @classmethod
    def of(cls, held_out: Ints, trained: Ints | None = None, skip: Ints | None = None) -> "Batch":
        """Make a batch of held-out rows, followed by training rows for the training curve."""
        rows = held_out if trained is None else np.concatenate([held_out, trained])
        is_held_out = np.arange(len(rows)) < len(held_out)
        return cls(rows, np.array([is_held_out, ~is_held_out], dtype=np.float64), skip)

    def take(self, places: Ints | slice) -> "Batch":
        """Return some of the batch's rows."""
        skip = None if self.skip is None else self.skip[places]
        return Batch(self.rows[places], np.ascontiguousarray(self.weights[:, places]), skip)


def shares_in_a_search(plan: Plan) -> float:
    """Bound the number of shares that one search yields, if every answer is kept."""
    n_queries = plan.fold_sizes[1] * len(plan.folds) + plan.trained_rows
    classes_per_query = plan.table.classes
    if not plan.by_content:
        classes_per_query = min(classes_per_query, 2 * plan.ks[-1])
    return n_queries * plan.per_search * max(classes_per_query, 1)


class BatchScorer:
    """Turns batches of rows into a task's result, for the settings of one space."""

    def __init__(self, plan: Plan, space: Space) -> None:
        table = plan.table
        self._vote_ks = plan.vote_ks(space)
        self._votes = [vote for vote, _ in self._vote_ks]
        self._votes_with_train_curve = [v for v in self._votes if plan.has_train_curve(space, v)]
        largest_ks = [(vote, ks[-1]) for vote, ks in self._vote_ks]
        self._plan = plan
        self._table = table
        self._centre = float(table.target.mean())
        self._unit = power_of_two_scale(table.target)
        self._depth = depth_for(largest_ks)
        self._places_per_query = depth_for(largest_ks, table.classes or 1)
        self._uses_class_counts = table.classes > 0 and any(map(uses_class_counts, plan.votes))
        self._wants_shares = table.classes > 0 and (plan.needs_answers or plan.keeps_shares)
        self._wants_share_errors = any("share_error" in scorer.needs for scorer in plan.scores)
        is_small = shares_in_a_search(plan) < MAX_DOUBLE_SHARES
        self._share_type = np.float64 if is_small else np.float32

    def score(self, searcher: Searcher, features: Rows, batch: Batch) -> TaskResult:
        """Score a batch, a block at a time. A `PairError` has its query as a row of the table.

        `features` are those of the whole table, as the searcher's fold sees them.
        """
        values_per_query = searcher.classes
        if self._wants_shares:
            values_per_query += searcher.classes * len(self._plan.ks)
        if self._table.kind != "sparse":
            values_per_query += self._table.features.shape[1]
        size = block_size(self._places_per_query, values_per_query)
        blocks = [
            part.take(block)
            for part in self._uniform_parts(batch)
            for block in block_slices(len(part.rows), size)
        ]
        return TaskResult.over_rows(
            [self._score_block(self._search(searcher, features, block), block) for block in blocks]
        )

    def _uniform_parts(self, batch: Batch) -> list[Batch]:
        """Split a batch into rows that the same votes answer, under the same class counts."""
        if batch.skip is not None and self._uses_class_counts:
            part_of_row = self._table.target[batch.skip]  # a left-out row is missing from its class
        elif self._votes_with_train_curve != self._votes:
            part_of_row = batch.weights[HELD_OUT]
        else:
            return [batch]
        return [batch.take(np.flatnonzero(part_of_row == part)) for part in np.unique(part_of_row)]

    def _score_block(self, neighbourhood: Neighbourhood, batch: Batch) -> TaskResult:
        plan = self._plan
        table = self._table
        target = table.target[batch.rows]
        is_held_out = batch.weights[HELD_OUT] > 0
        kept_places = np.flatnonzero(is_held_out & plan.kept[batch.rows])
        cells = self._share_cells(neighbourhood, kept_places)
        by_vote = []
        for vote, ks in self._vote_ks:
            counts = self._count(neighbourhood, batch, vote, ks, cells)
            by_vote.append(self._vote_result(counts, batch.weights, target, kept_places))
        scored = TaskResult.over_settings(by_vote)
        totals = target_totals(target, batch.weights, table.classes, self._centre, self._unit)
        row_fields: dict[str, Array] = {}
        if plan.needs_answers:
            row_fields = {"rows": batch.rows, "is_held_out": is_held_out}
            if cells is not None:
                row_fields["classes"] = np.nonzero(cells)[1].astype(np.int32)
                row_fields["counts"] = np.count_nonzero(cells, axis=1)
        return TaskResult(
            scored.totals | totals,
            scored.outcomes | {"rows": batch.rows[kept_places]},
            scored.answers | row_fields,
        )

    def _search(self, searcher: Searcher, features: Rows, batch: Batch) -> Neighbourhood:
        table = self._table
        with queries_numbered(batch.rows):
            queries = take_rows(features, batch.rows)
            neighbourhood = Neighbourhood(
                searcher, queries, self._depth, self._plan.ties, batch.skip
            )
        if batch.skip is not None and self._uses_class_counts:
            class_counts = neighbourhood.voter.class_counts.copy()
            class_counts[table.target[batch.skip[0]]] -= 1
            neighbourhood.voter = replace(neighbourhood.voter, class_counts=class_counts)
        return neighbourhood

    def _share_cells(self, neighbourhood: Neighbourhood, kept_places: Ints) -> Ints | None:
        """Number the shares to compute from 1, as queries × classes. The others are 0."""
        if not self._wants_shares:
            return None
        cells = neighbourhood.cells(self._votes)
        if self._plan.needs_answers:
            return cells
        kept_cells = np.zeros_like(cells)
        numbers = np.arange(1, len(kept_places) * self._table.classes + 1)
        kept_cells[kept_places] = numbers.reshape(-1, self._table.classes)
        return kept_cells

    def _count(
        self,
        neighbourhood: Neighbourhood,
        batch: Batch,
        vote: Choice[Vote],
        ks: Sequence[int],
        cells: Ints | None,
    ) -> Answers:
        """Count one vote at each k. A vote with no training curve gives training rows zeros."""
        target = self._table.target[batch.rows]
        truth = Truth(target, batch.weights) if self._table.classes else None
        if batch.weights[HELD_OUT].any() or vote in self._votes_with_train_curve:
            return neighbourhood.answers(vote, ks, truth, cells, self._wants_share_errors)
        counts = neighbourhood.voter.empty_answers(
            len(target), len(ks), truth, cells, self._wants_share_errors
        )
        counts.value[:] = 0
        counts.share_errors[:] = 0
        return counts

    def _vote_result(
        self, counts: Answers, weights: Floats, target: Array, kept_places: Ints
    ) -> TaskResult:
        """Keep what the plan needs of one vote's counts."""
        plan = self._plan
        n_classes = self._table.classes
        if not n_classes:
            return TaskResult(
                error_totals(counts.value.T, target, weights, self._unit),
                {"value": counts.value[kept_places].T},
                {"outputs": counts.value.T} if plan.needs_answers else {},
            )
        totals = {"class_correct": counts.correct, "class_predicted": counts.predicted}
        outcomes: dict[str, Array] = {
            "value": counts.value[kept_places].T.astype(np.float32),
            "guess": counts.guess[kept_places].T.astype(np.min_scalar_type(n_classes)),
            "tied": counts.tied[kept_places].T,
        }
        answers = {}
        if self._wants_share_errors:
            totals["share_error"] = weights @ counts.share_errors
            outcomes["share_error"] = counts.share_errors[kept_places].T.astype(np.float32)
        if plan.needs_answers:
            answers["outputs"] = counts.cell_shares[1:].T.astype(self._share_type)
        if plan.keeps_shares:  # flat, row after row
            kept_cells = counts.cells[kept_places].ravel()
            shares = counts.cell_shares[kept_cells]
            shares[kept_cells == 0] = 0
            outcomes["shares"] = shares.T.astype(np.float32)
        return TaskResult(totals, outcomes, answers)
