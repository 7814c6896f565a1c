"""A model that is fitted to rows of a table, and answers queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knnexp.data.folds import Fold
from knnexp.data.table import Table
from knnexp.engine.count_votes import Answers
from knnexp.messages import KnnexpError, Notice
from knnexp.model.cross_validation import Learner, Predict
from knnexp.model.fitting.index import DenseIndex
from knnexp.model.fitting.searcher import Searcher, fit_searcher, queries_numbered
from knnexp.model.predictions import Predictions
from knnexp.model.scoring.costs import expected_savings
from knnexp.model.setting import Model, Setting, Space, check_compatible
from knnexp.model.voting.deciding import Ballot
from knnexp.model.voting.neighbourhood import Neighbourhood, block_size, depth_for
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows, take_rows
from knnexp.utils.blas import one_blas_thread
from knnexp.utils.shared_cache import Recall, SharedCache
from knnexp.utils.threads import block_slices, map_parallel

QUERIES_PER_THREAD = 500  # where the votes take longer than the search
MAX_DENSE_SHARES = 1 << 22  # more are stored sparsely


class Voters(NamedTuple):
    """The training rows behind one answer, nearest first."""

    rows: Ints  # in the table, or `SYNTHETIC_ROW`
    targets: Array
    distances: Floats  # by the leading setting
    shares: Floats  # of the vote; a local fit may give a row a negative one
    unlisted: int  # further rows of a large tie group
    adjusted: Floats | None  # the values that they gave, if a vote corrects them

    def largest_shares(self, count: int) -> Ints:
        """Return the places of the voters with the most say, in their order."""
        by_say = np.argsort(-np.abs(self.shares).round(12), kind="stable")
        return np.sort(by_say[:count])


@dataclass
class FittedModel:
    """A model with a fitted searcher for each of its settings' spaces."""

    table: Table
    model: Model
    searchers: dict[Space, Searcher]
    jobs: int

    @classmethod
    def fit(
        cls,
        table: Table,
        rows: Ints | None,
        model: Model,
        jobs: int = 1,
        recall: Recall | None = None,
        by_content: bool | None = None,
    ) -> "FittedModel":
        """Fit a model to some rows of a table, or with `rows=None` to all of them.

        `recall` keeps what the scalers and metrics learn, or knows it already.
        """
        n_rows = len(table) if rows is None else len(rows)
        for setting in model.settings:
            check_compatible(table, list(setting.parts.values()))
            if not 1 <= setting.k <= n_rows:
                raise KnnexpError(
                    f"k = {setting.k} is not possible: "
                    f"k runs from 1 to the {n_rows:,} training rows."
                )
        content_order = model.by_content if by_content is None else by_content
        spaces = list(dict.fromkeys(setting.space(table) for setting in model.settings))
        recall = recall or SharedCache(3 * len(model.settings) + 1).get
        copies = SharedCache(2)

        def fit_space(space: Space) -> Searcher:
            return fit_searcher(
                table,
                rows,
                space,
                model.seed,
                by_content=content_order,
                jobs=jobs,
                recall=recall,
                copies=copies,
            )

        with one_blas_thread():
            searchers = map_parallel(fit_space, spaces, 1 if table.is_large else jobs)
        return cls(table, model, dict(zip(spaces, searchers, strict=True)), jobs)

    @cached_property
    def leading(self) -> Searcher:
        """The searcher of the heaviest setting. Its distances are the ones that are shown."""
        return next(iter(self.searchers.values()))

    @property
    def notices(self) -> list[Notice]:
        """A notice for each metric that runs as plain Python."""
        return [notice for searcher in self.searchers.values() for notice in searcher.slowness()]

    def build(self) -> None:
        """Build the search trees now, which pays off over many small queries."""
        for searcher in self.searchers.values():
            if isinstance(searcher.index, DenseIndex):
                searcher.index.engine.build(self.jobs)

    def predict(self, rows: Rows, *, shares: bool = True, skip: Ints | None = None) -> Predictions:
        """Predict some rows, a block at a time.

        `shares=False` saves the work of the class shares. `skip` has a training row to leave out
        for each query.
        """
        n_queries = rows.shape[0]
        n_classes = self.table.classes
        settings = self.model.settings
        depth = depth_for(((setting.vote, setting.k) for setting in settings), n_classes or 1)
        queries_per_block = block_size(depth, 2 * n_classes)
        jobs = 1  # the search has threads of its own
        if any(setting.vote.component.decide for setting in settings):
            queries_per_block = min(queries_per_block, QUERIES_PER_THREAD)
            jobs = self.jobs

        def predict_block(block: slice) -> Predictions:
            skipped = None if skip is None else skip[block]
            with queries_numbered(range(n_queries)[block]):
                neighbourhoods = self._neighbourhoods(rows[block], skip=skipped)
            predictions = self._vote(rows[block], neighbourhoods, shares and n_classes > 0)
            is_large = n_queries * n_classes > MAX_DENSE_SHARES
            return predictions.compacted() if is_large else predictions

        blocks = block_slices(n_queries, queries_per_block)
        return Predictions.concatenate(map_parallel(predict_block, blocks, jobs))

    def predict_proba(self, rows: Rows) -> Floats:
        """Return each class's share of the vote, as queries × classes."""
        return self.predict(rows).dense_shares()

    def predict_each_k(self, rows: Rows, ks: Sequence[int]) -> tuple[Array, Mask]:
        """Return the leading setting's answers at ascending `ks`, and whether each is tied."""
        vote = self.model.settings[0].vote
        depth = depth_for([(vote, ks[-1])])
        values = []
        tied = []
        for block in block_slices(rows.shape[0], block_size(depth, self.table.classes)):
            neighbourhood = Neighbourhood(self.leading, rows[block], depth, self.model.ties)
            counts = self._answers_at_each_k(neighbourhood, ks)
            values.append(counts.guess if self.table.classes else counts.value)
            tied.append(counts.tied)
        return np.concatenate(values), np.concatenate(tied)

    def _answers_at_each_k(self, neighbourhood: Neighbourhood, ks: Sequence[int]) -> Answers:
        vote = self.model.settings[0].vote
        if self.model.costs is None:
            return neighbourhood.answers(vote, ks)
        counts = neighbourhood.answers(vote, ks, cells=neighbourhood.cells([vote]))
        for position, shares in enumerate(counts.shares.transpose(1, 0, 2)):
            savings = expected_savings(shares, self.model.costs)
            neighbourhood.voter.count_totals(
                savings, neighbourhood.labels, False, position, None, counts
            )
        return counts

    def kneighbors(self, rows: Rows | None, k: int) -> tuple[Floats, Ints]:
        """Return the distances and table rows of each query's k nearest training rows.

        With `rows=None` the queries are the training rows, and none is its own neighbour.
        """
        searcher = self.leading
        available = searcher.size - 1 if rows is None else searcher.size
        if not 1 <= k <= available:
            raise KnnexpError(f"k runs from 1 to the {available:,} training rows, not {k}.")
        if rows is None:
            table_order = np.argsort(searcher.rows, kind="stable")
            queries = take_rows(searcher.index.rows, table_order)
            neighbours = searcher.search_prepared(queries, k, table_order, voting=False)
        else:
            neighbours = searcher.search(rows, k)
        return neighbours.distances, searcher.rows[neighbours.rows]

    def explain(self, rows: Rows, listed: int = 0) -> list[Voters]:
        """List each query's voters. A tie group is cut after k rows, or `listed` if more."""
        neighbourhoods = self._neighbourhoods(rows, listed)
        by_setting = [
            neighbourhoods[space].voting_rows(setting.vote, setting.k)
            for setting, space in self._spaces
        ]
        queries = next(iter(neighbourhoods.values())).queries
        return [
            self._merge_voters(queries[number : number + 1], voter_lists)
            for number, voter_lists in enumerate(zip(*by_setting, strict=True))
        ]

    def _merge_voters(self, query: Rows, voter_lists: Sequence[Ballot]) -> Voters:
        """Merge the settings' voters into one list, in which a row of the table stands once."""
        parts = []
        for (_, space), weight, ballot in zip(
            self._spaces, self.model.weights, voter_lists, strict=True
        ):
            places = ballot.rows
            searcher = self.searchers[space]
            targets = searcher.index.targets
            voter_targets = (targets.columns if searcher.classes else targets.amounts)[places]
            table_rows = searcher.rows[places]
            is_leading = searcher is self.leading
            leading_places = places if is_leading else self._leading_places[table_rows]
            given = voter_targets if ballot.adjusted is None else ballot.adjusted
            parts.append((table_rows, voter_targets, leading_places, weight * ballot.shares, given))
        columns = map(np.concatenate, zip(*parts, strict=True))
        rows, voter_targets, leading_places, shares, given = columns
        # Rows that a sampler made up all differ.
        row_keys = np.where(rows >= 0, rows, -1 - np.arange(len(rows)))
        _, firsts, voter_numbers = np.unique(row_keys, return_index=True, return_inverse=True)
        distances = np.full(len(rows), np.inf)  # stays so for a row that the leading setting lacks
        measurable = firsts[leading_places[firsts] >= 0]
        if len(measurable):
            index = self.leading.index.subset(leading_places[measurable])
            distances[measurable] = index.distances(query, index.rows)[0]
        order = np.argsort(distances[firsts] if len(voter_lists) > 1 else firsts, kind="stable")
        listed = firsts[order]
        total_shares = np.asarray(np.bincount(voter_numbers, shares)[order], np.float64)
        unlisted = max(ballot.unlisted for ballot in voter_lists)
        adjusted = None
        if any(ballot.adjusted is not None for ballot in voter_lists):
            totals = np.bincount(voter_numbers, shares * given)[order]
            adjusted = np.divide(totals, total_shares, out=given[listed], where=total_shares != 0)
        return Voters(
            rows[listed], voter_targets[listed], distances[listed], total_shares, unlisted, adjusted
        )

    @cached_property
    def _leading_places(self) -> Ints:
        """Each table row's place in the leading searcher, or -1. A synthetic row gets the last."""
        places = np.full(len(self.table) + 1, -1)
        is_real = self.leading.rows >= 0
        places[self.leading.rows[is_real]] = np.flatnonzero(is_real)
        return places

    @cached_property
    def _spaces(self) -> list[tuple[Setting, Space]]:
        return [(setting, setting.space(self.table)) for setting in self.model.settings]

    @cached_property
    def _depths(self) -> dict[Space, int]:
        """How many neighbours each space must list to serve all of its settings."""
        depths = dict.fromkeys(self.searchers, 0)
        for setting, space in self._spaces:
            depths[space] = max(depths[space], depth_for([(setting.vote, setting.k)]))
        return depths

    def _neighbourhoods(
        self, rows: Rows, min_depth: int = 0, skip: Ints | None = None
    ) -> dict[Space, Neighbourhood]:
        """Search once in each space."""
        return {
            space: Neighbourhood(
                self.searchers[space], rows, max(depth, min_depth), self.model.ties, skip
            )
            for space, depth in self._depths.items()
        }

    def _vote(
        self, rows: Rows, neighbourhoods: dict[Space, Neighbourhood], wants_shares: bool
    ) -> Predictions:
        """Take the weighted mean of the settings' votes, and name each row's winner."""
        model = self.model
        is_classifier = self.table.classes > 0
        leading = next(iter(neighbourhoods.values()))
        recounts = is_classifier and (len(model.settings) > 1 or model.costs is not None)
        weighted_sum: Floats | float = 0.0
        total_weight = 0.0  # summed as the shares are, so that a unanimous vote is exactly 1
        for (setting, space), weight in zip(self._spaces, model.weights, strict=True):
            neighbourhood = neighbourhoods[space]
            cells = neighbourhood.cells([setting.vote]) if recounts or wants_shares else None
            counts = neighbourhood.answers(setting.vote, [setting.k], cells=cells)
            outputs = counts.value if cells is None else counts.shares[:, 0]
            weighted_sum = weighted_sum + weight * outputs
            total_weight += weight
        mean = np.asarray(weighted_sum / total_weight)
        if recounts:
            class_totals = mean if model.costs is None else expected_savings(mean, model.costs)
            counts = leading.voter.empty_answers(len(class_totals), 1)
            leading.voter.count_totals(class_totals, leading.labels, False, 0, None, counts)
        has_a_feature = self.leading.has_a_feature(rows)
        return Predictions(
            values=counts.guess[:, 0] if is_classifier else mean[:, 0],
            shares=mean if wants_shares else None,
            tied=counts.tied[:, 0],
            nearest_distance=np.where(has_a_feature, leading.found.distances[:, 0], np.inf),
            ties=model.ties,
            costs=model.costs,
        )


def knn_learner(model: Model, table: Table, jobs: int = 1) -> Learner:
    """Make a model into what `cross_validate` takes."""

    def fit(fold: Fold) -> Predict:
        return FittedModel.fit(table, fold.train, model.within(len(fold.train)), jobs).predict

    return fit
