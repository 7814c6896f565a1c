"""A vote rule's weights, handed to the engine's count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.engine.count_votes import (
    Answers,
    NeighbourLabels,
    Rules,
    Truth,
    count_votes,
    empty_count,
)
from knnexp.messages import KnnexpError
from knnexp.plugins.choice import Choice, asks
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import TIE_TOLERANCE, Floats, Ints, TieRule, read_only
from knnexp.utils.row_text import row_text
from knnexp.utils.threads import check_stop

_NO_CELLS = np.empty((0, 0), np.int64)


def uses_class_counts(vote: Choice[Vote]) -> bool:
    return vote.balanced or asks(vote.component.weights, "class_counts")


def finite_distances(distances: Floats) -> Floats:
    """Places at no finite distance do not vote, but must not upset a rule."""
    if not np.isinf(distances[:, -1]).any():
        return distances
    finite = np.isfinite(distances)
    return np.where(finite, distances, distances.max(1, keepdims=True, initial=0.0, where=finite))


@dataclass(frozen=True)
class Voter:
    """What a vote may know of the training rows."""

    class_counts: Floats  # empty for regression
    dimension: int
    ties: TieRule

    def weights(self, vote: Choice[Vote], distances: Floats, k: int) -> Floats:
        """Queries × k, or one row for all."""
        assert vote.component.weights
        distances = read_only(finite_distances(distances))
        with np.errstate(all="ignore"):
            given = vote.call(
                vote.component.weights,
                distances[:, :k],
                k=k,
                beyond=distances[:, min(k, distances.shape[1] - 1), None],
                dimension=self.dimension,
                class_counts=read_only(self.class_counts),
            )
        try:
            weights = np.asarray(given, dtype=np.float64)
            shared = weights.ndim < 2 or len(weights) == 1
            full = np.empty((1 if shared else len(distances), k))
            full[:] = weights
            return full
        except (TypeError, ValueError):
            raise KnnexpError(
                f"The {vote.title} must return a weight for each of {len(distances):,} × {k} "
                f"distances, not {type(given).__name__} of shape {getattr(given, 'shape', '()')}."
            ) from None

    def class_weights(self, balanced: bool) -> Floats:
        return 1 / self.class_counts.clip(min=1) if balanced else np.ones(len(self.class_counts))

    def empty_answers(
        self,
        queries: int,
        ks: int,
        truth: Truth | None = None,
        cells: Ints | None = None,
        share_errors: bool = False,
    ) -> Answers:
        cells = _NO_CELLS if cells is None else cells
        return Answers(
            np.empty((queries, ks)),
            np.zeros((queries, ks), np.int32),
            np.zeros((queries, ks), np.bool_),
            np.empty((queries * share_errors, ks)),
            cells,
            np.zeros((cells.max(initial=0) + 1, ks)),
            *np.zeros((2, len(truth.weights) if truth else 0, ks, len(self.class_counts))),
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
        """A vote by weights, at ascending `ks`."""
        rules = rules or self._rules(vote.balanced)
        together = len(ks) if vote.component.same_for_every_k else 1
        for at in range(0, len(ks), together):
            check_stop()
            own = ks[at : at + together]
            weights = self.weights(vote, labels.distances, own[-1])
            if (bad := _count(labels, weights, own, at, rules, truth, out)) >= 0:
                raise KnnexpError(
                    f"The {vote.title} gave the weights {row_text(weights[bad % len(weights)])} "
                    f"for the distances {row_text(labels.distances[bad, : own[-1]])}. A weight "
                    "must be finite and not negative, at distance 0 too."
                )

    def count_totals(
        self,
        totals: Floats,
        near: NeighbourLabels,
        balanced: bool,
        at: int,
        truth: Truth | None,
        out: Answers,
    ) -> None:
        """Each class's total as one place, ranked by its `near`est row where the vote is tied."""
        if not len(self.class_counts):
            out.value[:, at] = totals[:, 0]
            return
        weighed = totals * self.class_weights(balanced)
        floor = weighed.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        tied = np.flatnonzero((weighed >= floor).sum(axis=1) > 1)
        nearest, columns = np.zeros(totals.shape), np.indices(totals.shape)[1]
        nearest[tied] = np.finfo(np.float64).max
        np.minimum.at(nearest, (tied[:, None], near.columns[tied]), near.distances[tied])
        columns[tied] = np.argsort(nearest[tied], axis=1)
        nearest[tied] = np.sort(nearest[tied], axis=1)
        amounts, none = np.take_along_axis(totals, columns, 1), np.zeros(len(totals), np.int64)
        labels = NeighbourLabels(nearest, columns, amounts, none, near.tail_totals)
        width = totals.shape[1]
        _count(labels, np.ones((1, width)), [width], at, self._rules(balanced), truth, out)

    def shares_by_place(
        self, labels: NeighbourLabels, query: int, vote: Choice[Vote], k: int
    ) -> Floats:
        """One query's vote, with each listed row a class of its own, and then the unlisted."""
        levels, size = labels.distances[query], labels.tail_sizes[query]
        places, weights = len(levels), self.class_weights(vote.balanced)
        last, ones = 1.0 * (levels == levels[-1]), np.ones(places + 1)
        tail = np.append(last, size - last.sum())
        if len(weights):
            own = weights[labels.columns[query]]
            weights = np.append(
                own, (labels.tail_totals[query] @ weights - last @ own) / max(tail[-1], 1)
            )
        apart = NeighbourLabels(
            levels[None],
            np.arange(places)[None],
            np.ones((1, places)),
            np.array([size]),
            tail[None],
        )
        rules = Rules(self.ties == "share", False, ones, weights if len(weights) else ones)
        out = self.empty_answers(1, 1, cells=np.arange(1, places + 2)[None])
        self.count(apart, vote, [k], None, out, rules)
        return np.asarray(out.shares[0, 0])

    def _rules(self, balanced: bool) -> Rules:
        counts = self.class_counts
        return Rules(self.ties == "share", not len(counts), counts, self.class_weights(balanced))


def _count(
    labels: NeighbourLabels,
    weights: Floats,
    ks: Sequence[int],
    at: int,
    rules: Rules,
    truth: Truth | None,
    out: Answers,
) -> int:
    queries = len(labels.distances)
    truth = truth or Truth(np.full(queries, -1), np.empty((0, queries)))
    running, steps = empty_count(max(len(rules.class_counts), 1)), np.array(ks, dtype=np.int64)
    return count_votes(labels, weights, steps, at, rules, truth, running, out)
