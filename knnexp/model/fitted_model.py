"""A model, fitted to rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knnexp.data.table import Table
from knnexp.messages import KnnexpError, Notice
from knnexp.model.fitting.index import DenseIndex
from knnexp.model.fitting.searcher import (
    Recall,
    Searcher,
    SharedCache,
    fit_searcher,
    queries_numbered,
)
from knnexp.model.scoring.predicted import savings
from knnexp.model.setting import Model, Setting, Space, check_compatible
from knnexp.model.voting.neighbourhood import Neighbourhood, block_size, depth_for
from knnexp.utils.arrays import Array, Floats, Ints, Mask, Rows, take_rows
from knnexp.utils.blas import one_blas_thread
from knnexp.utils.threads import block_slices, map_parallel

QUERIES_FOR_A_THREAD = 500  # where votes take longer than the search


class Predictions(NamedTuple):
    """For each query."""

    value: Array  # a class number, or a regression's value
    tied: Mask
    answered: Mask  # false where it had nothing to compare
    shares: Floats  # × classes, if they were asked for
    nearest: Floats  # the distance, by the leading setting


class Voters(NamedTuple):
    """The rows behind one answer, nearest first."""

    rows: Ints  # in the table, or `MADE_UP`
    targets: Array
    distances: Floats  # by the leading setting
    shares: Floats  # of the vote; a local fit may give a row a negative one
    unlisted: int  # further rows of a large tie group

    def loudest(self, most: int) -> Ints:
        """The places of those with the most say, in their order."""
        return np.sort(np.argsort(-np.abs(self.shares).round(12), kind="stable")[:most])


@dataclass
class FittedModel:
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
        """`recall` keeps what was learnt, or knows it already."""
        size = len(table) if rows is None else len(rows)
        for setting in model.settings:
            check_compatible(table, list(setting.parts.values()))
            if not 1 <= setting.k <= size:
                raise KnnexpError(
                    f"k = {setting.k} is not possible: k runs from 1 to the {size:,} training rows."
                )
        ordered = model.by_content if by_content is None else by_content
        spaces = list(dict.fromkeys(setting.space(table) for setting in model.settings))
        recall = recall or SharedCache(2 * len(spaces)).get

        def fit(space: Space) -> Searcher:
            return fit_searcher(
                table, rows, space, model.seed, by_content=ordered, jobs=jobs, recall=recall
            )

        with one_blas_thread():
            return cls(
                table, model, dict(zip(spaces, map_parallel(fit, spaces, jobs), strict=True)), jobs
            )

    @cached_property
    def leading(self) -> Searcher:
        """That of the heaviest setting. Its distances are the ones that are shown."""
        return next(iter(self.searchers.values()))

    @property
    def notices(self) -> list[Notice]:
        return [notice for searcher in self.searchers.values() for notice in searcher.slowness()]

    def build(self) -> None:
        """Spend now what many queries will repay."""
        for searcher in self.searchers.values():
            if isinstance(searcher.index, DenseIndex):
                searcher.index.engine.build(self.jobs)

    def predict(self, rows: Rows, *, shares: bool = False) -> Predictions:
        blocks = [found for _, found in self.predict_blocks(rows, shares=shares)]
        if len(blocks) == 1:
            return blocks[0]
        return Predictions._make(map(np.concatenate, zip(*blocks, strict=True)))

    def predict_proba(self, rows: Rows) -> Floats:
        return self.predict(rows, shares=True).shares

    def predict_blocks(
        self, rows: Rows, *, shares: bool, skip: Ints | None = None
    ) -> Iterator[tuple[slice, Predictions]]:
        """A few queries at a time. `skip` has a training row to leave out for each."""
        count, classes = rows.shape[0], self.table.classes
        places = depth_for(((s.vote, s.k) for s in self.model.settings), classes or 1)
        size, jobs = block_size(places, 2 * classes), 1
        if any(setting.vote.component.decide for setting in self.model.settings):
            size, jobs = min(size, QUERIES_FOR_A_THREAD), self.jobs

        def block(span: slice) -> tuple[slice, Predictions]:
            with queries_numbered(range(count)[span]):
                near = self._neighbourhoods(rows[span], skip=None if skip is None else skip[span])
            return span, self._predict(rows[span], near, shares and classes > 0)

        blocks = block_slices(count, size)
        for some in block_slices(len(blocks), 1 if jobs == 1 else 4 * jobs):
            yield from map_parallel(block, blocks[some], jobs)

    def predict_each_k(self, rows: Rows, ks: Sequence[int]) -> tuple[Array, Mask]:
        """Queries × ascending `ks`: the leading setting's answers, and whether each is tied."""
        vote, values, tied = self.model.settings[0].vote, [], []
        depth = depth_for([(vote, ks[-1])])
        for span in block_slices(rows.shape[0], block_size(depth, self.table.classes)):
            answers = Neighbourhood(self.leading, rows[span], depth, self.model.ties).answers(
                vote, ks
            )
            values.append(answers.guess if self.table.classes else answers.value)
            tied.append(answers.tied)
        return np.concatenate(values), np.concatenate(tied)

    def kneighbors(self, rows: Rows | None, k: int) -> tuple[Floats, Ints]:
        """Distances and table rows. With no `rows`, each training row's nearest others."""
        searcher, available = self.leading, self.leading.size - (rows is None)
        if not 1 <= k <= available:
            raise KnnexpError(f"k runs from 1 to the {available:,} training rows, not {k}.")
        if rows is None:
            order = np.argsort(searcher.rows, kind="stable")
            own = take_rows(searcher.index.rows, order)
            found = searcher.search_prepared(own, k, order, voting=False)
        else:
            found = searcher.search(rows, k)
        return found.distances, searcher.rows[found.rows]

    def explain(self, rows: Rows, listed: int = 0) -> list[Voters]:
        """A tie group is cut short after k rows, or `listed` if that is more."""
        near = self._neighbourhoods(rows, listed)
        heard = [near[space].voting_rows(s.vote, s.k) for s, space in self._spaces]
        queries = next(iter(near.values())).queries
        return [
            self._voters(queries[at : at + 1], own)
            for at, own in enumerate(zip(*heard, strict=True))
        ]

    def _voters(self, query: Rows, heard: Sequence[tuple[Ints, Floats, int]]) -> Voters:
        """The settings' voters as one list, in which a row of the table stands once."""
        rows, targets, places, shares = [], [], [], []
        for (_, space), weight, (own, parts, _) in zip(
            self._spaces, self.model.weights, heard, strict=True
        ):
            searcher = self.searchers[space]
            known = searcher.index.targets
            rows.append(searcher.rows[own])
            targets.append((known.columns if searcher.classes else known.amounts)[own])
            places.append(own if searcher is self.leading else self._places[rows[-1]])
            shares.append(weight * parts)
        row, target = np.concatenate(rows), np.concatenate(targets)
        place, share = np.concatenate(places), np.concatenate(shares)
        keys = np.where(row >= 0, row, -1 - np.arange(len(row)))
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        distances = np.full(len(row), np.inf)  # of a row that the leading setting lacks
        if len(measured := first[place[first] >= 0]):
            index = self.leading.index.subset(place[measured])
            distances[measured] = index.distances(query, index.rows)[0]
        order = np.argsort(distances[first] if len(heard) > 1 else first, kind="stable")
        chosen, unlisted = first[order], max(more for _, _, more in heard)
        totals = np.asarray(np.bincount(same, share)[order], np.float64)
        return Voters(row[chosen], target[chosen], distances[chosen], totals, unlisted)

    @cached_property
    def _places(self) -> Ints:
        """For each row of the table, its place in the leading searcher, or -1, as for `MADE_UP`."""
        places, rows = np.full(len(self.table) + 1, -1), self.leading.rows
        places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        return places

    @cached_property
    def _spaces(self) -> list[tuple[Setting, Space]]:
        return [(setting, setting.space(self.table)) for setting in self.model.settings]

    @cached_property
    def _depths(self) -> dict[Space, int]:
        return {
            space: depth_for((s.vote, s.k) for s, own in self._spaces if own == space)
            for space in self.searchers
        }

    def _neighbourhoods(
        self, rows: Rows, at_least: int = 0, skip: Ints | None = None
    ) -> dict[Space, Neighbourhood]:
        return {
            space: Neighbourhood(
                self.searchers[space], rows, max(depth, at_least), self.model.ties, skip
            )
            for space, depth in self._depths.items()
        }

    def _predict(
        self, rows: Rows, near: dict[Space, Neighbourhood], wants_shares: bool
    ) -> Predictions:
        model, classes = self.model, self.table.classes
        first = next(iter(near.values()))
        mixes = len(model.settings) > 1 or model.costs is not None
        mean: Floats | float = 0.0
        total = 0.0  # summed as the shares are, so that a unanimous vote is exactly 1
        for (setting, space), weight in zip(self._spaces, model.weights, strict=True):
            shared = classes and (mixes or wants_shares)
            cells = near[space].cells([setting.vote]) if shared else None
            answers = near[space].answers(setting.vote, [setting.k], cells=cells)
            mean = mean + weight * (answers.shares[:, 0] if shared else answers.value)
            total += weight
        mean = np.asarray(mean / total)
        if mixes and classes:
            totals = mean if model.costs is None else savings(mean, model.costs)
            answers = first.voter.empty_answers(len(totals), 1)
            first.voter.count_totals(totals, first.labels, False, 0, None, answers)
        nearest = first.found.distances[:, 0].copy()
        answered = self.leading.has_a_feature(rows) & (nearest < np.inf)
        value = answers.guess[:, 0] if classes else mean[:, 0]
        return Predictions(
            value, answers.tied[:, 0], answered, mean if wants_shares else mean[:, :0], nearest
        )
