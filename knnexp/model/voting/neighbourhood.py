"""One search for a block of queries, from which any vote answers at any k."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from knnexp.engine.count_votes import Answers, NeighbourLabels, Truth
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.voting.deciding import Decider
from knnexp.model.voting.voter import Voter
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import Floats, Ints, Rows, TieRule

_CELLS = 1 << 21  # of one array that a block of queries needs


def block_size(k: int, width: int) -> int:
    """How many queries to take at once, when each needs k places and `width` other values."""
    return max(_CELLS // (k + 1 + width), 16)


def depth_for(votes: Iterable[tuple[Choice[Vote], int]], classes: int = 1) -> int:
    """The places that votes need, each at its largest k. Given `classes`, in all their searches."""
    return max(
        (k + (vote.component.most_tied or 0)) * (classes if vote.component.each_class else 1)
        for vote, k in votes
    )


class Neighbourhood:
    def __init__(
        self, searcher: Searcher, rows: Rows, depth: int, ties: TieRule, skip: Ints | None = None
    ) -> None:
        self.searcher, self._scaled = searcher, searcher.scale(rows)
        self.queries = searcher.index.prepare(self._scaled)
        # A sampler may leave fewer than k rows. All of them then vote.
        self._available = searcher.size - (skip is not None)
        places = min(depth + 1, self._available)
        self.found = searcher.search_prepared(self.queries, places, skip, voting=True)
        self.labels = NeighbourLabels.of(self.found, searcher.index.targets)
        self.voter = Voter(searcher.class_counts, searcher.dimension, ties)

    @cached_property
    def _decider(self) -> Decider:
        return Decider(self.searcher, self._scaled, self.queries, self.found, self.voter)

    def cells(self, votes: Iterable[Choice[Vote]]) -> Ints:
        """Queries × classes: those that the votes can give a share numbered from 1, others 0."""
        rules = [vote.component for vote in votes]
        if any(rule.decide and (rule.each_class or not rule.returns_weights) for rule in rules):
            shape = self.labels.tail_totals.shape
            return np.arange(1, shape[0] * shape[1] + 1).reshape(shape)
        return self.labels.cells()

    def answers(
        self,
        vote: Choice[Vote],
        ks: Sequence[int],
        truth: Truth | None = None,
        cells: Ints | None = None,
        share_errors: bool = False,
    ) -> Answers:
        """At ascending `ks`. With `cells`, the answers have shares."""
        ks = [min(k, self._available) for k in ks]
        out = self.voter.empty_answers(len(self.found.rows), len(ks), truth, cells, share_errors)
        if vote.component.weights:
            self.voter.count(self.labels, vote, ks, truth, out)
            return out
        for at, k in enumerate(ks):
            totals = self._decider.totals(vote, k)
            self.voter.count_totals(totals, self.labels, vote.balanced, at, truth, out)
        return out

    def voting_rows(self, vote: Choice[Vote], k: int) -> list[tuple[Ints, Floats, int]]:
        """For each query: the rows listed, their shares of the vote, and how many more voted."""
        k, found = min(k, self._available), self.found
        if vote.component.decide:
            return [(*voters, 0) for voters in self._decider.voting_rows(vote, k)]
        listed = []
        for query, levels in enumerate(found.distances):
            shares = self.voter.shares_by_place(self.labels, query, vote, k)
            count, unlisted = k, 0
            if self.voter.ties == "share":
                count = int(np.count_nonzero(levels <= levels[k - 1]))
                if count == len(levels):
                    unlisted = found.tail_sizes[query] - np.count_nonzero(levels == levels[-1])
            count = int(np.count_nonzero(levels[:count] < np.inf))
            listed.append((found.rows[query, :count], shares[:count], int(unlisted)))
        return listed
