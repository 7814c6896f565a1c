"""Tries a metric on real rows: its compiled code against Python, and its promise of `monotone`."""

import math
import time
from collections.abc import Callable
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np

from knnexp.engine.compiler.formula import NOISE, Formula
from knnexp.engine.compiler.interpreter import PairFunction
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, Mask, read_only
from knnexp.utils.row_text import row_text

_MAX_SAMPLE_ROWS = 64
_MAX_ORDINARY_ROWS = 14  # that are paired up, besides the unusual ones
_MAX_QUANTILES = 16  # of each column, at which `monotone` is tried
_MAX_TRIAL_SECONDS = 0.2
_MIN_PAIRS = 6  # that are tried, however slow the metric is
# Sums are taken in another order, and a root or an arc cosine near 0 halves the digits that agree.
_RELATIVE_TOLERANCE = 1e-7


class Outcome(NamedTuple):
    """Holds the distance of one pair of rows, measured both ways."""

    compiled: float
    python: float
    handed_back: bool  # the compiled code failed, and Python answered for it


def sample_of(rows: Array) -> Floats:
    """Take a few evenly spaced rows to try a metric on."""
    step = max(math.ceil(len(rows) / _MAX_SAMPLE_ROWS), 1)
    return read_only(rows[::step].astype(np.float64))


def table_kind(sample: Floats) -> tuple[object, ...]:
    """Summarise the traits of a table that most often send a metric down another branch."""
    column_count = sample.shape[1]
    capped_row_count = min(len(sample), _MIN_PAIRS)
    # With missing values the sign is NaN, which equals itself only as text.
    lowest_sign = repr(np.sign(sample.min()))
    has_no_zeros = bool(sample.all())
    has_only_integers = bool((sample == np.rint(sample)).all())
    return column_count, capped_row_count, lowest_sign, has_no_zeros, has_only_integers


def _unusual_rows(sample: Floats) -> list[int]:
    """Find the rows with the most zeros, ties and missing values, and with the two extremes."""
    sorted_rows = np.sort(sample)
    is_tie = sorted_rows[:, 1:] == sorted_rows[:, :-1]
    filled = np.nan_to_num(sample)
    return [
        int((sample == 0).sum(axis=1).argmax()),
        int(is_tie.sum(axis=1).argmax()),
        int(np.isnan(sample).sum(axis=1).argmax()),
        int(filled.min(axis=1).argmin()),
        int(filled.max(axis=1).argmax()),
    ]


def _pairs_to_try(sample: Floats) -> list[tuple[int, int]]:
    """Choose a few dozen pairs of rows, with those most likely to show a difference first."""
    unusual_rows = _unusual_rows(sample)
    step = math.ceil(len(sample) / _MAX_ORDINARY_ROWS)
    ordinary_rows = range(0, len(sample), step)
    pairs = []
    for row, partner in zip(unusual_rows, cycle(reversed(ordinary_rows))):
        equal_counts = (sample == sample[row]).sum(axis=1)
        equal_counts[row] = -1
        most_alike = int(equal_counts.argmax())
        pairs += [(row, partner), (partner, row), (row, most_alike), (row, row)]
    pairs += pairwise(unusual_rows)
    pairs += pairwise(ordinary_rows)
    return list(dict.fromkeys(pairs))


def find_difference(
    formula: Formula, measure_both_ways: Callable[[Floats, Floats], Outcome]
) -> str | None:
    """Say how the compiled code falls short of Python, or return None if it does not."""
    sample = formula.sample
    pairs = _pairs_to_try(sample)
    deadline = time.perf_counter() + _MAX_TRIAL_SECONDS
    outcomes = []
    for i, j in pairs:
        outcomes.append(measure_both_ways(sample[i], sample[j]))
        if len(outcomes) >= _MIN_PAIRS and time.perf_counter() > deadline:
            break

    compiled = np.array([outcome.compiled for outcome in outcomes])
    python = np.array([outcome.python for outcome in outcomes])
    agrees = _distances_agree(compiled, python, formula.largest)
    if not agrees.all():
        first = int(agrees.argmin())
        i, j = pairs[first]
        return (
            f"for {row_text(sample[i])} and {row_text(sample[j])} it gives {compiled[first]:.9g}, "
            f"where Python gives {python[first]:.9g}"
        )
    handed_back_count = sum(outcome.handed_back for outcome in outcomes)
    if handed_back_count > max(len(outcomes) / 3, _MIN_PAIRS):
        return "it fails on many pairs of rows that Python can measure"
    return None


def _distances_agree(compiled: Floats, python: Floats, largest: float) -> Mask:
    """Mark the distances that are equal up to rounding, or are both invalid."""
    compiled = np.where((compiled >= 0) & (compiled <= largest), compiled, np.nan)
    python = np.where((python >= 0) & (python <= largest), python, np.nan)
    finite = np.sort(python[python < np.inf])
    median = finite[len(finite) // 2] if len(finite) else 0.0
    absolute_tolerance = _RELATIVE_TOLERANCE * median + NOISE
    return np.isclose(compiled, python, _RELATIVE_TOLERANCE, absolute_tolerance, equal_nan=True)


def falling_term(sample: Floats, terms: PairFunction) -> str | None:
    """Describe a term that falls as b moves away from a, among each column's values, if any."""
    positions = np.unique(np.linspace(0, len(sample) - 1, _MAX_QUANTILES).astype(int))
    quantiles = np.sort(sample, axis=0)[positions]
    deadline = time.perf_counter() + _MAX_TRIAL_SECONDS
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


def require_monotone(formula: Formula, terms: PairFunction) -> None:
    """Raise an error if the formula's sample shows that its terms are not monotone."""
    try:
        example = falling_term(formula.sample, terms)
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
