"""A conclusion over several datasets.

One test stands behind the sentence, the diagram and the table: Wilcoxon's signed-rank test of each
pair, with Holm's adjustment. Friedman's test and Nemenyi's critical difference (Demšar 2006) are
stored for those who want to quote them.
"""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from knnexp.messages import counted, joined, listing
from knnexp.results.compare.format import Across, AcrossPair, Board, Rank
from knnexp.results.compare.significance import LEVEL, holm
from knnexp.utils.arrays import Floats

MIN_DATASETS = 3


def compare_across(boards: Sequence[Board]) -> tuple[list[Rank], Across | None, list[str]]:
    """Rank and test the contenders over the datasets. The notes name whoever is left out."""
    contests = [board for board in boards if len(board.contenders) > 1]
    if len(contests) < 2:
        return [], None, []
    scores = _table(contests, "expected").map(_without_rounding_noise)
    notes = []
    for label in scores.columns[scores.isna().any()]:
        lacking = [contests[row].dataset for row in np.flatnonzero(scores[label].isna())]
        notes.append(f"{label} is left out of the ranks, as it has no score on {listing(lacking)}.")
    scores = scores.dropna(axis="columns")
    # The levels of one swept dataset are not independent, so their mean stands for them.
    families = pd.Index([board.family for board in contests])
    family_scores = scores.groupby(families, sort=False).mean().map(_without_rounding_noise)
    if min(family_scores.shape) < 2:
        return [], None, notes
    if len(family_scores) < len(scores):
        notes.append("In the ranks and tests, the levels of one dataset count once, by their mean.")
    board_of_family = {board.family: board for board in contests}
    family_boards = [board_of_family[family] for family in family_scores.index]
    family_merits = family_scores.mul([board.score_info.sign for board in family_boards], axis=0)
    ranks = _mean_ranks(family_merits)
    if len(family_scores) < MIN_DATASETS:
        return ranks, None, notes

    order = [rank.label for rank in ranks]
    merits = scores[order].mul([board.score_info.sign for board in contests], axis=0)
    has_unit = np.array([board.has_unit for board in family_boards])
    pairs = signed_rank_tests(family_merits[order], has_unit)
    statistic, friedman_p = friedman_test(family_merits)
    errors = _table(contests, "expected_se")[order]
    across = Across(
        datasets=[board.dataset for board in contests],
        score_info=[board.score_info for board in contests],
        contenders=order,
        scores=scores[order].to_numpy().tolist(),
        standard_errors=errors.astype(object).where(errors.notna(), None).to_numpy().tolist(),
        ranks=merits.rank(axis="columns", ascending=False).to_numpy().tolist(),
        independent_datasets=len(family_scores),
        mean_ranks=[rank.mean_rank for rank in ranks],
        friedman_statistic=statistic,
        friedman_p=friedman_p,
        critical_difference=critical_difference(*family_merits.shape),
        pairs=pairs,
        groups=_groups_not_told_apart(order, pairs),
        verdict=_verdict(ranks, pairs),
    )
    return ranks, across, notes


def _table(boards: Sequence[Board], field: str) -> pd.DataFrame:
    """Tabulate one field of the standings, as boards × contenders."""
    rows = [{one.label: getattr(one, field) for one in board.contenders} for board in boards]
    return pd.DataFrame(rows, dtype=float)


def _without_rounding_noise(score: float) -> float:
    return float(f"{score:.10g}")


def _mean_ranks(merits: pd.DataFrame) -> list[Rank]:
    mean_ranks = merits.rank(axis="columns", ascending=False).mean()
    wins = merits.eq(merits.max(axis="columns"), axis="index").sum()
    ranks = [
        Rank(label=label, mean_rank=mean_ranks[label], wins=wins[label], datasets=len(merits))
        for label in merits.columns
    ]
    return sorted(ranks, key=lambda rank: (rank.mean_rank, rank.label))


