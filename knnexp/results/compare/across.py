"""A conclusion over several datasets, by the tests that Demšar (2006) recommends."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from knnexp.messages import counted, joined
from knnexp.results.compare.compare_format import Across, AcrossPair, Board, Rank
from knnexp.results.compare.significance import LEVEL, holm
from knnexp.utils.arrays import Floats

FEWEST_DATASETS = 3


def score_matrix(boards: Sequence[Board]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Datasets × those who took part in all, as scores and as merits.

    The levels of one swept dataset are not independent, so their mean stands for them.
    """
    contests = [board for board in boards if len(board.contenders) > 1]
    scores = pd.DataFrame(
        [{c.label: c.validation for c in board.contenders} for board in contests],
        index=[board.family for board in contests],
        dtype=float,
    ).dropna(axis="columns")
    signs = np.array([board.score_info.sign for board in contests])
    scores, merits = (
        t.groupby(level=0, sort=False).mean() for t in (scores, scores.mul(signs, axis=0))
    )
    return scores, merits.map(lambda merit: float(f"{merit:.9g}"))  # rounding noise is a tie


def mean_ranks(merits: pd.DataFrame) -> list[Rank]:
    if min(merits.shape) < 2:
        return []
    ranks = merits.rank(axis="columns", ascending=False)
    wins = merits.eq(merits.max(axis="columns"), axis="index").sum()
    found = [
        Rank(label=label, mean_rank=ranks[label].mean(), wins=wins[label], datasets=len(ranks))
        for label in ranks.columns
    ]
    return sorted(found, key=lambda rank: (rank.mean_rank, rank.label))


def across(scores: pd.DataFrame, merits: pd.DataFrame) -> Across | None:
    datasets, count = merits.shape
    if datasets < FEWEST_DATASETS or count < 2:
        return None
    from scipy import stats

    order = [rank.label for rank in mean_ranks(merits)]
    scores, merits = scores[order], merits[order]
    ranks = merits.rank(axis="columns", ascending=False).to_numpy()
    spread = count * (count + 1) / (6 * datasets)  # of the difference of two mean ranks
    statistic = 2 * np.square(ranks.mean(axis=0) - (count + 1) / 2).sum() / spread
    untied = np.mean([stats.tiecorrect(own) for own in ranks])
    friedman_p = float(stats.chi2.sf(statistic / untied, count - 1)) if untied else 1.0
    # Errors have each dataset's unit, so their differences count as shares.
    sizes = np.where((merits != scores).any(axis=1), scores.abs().mean(axis=1), 1.0)
    gaps = {(a, b): (merits[a] - merits[b]).to_numpy() / sizes for a, b in combinations(order, 2)}
    p_values = [_wilcoxon(gap) for gap in gaps.values()]
    pairs = [
        AcrossPair(
            a=a,
            b=b,
            p_value=p_value,
            p_holm=p_holm,
            better=(a if _signed_ranks(gap) > 0 else b)
            if max(p_holm, friedman_p) < LEVEL
            else None,
        )
        for ((a, b), gap), p_value, p_holm in zip(
            gaps.items(), p_values, holm(p_values), strict=True
        )
    ]
    critical = stats.studentized_range.ppf(1 - LEVEL, count, np.inf) * np.sqrt(spread / 2)
    behind = ranks.mean(axis=0) - ranks.mean(axis=0)[0] > critical
    trailing = [name for name, is_behind in zip(order, behind, strict=True) if is_behind]
    return Across(
        datasets=list(scores.index),
        contenders=order,
        scores=scores.to_numpy().tolist(),
        ranks=ranks.tolist(),
        friedman_statistic=statistic,
        friedman_p=friedman_p,
        critical_difference=critical,
        pairs=pairs,
        verdict=_verdict(order, pairs, trailing, friedman_p, datasets),
    )


def _wilcoxon(gaps: Floats) -> float:
    from scipy.stats import wilcoxon

    gaps = np.nan_to_num(gaps).round(12)
    return float(wilcoxon(gaps).pvalue) if gaps.any() else 1.0


def _signed_ranks(gaps: Floats) -> float:
    return float(np.nansum(pd.Series(np.abs(gaps)).rank() * np.sign(gaps)))


def _verdict(
    order: list[str], pairs: list[AcrossPair], trailing: list[str], friedman_p: float, datasets: int
) -> str:
    leader, over = order[0], f"Over {counted(datasets, 'dataset')}"
    test = "Friedman p " + ("< 0.001" if friedman_p < 0.001 else f"= {friedman_p:.3f}")
    needed = int(np.log2(2 * comb(len(order), 2) / LEVEL)) + 1  # for a pair that wins on all
    if datasets < needed:
        return (
            f"{over}, {leader} ranks first ({test}), but the datasets are too few to tell any "
            f"pair apart: that takes at least {needed}."
        )
    if friedman_p >= LEVEL:
        return f"{over}, {leader} ranks first, but the ranks may be noise ({test})."
    beaten = [pair.b for pair in pairs if pair.a == leader == pair.better]
    lead = "cannot be told from any one other"
    if beaten:
        lead = f"is better than {joined(beaten)} (Wilcoxon)"
    elif trailing:
        lead = f"leads {joined(trailing)} by more than the critical difference"
    return (
        f"{over}, the ranks differ by more than noise ({test}): {leader} ranks first, and {lead}."
    )
