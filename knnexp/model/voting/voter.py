"""Gets the neighbours' weights from a vote, and has the engine count them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.engine.count_votes import (
    Answers,
    NeighbourLabels,
    Rules,
    Truth,
    count_votes,
    empty_vote_totals,
)
from knnexp.messages import KnnexpError
from knnexp.plugins.choice import Choice, asks
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Ints, TieRule, read_only
from knnexp.utils.row_text import row_text
from knnexp.utils.threads import check_stop

_NO_CELLS = np.empty((0, 0), np.int64)


def uses_class_counts(vote: Choice[Vote]) -> bool:
    """Say whether a vote's weights depend on how many training rows each class has."""
    return vote.balanced or asks(vote.component.weights, "class_counts")


def finite_distances(distances: Floats) -> Floats:
    """Replace each infinite distance with the query's largest finite one.

    Rows at an infinite distance do not vote, but the value must not upset a vote's arithmetic.
    """
    if not np.isinf(distances[:, -1]).any():
        return distances
    is_finite = np.isfinite(distances)
    largest = distances.max(axis=1, keepdims=True, initial=0.0, where=is_finite)
    return np.where(is_finite, distances, largest)


@dataclass(frozen=True)
class Voter:
    """Counts votes. Its fields are all that a vote by weights may know of the training rows."""

    class_counts: Floats  # empty for regression
    dimension: int
    ties: TieRule

    def weights(self, vote: Choice[Vote], distances: Floats, k: int) -> Floats:
        """Get a vote's weights for the k nearest rows: queries × k, or 1 × k if all are alike."""
        assert vote.component.weights
        distances = read_only(finite_distances(distances))
        place_beyond = min(k, distances.shape[1] - 1)
        with np.errstate(all="ignore"):
            returned = vote.call(
                vote.component.weights,
                distances[:, :k],
                k=k,
                beyond=distances[:, place_beyond, None],
                dimension=self.dimension,
                class_counts=read_only(self.class_counts),
            )
        try:
            weights = np.asarray(returned, dtype=np.float64)
            same_for_all_queries = weights.ndim < 2 or len(weights) == 1
            n_rows = 1 if same_for_all_queries else len(distances)
            broadcast = np.empty((n_rows, k))
            broadcast[:] = weights
        except (TypeError, ValueError):
            shape = getattr(returned, "shape", "()")
            raise KnnexpError(
                f"The {vote.title} must return a weight for each of {len(distances):,} × {k} "
                f"distances, not {type(returned).__name__} of shape {shape}."
            ) from None
        return broadcast

    def class_weights(self, balanced: bool) -> Floats:
        """Return each class's weight: 1, or if `balanced`, the inverse of its number of rows."""
        return 1 / self.class_counts.clip(min=1) if balanced else np.ones(len(self.class_counts))

    def empty_answers(
        self,
        queries: int,
        ks: int,
        truth: Truth | None = None,
        cells: Ints | None = None,
        share_errors: bool = False,
    ) -> Answers:
        """Allocate the answers for so many queries and values of k. Unwanted parts have no rows."""
        if cells is None:
            cells = _NO_CELLS
        n_weightings = len(truth.weights) if truth else 0
        by_class_shape = (n_weightings, ks, len(self.class_counts))
        return Answers(
            value=np.empty((queries, ks)),
            guess=np.zeros((queries, ks), np.int32),
            tied=np.zeros((queries, ks), np.bool_),
            share_errors=np.empty((queries if share_errors else 0, ks)),
            cells=cells,
            cell_shares=np.zeros((cells.max(initial=0) + 1, ks)),
            correct=np.zeros(by_class_shape),
            predicted=np.zeros(by_class_shape),
        )

    def count(
        self,
        labels: NeighbourLabels,
        vote: Choice[Vote],
        ks: Sequence[int],
        truth: Truth | None,
        out: Answers,
        rules: Rules | None = None,
    ) -> None:
        """Count a vote by weights at each of the ascending `ks`, and write the answers to `out`."""
        rules = rules or self._rules(vote.balanced)
        ks_per_pass = len(ks) if vote.component.same_for_every_k else 1
        for k_position in range(0, len(ks), ks_per_pass):
            check_stop()
            pass_ks = ks[k_position : k_position + ks_per_pass]
            largest_k = pass_ks[-1]
            weights = self.weights(vote, labels.distances, largest_k)
            bad_query = _count_in_engine(labels, weights, pass_ks, k_position, rules, truth, out)
            if bad_query >= 0:
                bad_weights = weights[bad_query] if len(weights) > 1 else weights[0]
                raise KnnexpError(
                    f"The {vote.title} gave the weights {row_text(bad_weights)} for the distances "
                    f"{row_text(labels.distances[bad_query, :largest_k])}. A weight "
                    "must be finite and not negative, at distance 0 too."
                )

    def count_totals(
        self,
        totals: Floats,
        near: NeighbourLabels,
        balanced: bool,
        k_position: int,
        truth: Truth | None,
        out: Answers,
    ) -> None:
        """Turn totals, queries × classes, into answers in the column `k_position` of `out`.

        The engine counts each class's total as if it were one neighbour. Where the vote is tied,
        the classes are ranked by their nearest row in `near`.
        """
        if not len(self.class_counts):
            out.value[:, k_position] = totals[:, 0]
            return
        weighted = totals * self.class_weights(balanced)
        winning_total = weighted.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        n_winners = (weighted >= winning_total).sum(axis=1)
        tied = np.flatnonzero(n_winners > 1)

        class_distances = np.zeros(totals.shape)
        class_distances[tied] = np.finfo(np.float64).max
        np.minimum.at(class_distances, (tied[:, None], near.columns[tied]), near.distances[tied])
        class_order = np.indices(totals.shape)[1]
        class_order[tied] = np.argsort(class_distances[tied], axis=1)
        class_distances[tied] = np.sort(class_distances[tied], axis=1)

        n_queries, n_classes = totals.shape
        labels = NeighbourLabels(
            distances=class_distances,
            columns=class_order,
            amounts=np.take_along_axis(totals, class_order, 1),
            tail_sizes=np.zeros(n_queries, np.int64),
            tail_totals=near.tail_totals,
        )
        weights = np.ones((1, n_classes))
        rules = self._rules(balanced)
        _count_in_engine(labels, weights, [n_classes], k_position, rules, truth, out)

    def shares_by_place(
        self, labels: NeighbourLabels, query: int, vote: Choice[Vote], k: int
    ) -> Floats:
        """Find each listed neighbour's share of one query's vote, and last that of unlisted ties.

        The vote is counted with each listed row as a class of its own, and the unlisted as one.
        """
        distances = labels.distances[query]
        n_places = len(distances)
        tail_size = labels.tail_sizes[query]
        in_last_tie = (distances == distances[-1]).astype(np.float64)
        n_unlisted = tail_size - in_last_tie.sum()
        one_class_per_row = NeighbourLabels(
            distances=distances[None],
            columns=np.arange(n_places)[None],
            amounts=np.ones((1, n_places)),
            tail_sizes=np.array([tail_size]),
            tail_totals=np.append(in_last_tie, n_unlisted)[None],
        )

        ones = np.ones(n_places + 1)
        row_weights = ones
        if len(self.class_counts):
            class_weights = self.class_weights(vote.balanced)
            listed_weights = class_weights[labels.columns[query]]
            tail_weight = labels.tail_totals[query] @ class_weights
            unlisted_weight = tail_weight - in_last_tie @ listed_weights
            row_weights = np.append(listed_weights, unlisted_weight / max(n_unlisted, 1))
        rules = Rules(
            share=self.ties == "share",
            regression=False,
            class_counts=ones,
            class_weights=row_weights,
        )
        answers = self.empty_answers(1, 1, cells=np.arange(1, n_places + 2)[None])
        self.count(one_class_per_row, vote, [k], None, answers, rules)
        return np.asarray(answers.shares[0, 0])

    def _rules(self, balanced: bool) -> Rules:
        return Rules(
            share=self.ties == "share",
            regression=not len(self.class_counts),
            class_counts=self.class_counts,
            class_weights=self.class_weights(balanced),
        )


def _count_in_engine(
    labels: NeighbourLabels,
    weights: Floats,
    ks: Sequence[int],
    k_position: int,
    rules: Rules,
    truth: Truth | None,
    out: Answers,
) -> int:
    """Fill `out` from column `k_position` on. Return a query with an invalid weight, or -1."""
    if truth is None:
        n_queries = len(labels.distances)
        truth = Truth(classes=np.full(n_queries, -1), weights=np.empty((0, n_queries)))
    running_totals = empty_vote_totals(max(len(rules.class_counts), 1))
    k_array = np.array(ks, dtype=np.int64)
    return count_votes(labels, weights, k_array, k_position, rules, truth, running_totals, out)