def friedman_test(merits: pd.DataFrame) -> tuple[float, float]:
    """Return Friedman's statistic, corrected for ties, and its p-value.

    SciPy's function gives the same, but refuses two contenders.
    """
    from scipy import stats

    n_datasets, n_contenders = merits.shape
    ranks = merits.rank(axis="columns").to_numpy()
    untied_share = np.mean([stats.tiecorrect(row) for row in ranks])
    if not untied_share:
        return 0.0, 1.0
    spread = np.square(ranks.mean(axis=0) - (n_contenders + 1) / 2).sum()
    statistic = 12 * n_datasets * spread / (n_contenders * (n_contenders + 1)) / untied_share
    return float(statistic), float(stats.chi2.sf(statistic, n_contenders - 1))


def critical_difference(n_datasets: int, n_contenders: int) -> float:
    """Return the gap of two mean ranks that Nemenyi's test takes for more than noise."""
    from scipy import stats

    quantile = stats.studentized_range.ppf(1 - LEVEL, n_contenders, np.inf)
    return float(quantile * np.sqrt(n_contenders * (n_contenders + 1) / (12 * n_datasets)))


def signed_rank_tests(merits: pd.DataFrame, has_unit: Sequence[bool] | Floats) -> list[AcrossPair]:
    """Test every pair of columns. An error with a unit counts as a share of its own size."""
    from scipy import stats

    sizes = np.where(has_unit, merits.abs().mean(axis="columns"), 1.0)
    sizes[sizes == 0] = 1.0
    label_pairs = list(combinations(merits.columns, 2))
    gaps = [(merits[a] - merits[b]).to_numpy() / sizes for a, b in label_pairs]
    p_values = [float(stats.wilcoxon(gap).pvalue) if gap.any() else 1.0 for gap in gaps]
    pairs = []
    for (a, b), gap, p_value, p_holm in zip(
        label_pairs, gaps, p_values, holm(p_values), strict=True
    ):
        nonzero = gap[gap != 0]
        ahead = a if stats.rankdata(np.abs(nonzero)) @ np.sign(nonzero) > 0 else b
        better = ahead if p_holm < LEVEL else None
        pairs.append(AcrossPair(a=a, b=b, p_value=p_value, p_holm=p_holm, better=better))
    return pairs


def _groups_not_told_apart(order: list[str], pairs: list[AcrossPair]) -> list[list[str]]:
    """Find groups such that two contenders share one exactly if the test does not part them."""
    parted = {frozenset((pair.a, pair.b)) for pair in pairs if pair.better}
    groups: list[list[str]] = []
    for pair in pairs:
        if pair.better or any(pair.a in group and pair.b in group for group in groups):
            continue
        members = {pair.a, pair.b}
        for label in order:
            if not any(frozenset((label, member)) in parted for member in members):
                members.add(label)
        groups.append([label for label in order if label in members])
    return groups


def _verdict(ranks: list[Rank], pairs: list[AcrossPair]) -> str:
    """Say who ranks first, and which pairs the test tells apart."""
    n_datasets = ranks[0].datasets
    leaders = [rank.label for rank in ranks if rank.mean_rank == ranks[0].mean_rank]
    verb = "has" if len(leaders) == 1 else "share"
    opening = f"Over {counted(n_datasets, 'dataset')}, {joined(leaders)} {verb} the best mean rank"
    test = "Wilcoxon's signed-rank test"
    if len(pairs) > 1:
        test += " with Holm's adjustment"
    clauses = []
    for rank in ranks:
        beaten = [p.b if p.a == rank.label else p.a for p in pairs if p.better == rank.label]
        if beaten:
            clauses.append(f"{rank.label} is better than {joined(beaten)}")
    if clauses:
        rest = "" if all(pair.better for pair in pairs) else " No other pair can be told apart."
        return f"{opening}. By {test}, at 5%, {'; '.join(clauses)}.{rest}"
    # A pair that wins on all of n datasets has p = 2 / 2ⁿ.
    n_needed = int(np.log2(2 * comb(len(ranks), 2) / LEVEL)) + 1
    if n_datasets < n_needed:
        return (
            f"{opening}, but the datasets are too few to tell any pair apart: "
            f"{test} needs at least {n_needed}."
        )
    return f"{opening}, but no pair can be told apart by {test}, at 5%."
