"""Counting votes: every k is read off one list of neighbours, with ties shared fairly."""

from typing import NamedTuple

import numpy as np

from knnexp.engine.jit.decorators import kernel, step
from knnexp.engine.jit.intrinsics import signed, unsigned
from knnexp.engine.search.duplicates import Targets
from knnexp.engine.search.selection import Neighbours
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask

_LARGEST = float(np.finfo(np.float64).max)


class NeighbourLabels(NamedTuple):
    """A block of queries with their neighbours' targets. A tie group has one distance."""

    distances: Floats
    columns: Ints  # queries × places: the class, or 0 in regression
    amounts: Floats  # 1, or the target's value
    tail_sizes: Ints
    tail_totals: Floats

    @classmethod
    def of(cls, found: Neighbours, targets: Targets) -> "NeighbourLabels":
        columns, amounts = targets.columns.take(found.rows), targets.amounts.take(found.rows)
        return cls(found.distances, columns, amounts, found.tail_sizes, found.tail_totals)

    def cells(self) -> Ints:
        """Queries × classes: those among the neighbours numbered from 1, and the others 0."""
        present = self.tail_totals > 0
        present[np.arange(len(present))[:, None], self.columns] = True
        return np.asarray(present.cumsum().reshape(present.shape) * present)


class Rules(NamedTuple):
    share: bool  # `ties: share`, or else `ties: first`
    regression: bool
    class_counts: Floats  # in the training rows
    class_weights: Floats


class Truth(NamedTuple):
    """What the answers are scored against. Predictions have the class -1, and no weightings."""

    classes: Ints
    weights: Floats  # weightings × queries


class Answers(NamedTuple):
    """Queries × k. An array with no rows is not wanted."""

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
        """Queries × k × classes."""
        return self.cell_shares[self.cells].transpose(0, 2, 1)


class Count(NamedTuple):
    """One query's running totals. Only the classes in `seen` are looked at."""

    totals: Floats
    first_place: Ints  # where the tie group of the class's nearest row starts, or -1
    seen: Ints


def empty_count(columns: int) -> Count:
    return Count(np.zeros(columns), np.full(columns, -1), np.empty(columns + 1, np.int64))


@step
def _credit(count: Count, seen: int, column: int, amount: float, place: int) -> int:
    new = count.first_place[column] < 0
    count.seen[seen] = column
    count.first_place[column] = place if new else count.first_place[column]
    count.totals[column] += amount
    return seen + int(new)


@step
def _spread(
    labels: NeighbourLabels,
    query: int,
    start: int,
    stop: int,
    weight: float,
    count: Count,
    seen: int,
) -> int:
    """Share a weight among a tie group's rows. `stop` is -1 for a last group not wholly listed."""
    if stop < 0:
        each, totals = weight / labels.tail_sizes[query], labels.tail_totals[query]
        for column in range(len(totals)):
            if totals[column] != 0:
                seen = _credit(count, seen, column, each * totals[column], start)
        return seen
    each = weight / (stop - start) if stop > start + 1 else weight
    columns, amounts = labels.columns[query, start:stop], labels.amounts[query, start:stop]
    for i in range(len(columns)):
        seen = _credit(count, seen, columns[i], each * amounts[i], start)
    return seen


@step
def _before(column: int, other: int, rules: Rules, count: Count) -> bool:
    """Which of two tied classes to name: the nearer, then the larger, then the lowest label."""
    if rules.share and count.first_place[column] != count.first_place[other]:
        return bool(count.first_place[column] < count.first_place[other])
    if rules.share and rules.class_counts[column] != rules.class_counts[other]:
        return bool(rules.class_counts[column] > rules.class_counts[other])
    return column < other


@step
def _decide(
    query: int, at: int, rules: Rules, truth: Truth, count: Count, seen: int, out: Answers
) -> None:
    classes, totals, true = count.seen[:seen].view(np.uint64), count.totals, truth.classes[query]
    top = second = 0.0
    guess = signed(0)
    for column in classes:
        total = totals[column] * rules.class_weights[column]
        guess = signed(column) if total > top else guess
        second, top = max(second, min(top, total)), max(top, total)
    floor = top * (1 - TIE_TOLERANCE)
    tied, winners, right = second >= floor, 1, guess == true
    if tied:
        guess, winners, right = signed(-1), 0, False
        for column in count.seen[:seen]:
            if totals[column] * rules.class_weights[column] >= floor:
                winners += 1
                if rules.share and column == true:
                    right = True
                elif guess < 0 or _before(column, guess, rules, count):
                    guess = column
        if not rules.share:
            winners, right = 1, guess == true
    credit = right / winners if tied else 1.0 * right
    out.value[query, at], out.guess[query, at], out.tied[query, at] = credit, guess, tied

    for side in range(len(truth.weights)):
        weight = truth.weights[side, query]
        if weight == 0:
            continue
        out.correct[side, at, true] += weight * credit
        if winners == 1:
            out.predicted[side, at, guess] += weight
            continue
        for column in classes:
            if totals[column] * rules.class_weights[column] >= floor:
                out.predicted[side, at, column] += weight / winners

    if len(out.share_errors) or len(out.cells):
        whole = squares = 0.0
        for column in classes:
            whole += totals[column] * rules.class_weights[column]
        for column in classes:
            share = totals[column] * rules.class_weights[column] / whole
            squares += share * share
            if len(out.cells):
                out.cell_shares[out.cells[query, column], at] = share
        if len(out.share_errors):
            miss = squares + 1 - 2 * totals[true] * rules.class_weights[true] / whole
            out.share_errors[query, at] = max(miss, 0.0) * (0.5 if len(totals) == 2 else 1.0)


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
    """Answer at each of the ascending `ks`. Returns a query whose weights are not valid, or -1.

    `weights` has a row for each query, or one for all.
    """
    places = labels.distances.shape[1]
    for query in range(len(labels.distances)):
        distances, own = labels.distances[query], weights[query if len(weights) > 1 else 0]
        place = start = stop = seen = signed(0)
        cast, equal = 0.0, True  # until some place has a weight, all count the same
        # Rows at no finite distance do not vote, unless there are no others.
        farthest = _LARGEST if distances[0] < np.inf else np.inf
        for at, k in enumerate(ks, first_column):
            while place < k and distances[place] <= farthest:
                if place == stop:
                    start, stop = place, place + 1
                    while rules.share and stop < places and distances[stop] == distances[start]:
                        stop += 1
                upto, weight = min(stop, k), 0.0
                for i in range(place, upto):
                    weight += own[unsigned(i)] if own[unsigned(i)] >= 0 else np.nan
                if not cast + weight < np.inf:
                    return query
                if equal and weight > 0:
                    for column in count.seen[:seen]:
                        count.totals[column] = 0.0
                    cast, equal = 0.0, False
                weight = upto - place if equal else weight
                unlisted = (
                    rules.share and stop == places and labels.tail_sizes[query] > stop - start
                )
                seen = _spread(labels, query, start, -1 if unlisted else stop, weight, count, seen)
                cast, place = cast + weight, upto
            if rules.regression:
                out.value[query, at] = count.totals[0] / cast
            else:
                _decide(query, at, rules, truth, count, seen, out)
        for column in count.seen[:seen]:
            count.totals[column], count.first_place[column] = 0.0, -1
    return -1
