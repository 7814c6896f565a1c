"""Counting votes: every k is read off one list of neighbours, with ties shared fairly."""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.engine.jit.intrinsics import signed, unsigned
from knnexp.engine.search.duplicates import Targets
from knnexp.engine.search.selection import Neighbours
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask

_MAX_FLOAT = float(np.finfo(np.float64).max)


class NeighbourLabels(NamedTuple):
    """A block of queries with their neighbours' targets. A tie group has one distance."""

    distances: Floats
    columns: Ints  # queries × places: the class, or 0 in regression
    amounts: Floats  # 1, or the target's value
    tail_sizes: Ints
    tail_totals: Floats

    @classmethod
    def of(cls, neighbours: Neighbours, targets: Targets) -> "NeighbourLabels":
        """Look up the targets of the neighbours."""
        return cls(
            distances=neighbours.distances,
            columns=targets.columns.take(neighbours.rows),
            amounts=targets.amounts.take(neighbours.rows),
            tail_sizes=neighbours.tail_sizes,
            tail_totals=neighbours.tail_totals,
        )

    def cells(self) -> Ints:
        """Number, from 1, each pair of a query and a class among its neighbours.

        The array is queries × classes, and has 0 for a class that no neighbour has.
        """
        present = self.tail_totals > 0
        queries = np.arange(len(present))[:, None]
        present[queries, self.columns] = True
        numbers = present.cumsum().reshape(present.shape)
        return np.asarray(numbers * present)


class Rules(NamedTuple):
    """How votes are counted and ties are broken."""

    share: bool  # `ties: share`, or else `ties: first`
    regression: bool
    class_counts: Floats  # in the training rows
    class_weights: Floats


class Truth(NamedTuple):
    """What the answers are scored against. Predictions have the class -1, and no weightings."""

    classes: Ints
    weights: Floats  # weightings × queries


class Answers(NamedTuple):
    """The outcome of the votes, as queries × k. An array with no rows is not filled in."""

    value: Floats  # the true class's part of a fair draw among the winners, or the weighted mean
    guess: Array  # the winner to name; under scoring, a wrong one if any won
    tied: Mask
    share_errors: Floats
    cells: Ints  # queries × classes: a row of `cell_shares`
    cell_shares: Floats
    correct: Floats  # weightings × k × classes
    predicted: Floats

    @property
    def shares(self) -> Floats:
        """Give each class's share of the vote, as queries × k × classes."""
        return self.cell_shares[self.cells].transpose(0, 2, 1)


class Count(NamedTuple):
    """One query's running totals. Only the classes listed in `seen` are looked at."""

    totals: Floats
    first_place: Ints  # where the tie group of the class's nearest row starts, or -1
    seen: Ints


def empty_vote_totals(columns: int) -> Count:
    """Make running totals of zero for that many classes."""
    return Count(np.zeros(columns), np.full(columns, -1), np.empty(columns + 1, np.int64))


@step
def _add_vote(count: Count, n_seen: int, column: int, amount: float, place: int) -> int:
    """Add to a class's total, and return how many classes have now been seen."""
    is_new = count.first_place[column] < 0
    count.seen[n_seen] = column
    count.first_place[column] = place if is_new else count.first_place[column]
    count.totals[column] += amount
    return n_seen + int(is_new)


@step
def _share_weight(
    labels: NeighbourLabels,
    query: int,
    start: int,
    stop: int,
    weight: float,
    count: Count,
    n_seen: int,
) -> int:
    """Share a weight among a tie group's rows, and return how many classes have now been seen.

    `stop` is -1 for a last group that is not wholly listed.
    """
    if stop < 0:
        row_weight = weight / labels.tail_sizes[query]
        totals = labels.tail_totals[query]
        for column in range(len(totals)):
            if totals[column] != 0:
                n_seen = _add_vote(count, n_seen, column, row_weight * totals[column], start)
        return n_seen
    row_weight = weight / (stop - start) if stop > start + 1 else weight
    columns = labels.columns[query, start:stop]
    amounts = labels.amounts[query, start:stop]
    for i in range(len(columns)):
        n_seen = _add_vote(count, n_seen, columns[i], row_weight * amounts[i], start)
    return n_seen


@step
def _wins_tie(column: int, other: int, rules: Rules, count: Count) -> bool:
    """Tell whether to name this tied class: the nearer wins, then the larger, then the lowest."""
    if rules.share and count.first_place[column] != count.first_place[other]:
        return bool(count.first_place[column] < count.first_place[other])
    if rules.share and rules.class_counts[column] != rules.class_counts[other]:
        return bool(rules.class_counts[column] > rules.class_counts[other])
    return column < other


