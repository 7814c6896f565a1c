"""Tests the pairs of contenders on one dataset, and puts each verdict into words."""

from itertools import combinations
from math import comb

import numpy as np

from knnexp.model.scoring.ranking import tolerance
from knnexp.results.compare.contenders import Contender
from knnexp.results.compare.expected import Basis, Estimate
from knnexp.results.compare.format import Board, Pair
from knnexp.results.compare.significance import (
    LEVEL,
    TEST_NAMES,
    PairedGap,
    holm,
    paired_gap,
    without_noise,
)
from knnexp.utils.number_format import figure, finite_or_none

ALL_PAIRS_UP_TO = 8  # contenders; with more, the leader is set against each of the others


def judge_pairs(
    board: Board, contenders: list[Contender], estimates: dict[str, Estimate]
) -> list[Pair]:
    """Test each pair, with Holm's adjustment for all the pairs on this dataset."""
    pairings = list(combinations(contenders, 2))
    if len(contenders) > ALL_PAIRS_UP_TO and board.contenders:
        leader = next(c for c in contenders if c.label == board.contenders[0].label)
        pairings = [(leader, other) for other in contenders if other is not leader]
    gaps = [_gap_or_reason(board, a, b, estimates) for a, b in pairings]
    p_values = [gap.p_value() for gap in gaps if isinstance(gap, PairedGap)]
    # The leader was picked by its result, so the pairs that were passed over count as tried.
    n_passed_over = comb(len(contenders), 2) - len(pairings)
    adjusted_p_values = iter(holm(p_values + [1.0] * n_passed_over))
    pairs = []
    for (a, b), gap in zip(pairings, gaps, strict=True):
        if isinstance(gap, PairedGap):
            pairs.append(_tested(board, a.label, b.label, estimates, gap, next(adjusted_p_values)))
        else:
            pairs.append(_untested(board, a.label, b.label, estimates, gap))
    return pairs


def _gap_or_reason(
    board: Board, a: Contender, b: Contender, estimates: dict[str, Estimate]
) -> PairedGap | str:
    """Return a pair's gap, or why it cannot be tested. Their features may differ."""
    if a.label not in estimates or b.label not in estimates:
        return f"{board.score_info.title} was not scored in both (list it under `scores`)"
    a_info = a.dataset.info
    b_info = b.dataset.info
    bases = {estimates[a.label].basis, estimates[b.label].basis}
    if bases == {Basis.TEST_TABLE}:
        if not (a_info.test_fingerprint and b_info.test_fingerprint):
            return "an earlier release kept no answers for the test rows (run it again)"
    elif a_info.rows != b_info.rows:
        return f"they have different rows ({a_info.rows:,} and {b_info.rows:,})"
    elif a_info.fingerprints.labels != b_info.fingerprints.labels:
        return "their labels differ, or their rows are in another order"
    elif a_info.fingerprints.folds != b_info.fingerprints.folds:
        return "they were split into different folds (give both the same `validation` and `seed`)"
    elif Basis.WHOLE_RUN_CORRECTION in bases and len(a.settings) != len(b.settings):
        return "one tried more settings, and an earlier release kept too little to allow for that"
    gap = paired_gap(estimates[a.label], estimates[b.label], a_info.splits)
    return gap or "too few independent rows were held out to measure the noise"


def _untested(board: Board, a: str, b: str, estimates: dict[str, Estimate], reason: str) -> Pair:
    difference = None
    if a in estimates and b in estimates:
        figures = np.array([estimates[a].expected, estimates[b].expected])
        difference = finite_or_none(without_noise(figures[1] - figures[0], tolerance(figures)))
    return Pair(
        a=a,
        b=b,
        dataset=board.dataset,
        score=board.score,
        paired=False,
        difference=difference,
        verdict=f"{a} and {b} cannot be tested as a pair: {reason}.",
    )


def _tested(
    board: Board, a: str, b: str, estimates: dict[str, Estimate], gap: PairedGap, p_holm: float
) -> Pair:
    ahead, behind = (b, a) if board.score_info.sign * gap.mean > 0 else (a, b)
    size = figure(abs(gap.mean), estimates[ahead].expected)
    if not size.strip("0."):
        size = f"under {size[:-1]}1"
    margin = f"{size} in {board.score_info.title}"
    if p_holm < LEVEL:
        verdict = f"{ahead} is better than {behind}, by {margin}: more than noise."
    elif gap.mean == 0:
        verdict = f"{a} and {b} score the same."
    elif gap.p_value() < LEVEL:
        verdict = (
            f"{ahead} and {behind} differ by {margin}, which may be noise, "
            "given how many pairs were tested."
        )
    else:
        verdict = f"{ahead} and {behind} differ by {margin}, which may be noise."
    return Pair(
        a=a,
        b=b,
        dataset=board.dataset,
        score=board.score,
        paired=True,
        difference=gap.mean,
        interval=gap.interval,
        p_value=gap.p_value(),
        p_holm=p_holm,
        test=TEST_NAMES[estimates[a].basis],
        better=ahead if p_holm < LEVEL else None,
        verdict=verdict,
    )
