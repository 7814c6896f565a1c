"""Compare stored runs, or the metrics, scalers or votes within them. This needs no table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from knnexp.analysis.compare_format import Board, Comparison, Contender, Pair, Rank
from knnexp.analysis.contenders import (
    Entrant,
    entrants,
    match_datasets,
    run_labels,
    shared_score,
)
from knnexp.analysis.differences import differences
from knnexp.analysis.overfitting import curve_of
from knnexp.analysis.recommend import tolerance
from knnexp.analysis.significance import LEVEL, Gap, holm, paired_gap, snapped, why_unpaired
from knnexp.messages import KnnexpError, listing
from knnexp.results.manifest import Part, Setting
from knnexp.results.numbers import figure, finite
from knnexp.results.result import SETTING_COLUMNS, RunResult
from knnexp.scoring.scores import SCORES

ALL_PAIRS_UP_TO = 8  # contenders; with more, the leader is set against each of the others


@dataclass(frozen=True)
class Match:
    """Two entrants on one dataset, with their paired gap or the reason for having none."""

    dataset: str
    score: str
    a: Entrant
    b: Entrant
    gap: Gap | str


def compare(records: Sequence[RunResult], by: Part | None = None) -> Comparison:
    if len(records) < (1 if by else 2):
        raise KnnexpError(
            "There is only one run to compare. Name another, or compare within it: "
            "--by metric, --by scaler or --by vote."
        )
    runs = dict(zip(run_labels(records), records, strict=True))
    groups = match_datasets(runs, by)
    boards, matches, notes, passed_over = [], [], [], 0
    for name, group in groups.items():
        shared = shared_score(group)
        score = shared or next(iter(group.values())).recommended.score
        field = entrants(
            {run: d for run, d in group.items() if by is None or score in d.info.scores}, by, score
        )
        boards.append(_board(name, score, field))
        pairings = _pairings(field, score)
        matches += [_match(name, score, a, b) for a, b in pairings]
        passed_over += comb(len(field), 2) - len(pairings)
        notes += _remarks(name, score, field, by)
    if any(isinstance(match.gap, Gap) for match in matches):
        notes.append(
            "Verdicts are at the 5% level, after Holm's adjustment for the number of pairs. "
            "A gap within noise does not show that two settings are equal."
        )
    return Comparison(
        runs=list(runs),
        by=by,
        boards=boards,
        pairs=_judge(matches, passed_over),
        differences=differences(runs, groups),
        ranks=mean_ranks(boards),
        notes=notes,
    )


def _scored(field: list[Entrant], score: str) -> list[Entrant]:
    """Those that have the score, best first."""
    having = [entrant for entrant in field if score in entrant.dataset.info.scores]
    return sorted(having, key=lambda entrant: (-entrant.merit(score), entrant.label))


def _board(dataset: str, score: str, field: list[Entrant]) -> Board:
    ranked = _scored(field, score)
    baselines = {entrant.dataset.info.baseline.get(score) for entrant in ranked}
    return Board(
        dataset=dataset,
        score=score,
        baseline=baselines.pop() if len(baselines) == 1 else None,
        contenders=[_contender(entrant, score) for entrant in ranked],
    )


def _contender(entrant: Entrant, score: str) -> Contender:
    dataset = entrant.dataset
    row = dataset.results(score).iloc[entrant.setting]
    setting = Setting.model_validate(row[SETTING_COLUMNS].to_dict())
    curve = curve_of(dataset, setting.scaler, setting.metric, setting.vote, score)
    is_recommended = entrant.setting == dataset.chosen and score == dataset.recommended.score
    return Contender(
        label=entrant.label,
        run=entrant.run,
        setting=setting,
        settings_tried=entrant.tried,
        validation=finite(row["validation"]),
        se=finite(row["se"]),
        corrected=dataset.recommended.corrected if is_recommended else None,
        ks=curve.k.tolist(),
        train_curve=[finite(value) for value in curve.train],
        validation_curve=[finite(value) for value in curve.validation],
        se_curve=[finite(value) for value in curve.se],
    )


def _pairings(field: list[Entrant], score: str) -> list[tuple[Entrant, Entrant]]:
    if len(field) <= ALL_PAIRS_UP_TO:
        return list(combinations(field, 2))
    leader = _scored(field, score)[0]
    return [(leader, other) for other in field if other is not leader]


def _remarks(dataset: str, score: str, field: list[Entrant], by: Part | None) -> list[str]:
    if len(field) == 1:
        alone = f"only one {by} was tried" if by else "only one run has results"
        return [f"On {dataset} {alone}, so there is nothing to set against it."]
    remarks = []
    if len(field) > ALL_PAIRS_UP_TO:
        remarks.append(f"On {dataset} the leader is tested against each of the others.")
    if others := {e.run: None for e in field if e.dataset.recommended.score != score}:
        remarks.append(
            f"On {dataset} the comparison is on {SCORES[score].title}, which is not the score "
            f"that chose the settings of {listing(others)}."
        )
    return remarks


def _match(dataset: str, score: str, a: Entrant, b: Entrant) -> Match:
    if not all(score in entrant.dataset.info.scores for entrant in (a, b)):
        reason = f"{SCORES[score].title} was not scored in both (list it under `scores`)"
        return Match(dataset, score, a, b, reason)
    gap = (
        why_unpaired(a.dataset, b.dataset)
        or paired_gap(a.dataset, a.setting, b.dataset, b.setting, score)
        or "too few independent rows were held out to measure the noise"
    )
    return Match(dataset, score, a, b, gap)


def _judge(matches: list[Match], passed_over: int) -> list[Pair]:
    tested = [(match, match.gap) for match in matches if isinstance(match.gap, Gap)]
    p_values = [gap.p_value(_allowance(match, gap)) for match, gap in tested]
    # The leader was picked by its result, so the pairs that were passed over count as tried.
    adjusted = iter(holm(p_values + [1.0] * passed_over))
    return [
        _tested(match, match.gap, next(adjusted))
        if isinstance(match.gap, Gap)
        else _untested(match)
        for match in matches
    ]


def _ahead_and_behind(match: Match, gap: Gap) -> tuple[Entrant, Entrant]:
    return (match.b, match.a) if SCORES[match.score].sign * gap.mean > 0 else (match.a, match.b)


def _allowance(match: Match, gap: Gap) -> float:
    """The part of a lead that comes from having been picked from more settings."""
    ahead, behind = _ahead_and_behind(match, gap)
    if ahead.tried <= behind.tried:
        return 0.0
    return max(_optimism(ahead, match.score) - _optimism(behind, match.score), 0.0)


def _optimism(entrant: Entrant, score: str) -> float:
    chosen = entrant.dataset.recommended
    if chosen.corrected is None or chosen.score != score or entrant.tried == 1:
        return 0.0
    return abs(chosen.validation - chosen.corrected)


def _difference(match: Match) -> float | None:
    """b minus a, where both have the score."""
    a, b, score = match.a, match.b, match.score
    if not all(score in entrant.dataset.info.scores for entrant in (a, b)):
        return None
    equal = tolerance(np.array([a.merit(score), b.merit(score)]), score)
    return finite(snapped(b.validation(score) - a.validation(score), equal))


def _untested(match: Match) -> Pair:
    return Pair(
        a=match.a.label,
        b=match.b.label,
        dataset=match.dataset,
        score=match.score,
        paired=False,
        difference=_difference(match),
        verdict=f"{match.a.label} and {match.b.label} cannot be tested as a pair: {match.gap}.",
    )


def _tested(match: Match, gap: Gap, p_holm: float) -> Pair:
    ahead, behind = _ahead_and_behind(match, gap)
    lead = ahead.merit(match.score) - behind.merit(match.score)
    by_how_much = f"{figure(abs(lead))} in {SCORES[match.score].title}"
    is_better = p_holm < LEVEL and lead > 0
    if is_better:
        verdict = f"{ahead.label} is better than {behind.label}, by {by_how_much}: more than noise."
    elif gap.mean == 0 or _difference(match) == 0:
        verdict = f"{match.a.label} and {match.b.label} score the same."
    else:
        verdict = f"{ahead.label} and {behind.label} differ by {by_how_much}, which may be noise."
        if gap.p_value() < LEVEL:
            verdict = f"{verdict[:-1]}, given how many settings and pairs were tried."
    tested = {
        "paired": True,
        "interval": gap.interval,
        "p_value": gap.p_value(),
        "p_holm": p_holm,
        "test": gap.test,
        "better": ahead.label if is_better else None,
        "verdict": verdict,
    }
    return _untested(match).model_copy(update=tested)


def mean_ranks(boards: Sequence[Board]) -> list[Rank]:
    """Over the datasets with a contest, for those who took part in all. Equals share a rank."""
    merits = pd.DataFrame(
        {
            c.label: SCORES[board.score].sign * float(f"{c.validation:.9g}")
            for c in board.contenders
            if c.validation is not None
        }
        for board in boards
        if len(board.contenders) > 1
    ).dropna(axis="columns")
    if min(merits.shape) < 2:
        return []
    ranks = merits.rank(axis="columns", ascending=False)
    wins = merits.eq(merits.max(axis="columns"), axis="index").sum()
    found = [
        Rank(label=label, mean_rank=ranks[label].mean(), wins=wins[label], datasets=len(ranks))
        for label in ranks.columns
    ]
    return sorted(found, key=lambda rank: (rank.mean_rank, rank.label))