@step
def _decide(
    query: int, k_index: int, rules: Rules, truth: Truth, count: Count, n_seen: int, out: Answers
) -> None:
    """Name the winning class of one query at one k, and score it against the truth."""
    classes = count.seen[:n_seen].view(np.uint64)
    totals = count.totals
    true_class = truth.classes[query]
    top = runner_up = 0.0
    guess = signed(0)
    for column in classes:
        total = totals[column] * rules.class_weights[column]
        guess = signed(column) if total > top else guess
        runner_up = max(runner_up, min(top, total))
        top = max(top, total)

    winning_total = top * (1 - TIE_TOLERANCE)
    tied = runner_up >= winning_total
    n_winners = 1
    is_right = guess == true_class
    if tied:
        guess = signed(-1)
        n_winners = 0
        is_right = False
        for column in count.seen[:n_seen]:
            if totals[column] * rules.class_weights[column] >= winning_total:
                n_winners += 1
                if rules.share and column == true_class:
                    is_right = True
                elif guess < 0 or _wins_tie(column, guess, rules, count):
                    guess = column
        if not rules.share:
            n_winners = 1
            is_right = guess == true_class
    credit = is_right / n_winners if tied else 1.0 * is_right
    out.value[query, k_index] = credit
    out.guess[query, k_index] = guess
    out.tied[query, k_index] = tied

    for weighting in range(len(truth.weights)):
        weight = truth.weights[weighting, query]
        if weight == 0:
            continue
        out.correct[weighting, k_index, true_class] += weight * credit
        if n_winners == 1:
            out.predicted[weighting, k_index, guess] += weight
            continue
        for column in classes:
            if totals[column] * rules.class_weights[column] >= winning_total:
                out.predicted[weighting, k_index, column] += weight / n_winners

    if len(out.share_errors) or len(out.cells):
        _write_shares(query, k_index, rules, true_class, classes, totals, out)


@step
def _write_shares(
    query: int,
    k_index: int,
    rules: Rules,
    true_class: int,
    classes: Array,
    totals: Floats,
    out: Answers,
) -> None:
    """Write each class's share of the vote, and the shares' Brier score, where they are wanted."""
    all_votes = squares = 0.0
    for column in classes:
        all_votes += totals[column] * rules.class_weights[column]
    for column in classes:
        share = totals[column] * rules.class_weights[column] / all_votes
        squares += share * share
        if len(out.cells):
            out.cell_shares[out.cells[query, column], k_index] = share
    if len(out.share_errors):
        error = squares + 1 - 2 * totals[true_class] * rules.class_weights[true_class] / all_votes
        scale = 0.5 if len(totals) == 2 else 1.0
        out.share_errors[query, k_index] = max(error, 0.0) * scale


@kernel
def count_votes(
    labels: NeighbourLabels,
    weights: Floats,
    ks: Ints,
    first_column: int,
    rules: Rules,
    truth: Truth,
    count: Count,
    out: Answers,
) -> int:
    """Answer at each of the ascending `ks`. Return a query whose weights are not valid, or -1.

    `weights` has a row for each query, or one for all.
    """
    places = labels.distances.shape[1]
    for query in range(len(labels.distances)):
        distances = labels.distances[query]
        place_weights = weights[query if len(weights) > 1 else 0]
        place = start = stop = n_seen = signed(0)  # `start` and `stop` enclose a tie group
        total_weight = 0.0
        unweighted = True  # until some place has a weight, all count the same
        # Rows at no finite distance do not vote, unless there are no others.
        farthest = _MAX_FLOAT if distances[0] < np.inf else np.inf
        for k_index, k in enumerate(ks, first_column):
            while place < k and distances[place] <= farthest:
                if place == stop:
                    start = place
                    stop = place + 1
                    while rules.share and stop < places and distances[stop] == distances[start]:
                        stop += 1
                next_place = min(stop, k)
                weight = 0.0
                for i in range(place, next_place):
                    place_weight = place_weights[unsigned(i)]
                    weight += place_weight if place_weight >= 0 else np.nan
                if not total_weight + weight < np.inf:
                    return query
                if unweighted and weight > 0:
                    for column in count.seen[:n_seen]:
                        count.totals[column] = 0.0
                    total_weight = 0.0
                    unweighted = False
                weight = next_place - place if unweighted else weight
                has_unlisted_rows = (
                    rules.share and stop == places and labels.tail_sizes[query] > stop - start
                )
                listed_stop = -1 if has_unlisted_rows else stop
                n_seen = _share_weight(labels, query, start, listed_stop, weight, count, n_seen)
                total_weight += weight
                place = next_place
            if rules.regression:
                out.value[query, k_index] = count.totals[0] / total_weight
            else:
                _decide(query, k_index, rules, truth, count, n_seen, out)
        for column in count.seen[:n_seen]:
            count.totals[column] = 0.0
            count.first_place[column] = -1
    return -1
