"""A vote rule's weights, handed to the engine's count."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from knnexp.engine.arrays import Floats, TieRule, read_only
from knnexp.engine.count_votes import (
    Answers,
    NeighbourLabels,
    Rules,
    Truth,
    count_votes,
    empty_count,
)
from knnexp.engine.threads import check_stop
from knnexp.messages import KnnexpError
from knnexp.model.preprocess import shown
from knnexp.plugin.choice import Choice, asks
from knnexp.plugin.components import Vote


def uses_class_counts(vote: Choice[Vote]) -> bool:
    return vote.balanced or asks(vote.component.weights, "class_counts")


@dataclass(frozen=True)
class Voter:
    """What a vote may know of the training rows."""

    class_counts: Floats  # empty for regression
    dimension: int
    ties: TieRule

    def weights(self, vote: Choice[Vote], distances: Floats, k: int) -> Floats:
        """Queries × k, or one row for all."""
        if np.isinf(distances[:, -1]).any():  # such places do not vote, but must not upset the rule
            finite = np.isfinite(distances)
            last = distances.max(axis=1, keepdims=True, initial=0.0, where=finite)
            distances = np.where(finite, distances, last)
        distances = read_only(distances)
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

    def poll(
        self,
        ballots: NeighbourLabels,
        vote: Choice[Vote],
        ks: Sequence[int],
        truth: Truth | None = None,
        wanted: Collection[str] = (),
    ) -> Answers:
        """The answers at ascending `ks`. `wanted` may hold "shares" and "brier"."""
        return self._count(ballots, vote, ks, self._rules(vote), truth, wanted)

    def shares_by_place(self, ballots: NeighbourLabels, vote: Choice[Vote], k: int) -> Floats:
        """One query's vote, counted with each listed row as a class of its own."""
        rules, places = self._rules(vote), ballots.columns.shape[1]
        ones = np.ones(places)
        class_weights = ones if rules.regression else rules.class_weights[ballots.columns[0]]
        apart = NeighbourLabels(
            ballots.distances,
            np.arange(places)[None],
            ones[None],
            np.zeros(1, np.int64),
            ones[None],
        )
        rules = Rules(rules.share, False, ones, class_weights)
        return np.asarray(self._count(apart, vote, [k], rules, None, ["shares"]).shares[0, 0])

    def _rules(self, vote: Choice[Vote]) -> Rules:
        counts = self.class_counts
        class_weights = 1 / counts.clip(min=1) if vote.balanced else np.ones(len(counts))
        return Rules(self.ties == "share", not len(counts), counts, class_weights)

    def _count(
        self,
        ballots: NeighbourLabels,
        vote: Choice[Vote],
        ks: Sequence[int],
        rules: Rules,
        truth: Truth | None,
        wanted: Collection[str],
    ) -> Answers:
        queries, classes = len(ballots.distances), len(rules.class_counts)
        truth = truth or Truth(np.full(queries, -1), np.empty((0, queries)))
        cells = ballots.cells() if "shares" in wanted else np.empty((0, 0), np.int64)
        out = Answers(
            np.empty((queries, len(ks))),
            np.zeros((queries, len(ks)), np.int32),
            np.zeros((queries, len(ks)), np.bool_),
            np.empty((queries * ("brier" in wanted), len(ks))),
            cells,
            np.zeros((cells.max(initial=0) + 1, len(ks))),
            *np.zeros((2, len(truth.weights), len(ks), classes)),
        )
        count, steps = empty_count(max(classes, 1)), np.array(ks, dtype=np.int64)
        together = len(ks) if vote.component.same_for_every_k else 1
        for at in range(0, len(ks), together):
            check_stop()
            own = steps[at : at + together]
            weights = self.weights(vote, ballots.distances, int(own[-1]))
            if (bad := count_votes(ballots, weights, own, at, rules, truth, count, out)) >= 0:
                raise KnnexpError(
                    f"The {vote.title} gave the weights {shown(weights[bad % len(weights)])} "
                    f"for the distances {shown(ballots.distances[bad, : own[-1]])}. A weight "
                    "must be finite and not negative, at distance 0 too."
                )
        return out
