"""Trying a metric on real rows: compiled against Python, and against its promise."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from knnexp.engine.compiler.formula import NOISE, Formula
from knnexp.engine.compiler.interpreter import PairFunction
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import TIE_TOLERANCE, Array, Floats, read_only
from knnexp.utils.row_text import row_text

_SAMPLE = 64  # rows
_PATIENCE = 0.2  # seconds, after which the first few pairs must do
_FEW = 6
# Sums are taken in another order, and a root or an arc cosine near 0 halves the digits that agree.
_ROUNDING = 1e-7


class Outcome(NamedTuple):
    compiled: float
    python: float
    handed_back: bool  # the compiled code failed, and Python answered for it


def sample_of(rows: Array) -> Floats:
    return read_only(rows[:: -(-len(rows) // _SAMPLE) or 1].astype(np.float64))


def kind_of(sample: Floats) -> tuple[object, ...]:
    """What most often sends a metric down another branch: signs, gaps, zeros and whole numbers."""
    low, whole = sample.min(), bool((sample == np.rint(sample)).all())
    return sample.shape[1], min(len(sample), _FEW), repr(np.sign(low)), bool(sample.all()), whole


def telling_pairs(sample: Floats) -> list[tuple[int, int]]:
    """A few dozen pairs of rows: extremes, zeros, gaps, ties and equal rows, then plain ones."""
    ordered, known = np.sort(sample), np.nan_to_num(sample)
    traits = [sample == 0, ordered[:, 1:] == ordered[:, :-1], np.isnan(sample)]
    odd = [int(trait.sum(axis=1).argmax()) for trait in traits]
    odd += [int(known.min(axis=1).argmin()), int(known.max(axis=1).argmax())]
    plain = list(range(0, len(sample), -(-len(sample) // 14)))
    pairs = []
    for row, other in zip(odd, plain[::-1] * len(odd), strict=False):
        shared = (sample == sample[row]).sum(axis=1)
        shared[row] = -1
        pairs += [(row, other), (other, row), (row, int(shared.argmax())), (row, row)]
    return list(dict.fromkeys([*pairs, *pairwise(odd), *pairwise(plain)]))


def difference(formula: Formula, both: Callable[[Floats, Floats], Outcome]) -> str | None:
    """How the compiled code falls short of Python, if it does."""
    sample, outcomes = formula.sample, []
    pairs, deadline = telling_pairs(sample), time.perf_counter() + _PATIENCE
    for i, j in pairs:
        outcomes.append(both(sample[i], sample[j]))
        if len(outcomes) >= _FEW and time.perf_counter() > deadline:
            break
    compiled, python, handed_back = np.array(outcomes).T
    values = [np.where((v >= 0) & (v <= formula.largest), v, np.nan) for v in (compiled, python)]
    finite = np.sort(values[1][values[1] < np.inf])
    usual = finite[len(finite) // 2] if len(finite) else 0.0
    same = np.isclose(values[0], values[1], _ROUNDING, _ROUNDING * usual + NOISE, equal_nan=True)
    if not same.all():
        at = int(same.argmin())
        a, b = (row_text(sample[row]) for row in pairs[at])
        return f"for {a} and {b} it gives {compiled[at]:.9g}, where Python gives {python[at]:.9g}"
    if handed_back.sum() > max(len(outcomes) / 3, _FEW):
        return "it fails on many pairs of rows that Python can measure"
    return None


def falling_term(sample: Floats, terms: PairFunction) -> str | None:
    """An example of a term that falls as b moves away from a, among each column's values."""
    ladder = np.sort(sample, axis=0)
    ladder = ladder[np.unique(np.linspace(0, len(ladder) - 1, 16).astype(int))]
    deadline = time.perf_counter() + _PATIENCE
    for at in np.argsort(np.abs(np.arange(len(ladder)) - len(ladder) / 3)):
        with np.errstate(all="ignore"):
            found = np.array([terms(ladder[at], row) for row in ladder], dtype=np.float64)
        for side in (slice(at, None), slice(at, None, -1)):
            values, rising = ladder[side], found[side]
            before = np.vstack([np.zeros(len(values[0])), rising[:-1]])
            falls = rising < before * (1 - TIE_TOLERANCE) - NOISE
            for step, j in np.argwhere(falls & ~np.isnan(values + values[0]))[:1]:
                further = f"{rising[step, j]:.6g} at b = {values[step, j]:.6g}"
                nearer = f"{before[step, j]:.6g} at b = {values[step - 1, j]:.6g} and "
                return f"with a = {values[0, j]:.6g}, its term is {nearer * bool(step)}{further}"
        if time.perf_counter() > deadline:
            break
    return None


def require_monotone(formula: Formula, terms: PairFunction) -> None:
    try:
        example = falling_term(formula.sample, terms)
    except Exception:  # if the search meets such a pair, it names the rows
        return
    if example:
        raise false_promise(formula, example)


def false_promise(formula: Formula, example: str) -> KnnexpError:
    return KnnexpError(
        f"The {formula.title} declares `monotone=True`, but {example}. A term must start at 0 or "
        "above, and never fall as b moves away from a. Leave out `monotone`, or mend the term."
    )
