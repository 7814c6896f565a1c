"""Tries a metric on real rows: its compiled code against Python, and its promise of `monotone`."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from knnexp.engine.compiler.formula import NOISE, Formula
from knnexp.engine.compiler.interpreter import PairFunction
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Ints, Mask, read_only
from knnexp.utils.row_text import row_text

_MAX_SAMPLE_ROWS = 32
_MAX_COLUMNS = 16  # whose smallest and largest values are tried
_MAX_CHECKED_QUERIES = 500
_CHECKED_PLACES = 3
_MAX_QUANTILES = 16  # of each column, at which `monotone` is tried
_MIN_PAIRS = 6  # that are tried, however slow the metric is
# Sums are taken in another order, and a root or an arc cosine near 0 halves the digits that agree.
_RELATIVE_TOLERANCE = 1e-7


class Outcome(NamedTuple):
    """Holds the distance of one pair of rows, measured both ways."""

    compiled: float
    python: float


def sample_of(rows: Array, with_extremes: bool = True) -> Floats:
    """Take a few evenly spaced rows to try a metric on, after the table's most unusual ones."""
    step = max(math.ceil(len(rows) / _MAX_SAMPLE_ROWS), 1)
    numbers = list(range(0, len(rows), step))
    if with_extremes and len(rows):
        width = rows.shape[1]
        finite = np.nan_to_num(rows)
        unusual = [np.isnan(rows).sum(axis=1).argmax(), (rows == 0).sum(axis=1).argmax()]
        unusual += [finite.argmax() // width, finite.argmin() // width]
        extremes = [*finite.argmax(axis=0)[:_MAX_COLUMNS], *finite.argmin(axis=0)[:_MAX_COLUMNS]]
        numbers = list(dict.fromkeys(map(int, unusual + extremes + numbers)))
    return read_only(rows[numbers].astype(np.float64))


def pairs_in_sample(sample: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Pair each row of a sample with a later one, both ways round, and with itself."""
    for row, partner in zip(sample, sample[::-1], strict=True):
        yield from ((row, partner), (partner, row), (row, row))


def pairs_that_won(
    queries: Array, rows: Array, neighbours: Ints
) -> Iterator[tuple[Floats, Floats]]:
    """Yield pairs of a query and a neighbour, starting with the rows that won most often.

    A row that compiled code puts too near wins for nearly every query.
    """
    asked = np.arange(len(queries))[:: math.ceil(len(queries) / _MAX_CHECKED_QUERIES)]
    winners = neighbours[asked, :_CHECKED_PLACES]
    _, first_cells, wins = np.unique(winners, return_index=True, return_counts=True)
    for cell in first_cells[np.argsort(-wins, kind="stable")]:
        query = queries[asked[cell // winners.shape[1]]]
        yield read_only(query, np.float64), read_only(rows[winners.flat[cell]], np.float64)


def find_difference(
    formula: Formula,
    pairs: Iterable[tuple[Floats, Floats]],
    measure_both_ways: Callable[[Floats, Floats], Outcome],
    seconds: float,
) -> str | None:
    """Say how the compiled code falls short of Python, or return None if it does not."""
    deadline = time.perf_counter() + seconds
    tried = []
    outcomes = []
    for pair in pairs:
        tried.append(pair)
        outcomes.append(measure_both_ways(*pair))
        if len(outcomes) >= _MIN_PAIRS and time.perf_counter() > deadline:
            break
    compiled = np.array([outcome.compiled for outcome in outcomes])
    python = np.array([outcome.python for outcome in outcomes])
    agrees = _distances_agree(compiled, python, formula.largest)
    if not agrees.all():
        first = int(agrees.argmin())
        a, b = tried[first]
        return (
            f"for {row_text(a)} and {row_text(b)} it gives {compiled[first]:.9g}, "
            f"where Python gives {python[first]:.9g}"
        )
    return None


def _distances_agree(compiled: Floats, python: Floats, largest: float) -> Mask:
    """Mark the distances that are equal up to rounding, or are both invalid."""
    compiled = np.where((compiled >= 0) & (compiled <= largest), compiled, np.nan)
    python = np.where((python >= 0) & (python <= largest), python, np.nan)
    finite = np.sort(python[python < np.inf])
    median = finite[len(finite) // 2] if len(finite) else 0.0
    absolute_tolerance = _RELATIVE_TOLERANCE * median + NOISE
    return np.isclose(compiled, python, _RELATIVE_TOLERANCE, absolute_tolerance, equal_nan=True)


def falling_term(sample: Floats, terms: PairFunction, seconds: float = 0.2) -> str | None:
    """Describe a term that falls as b moves away from a, among each column's values, if any."""
    positions = np.unique(np.linspace(0, len(sample) - 1, _MAX_QUANTILES).astype(int))
    quantiles = np.sort(sample, axis=0)[positions]
    deadline = time.perf_counter() + seconds
    # Time may run out, so begin with an `a` that has values on both sides.
    offsets = np.abs(np.arange(len(quantiles)) - len(quantiles) / 3)
    for start in np.argsort(offsets):
        with np.errstate(all="ignore"):
            term_table = np.array([terms(quantiles[start], b) for b in quantiles], dtype=np.float64)
        upwards = slice(start, None)
        downwards = slice(start, None, -1)
        for direction in (upwards, downwards):
            example = _first_fall(quantiles[direction], term_table[direction])
            if example:
                return example
        if time.perf_counter() > deadline:
            break
    return None


def _first_fall(b_values: Floats, terms: Floats) -> str | None:
    """Describe the first term that is below the one before it, or starts below 0.

    Both tables are steps × columns. At step 0, b equals a, and each step takes it further away.
    """
    a_values = b_values[0]
    previous_terms = np.vstack([np.zeros(len(a_values)), terms[:-1]])
    falls = terms < previous_terms * (1 - TIE_TOLERANCE) - NOISE
    falls &= ~np.isnan(b_values + a_values)
    if not falls.any():
        return None
    step, column = np.argwhere(falls)[0]
    example = f"with a = {a_values[column]:.6g}, its term is "
    if step > 0:
        example += f"{terms[step - 1, column]:.6g} at b = {b_values[step - 1, column]:.6g} and "
    return example + f"{terms[step, column]:.6g} at b = {b_values[step, column]:.6g}"


def require_monotone(formula: Formula, terms: PairFunction, seconds: float) -> None:
    """Raise an error if the formula's sample shows that its terms are not monotone."""
    try:
        example = falling_term(formula.sample, terms, seconds)
    except Exception:  # if the search meets such a pair, it names the rows
        return
    if example:
        raise not_monotone_error(formula, example)


def not_monotone_error(formula: Formula, example: str) -> KnnexpError:
    """Build the error for a metric that declares `monotone=True` wrongly."""
    return KnnexpError(
        f"The {formula.title} declares `monotone=True`, but {example}. A term must start at 0 or "
        "above, and never fall as b moves away from a. Leave out `monotone`, or mend the term."
    )
