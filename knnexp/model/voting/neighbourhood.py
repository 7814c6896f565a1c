"""One search for a block of queries, from which any vote answers at any k."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from knnexp.engine.count_votes import Answers, NeighbourLabels, Truth
from knnexp.model.fitting.searcher import Searcher
from knnexp.model.voting.deciding import Ballot, Decider
from knnexp.model.voting.voter import Voter
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Vote
from knnexp.utils.arrays import Ints, Rows, TieRule

_MAX_VALUES_PER_BLOCK = 1 << 21  # in any one array
_MIN_QUERIES_PER_BLOCK = 16


def block_size(k: int, width: int) -> int:
    """Say how many queries to take at once, if each needs k neighbours and `width` other values."""
    return max(_MAX_VALUES_PER_BLOCK // (k + 1 + width), _MIN_QUERIES_PER_BLOCK)


def depth_for(votes: Iterable[tuple[Choice[Vote], int]], classes: int = 1) -> int:
    """Count the neighbours that a query needs for the votes, each given with its largest k.

    Given `classes`, a vote that searches each class apart counts the neighbours of all of them.
    """
    depths = []
    for vote, k in votes:
        depth = k + (vote.component.most_tied or 0)
        if vote.component.each_class:
            depth *= classes
        depths.append(depth)
    return max(depths)


class Neighbourhood:
    """Finds the neighbours of a block of queries once, and answers from them for any vote and k.

    `depth` comes from `depth_for`. `skip` holds, for each query, a training row to leave out.
    """

    def __init__(
        self, searcher: Searcher, rows: Rows, depth: int, ties: TieRule, skip: Ints | None = None
    ) -> None:
        self.searcher = searcher
        self._scaled_queries = searcher.scale(rows)
        self.queries = searcher.index.prepare(self._scaled_queries)
        # A sampler may leave fewer than k rows. All of them then vote.
        self._max_k = searcher.size if skip is None else searcher.size - 1
        # One more than the depth, since a vote may ask for the distance just beyond k.
        n_neighbours = min(depth + 1, self._max_k)
        self.found = searcher.search_prepared(self.queries, n_neighbours, skip, voting=True)
        self.labels = NeighbourLabels.of(self.found, searcher.index.targets)
        self.voter = Voter(searcher.class_counts, searcher.dimension, ties)

    @cached_property
    def _decider(self) -> Decider:
        return Decider(self.searcher, self._scaled_queries, self.queries, self.found, self.voter)

    def cells(self, votes: Iterable[Choice[Vote]]) -> Ints:
        """Number, from 1, the pairs of a query and a class that the votes may give a share.

        The result is queries × classes, with 0 for every other pair.
        """
        if any(_may_name_any_class(vote.component) for vote in votes):
            n_queries, n_classes = self.labels.tail_totals.shape
            return np.arange(1, n_queries * n_classes + 1).reshape(n_queries, n_classes)
        return self.labels.cells()

    def answers(
        self,
        vote: Choice[Vote],
        ks: Sequence[int],
        truth: Truth | None = None,
        cells: Ints | None = None,
        share_errors: bool = False,
    ) -> Answers:
        """Answer every query at each of the ascending `ks`. With `cells`, keep the class shares."""
        ks = [min(k, self._max_k) for k in ks]
        n_queries = len(self.found.rows)
        answers = self.voter.empty_answers(n_queries, len(ks), truth, cells, share_errors)
        if vote.component.weights:
            self.voter.count(self.labels, vote, ks, truth, answers)
            return answers
        for k_position, k in enumerate(ks):
            totals = self._decider.totals(vote, k)
            self.voter.count_totals(totals, self.labels, vote.balanced, k_position, truth, answers)
        return answers

    def voting_rows(self, vote: Choice[Vote], k: int) -> list[Ballot]:
        """List, for each query, rows that voted, their shares, and how many more tied rows did."""
        k = min(k, self._max_k)
        if vote.component.decide:
            return self._decider.voting_rows(vote, k)
        return [self._weighted_voters(query, vote, k) for query in range(len(self.found.rows))]

    def _weighted_voters(self, query: int, vote: Choice[Vote], k: int) -> Ballot:
        """Make one query's entry of `voting_rows`, for a vote by weights."""
        distances = self.found.distances[query]
        shares = self.voter.shares_by_place(self.labels, query, vote, k)
        n_listed = k
        n_unlisted = 0
        if self.voter.ties == "share":
            n_listed = int(np.count_nonzero(distances <= distances[k - 1]))
            if n_listed == len(distances):
                n_tied_and_listed = np.count_nonzero(distances == distances[-1])
                n_unlisted = int(self.found.tail_sizes[query] - n_tied_and_listed)
        n_listed = int(np.count_nonzero(distances[:n_listed] < np.inf))
        return Ballot(self.found.rows[query, :n_listed], shares[:n_listed], n_unlisted)


def _may_name_any_class(vote: Vote) -> bool:
    """Say whether a vote can support a class that none of the nearest rows has."""
    return bool(vote.decide) and (vote.each_class or bool(vote.adjust) or not vote.returns_weights)
