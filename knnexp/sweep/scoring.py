"""Scores every vote and k on batches of labelled rows, from one search for each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from knnexp.data.table import Table
from knnexp.engine.arrays import Array, Flags, Floats, Ints, TieRule
from knnexp.engine.count_votes import Answers, Truth
from knnexp.engine.threads import spans
from knnexp.model.searcher import Searcher, block_size, queries_numbered
from knnexp.model.voting import uses_class_counts
from knnexp.plugin.choice import Choice
from knnexp.plugin.components import Vote
from knnexp.scoring.out_of_fold import error_totals, target_totals

HELD_OUT, TRAIN = 0, 1  # the two weightings of every total

# Arrays by name. Those named `total_*` add up; the others have a last axis of rows, and join.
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


def totals_of(scored: TaskResult) -> dict[str, Floats]:
    return {
        name.removeprefix("total_"): v for name, v in scored.items() if name.startswith("total_")
    }


def combine(parts: Sequence[TaskResult]) -> TaskResult:
    """In the order given, so that the sums never depend on who finished first."""
    return {
        name: sum((part[name] for part in parts[1:]), first)
        if name.startswith("total_")
        else np.concatenate([part[name] for part in parts], axis=-1)
        for name, first in parts[0].items()
    }


@dataclass
class Scorer:
    table: Table
    votes: Sequence[Choice[Vote]]
    ks: Sequence[int]
    scores: Sequence[str]
    ties: TieRule
    kept: Flags  # the rows whose own outcomes are wanted
    centre: float = field(init=False)

    def __post_init__(self) -> None:
        self.centre = float(self.table.target.mean())

    def score(self, model: Searcher, batch: Batch) -> TaskResult:
        """Raises `PairError` with the query as a row of the table."""
        shares = min(model.classes, self.ks[-1]) * len(self.ks) * ("roc_auc" in self.scores)
        size = block_size(self.ks[-1], model.classes + shares + self.table.features.shape[1])
        return combine(
            [
                self._block(model, alike.take(span))
                for alike in self._with_equal_counts(batch)
                for span in spans(len(alike.rows), size)
            ]
        )

    def _with_equal_counts(self, batch: Batch) -> list[Batch]:
        """A left-out row is missing from its class's count, and some votes look at the counts."""
        if batch.skip is None or not self._counts_matter():
            return [batch]
        left_out = self.table.target[batch.skip]
        return [batch.take(np.flatnonzero(left_out == label)) for label in np.unique(left_out)]

    def _counts_matter(self) -> bool:
        return bool(self.table.schema.classes) and any(map(uses_class_counts, self.votes))

    def _block(self, model: Searcher, batch: Batch) -> TaskResult:
        with queries_numbered(batch.rows):
            ballots = model.ballots(
                self.table.features.take(batch.rows, axis=0), self.ks[-1], batch.skip
            )
        voter, target = model.voter(self.ties), self.table.target[batch.rows]
        if batch.skip is not None and self._counts_matter():
            counts = voter.class_counts.copy()
            counts[self.table.target[batch.skip[0]]] -= 1
            voter = replace(voter, class_counts=counts)
        truth = Truth(target, batch.weights) if model.classes else None
        wanted = ["shares" if name == "roc_auc" else name for name in self.scores]
        kept = np.flatnonzero((batch.weights[HELD_OUT] > 0) & self.kept[batch.rows])

        by_vote = defaultdict(list)
        for vote in self.votes:
            answers = voter.poll(ballots, vote, self.ks, truth, wanted)
            for name, values in self._by_setting(answers, batch.weights, target, kept).items():
                by_vote[name].append(values)
        scored = {
            name: np.concatenate(values, axis=int(name.startswith("total_")))
            for name, values in by_vote.items()
        }
        scored |= _named(target_totals(target, batch.weights, model.classes, self.centre))
        if "shares" in scored:
            scored |= {
                "shared_classes": np.nonzero(answers.cells)[1].astype(np.int32),
                "shared_counts": np.count_nonzero(answers.cells, axis=1),
                "shared_rows": batch.rows,
                "shared_held_out": batch.weights[HELD_OUT] > 0,
            }
        return scored | {"rows": batch.rows[kept]}

    def _by_setting(
        self, answers: Answers, weights: Floats, target: Array, kept: Ints
    ) -> TaskResult:
        if not self.table.schema.classes:
            totals = error_totals(answers.value.T, target, weights)
            return _named(totals) | {"value": answers.value[kept].T}
        scored: TaskResult = {
            "total_correct": answers.correct,
            "total_predicted": answers.predicted,
            "value": answers.value[kept].T.astype(np.float32),
            "guess": answers.guess[kept].T.astype(np.min_scalar_type(answers.correct.shape[2])),
            "tied": answers.tied[kept].T,
        }
        if len(answers.brier):
            scored["total_brier"] = weights @ answers.brier
            scored["brier"] = answers.brier[kept].T.astype(np.float32)
        if len(answers.cells):
            scored["shares"] = answers.cell_shares[1:].T.astype(np.float32)
        return scored
