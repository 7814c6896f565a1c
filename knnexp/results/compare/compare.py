"""Compare stored runs, or the metrics, scalers or votes within them. This needs no table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from knnexp.messages import KnnexpError, listing
from knnexp.model.scoring.ranking import tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import Part
from knnexp.results.compare.across import across, mean_ranks, score_matrix
from knnexp.results.compare.compare_format import Board, Comparison, Contender, Pair
from knnexp.results.compare.contenders import (
    Entrant,
    entrants,
    match_datasets,
    run_labels,
    shared_score,
)
from knnexp.results.compare.differences import differences
from knnexp.results.compare.significance import (
    LEVEL,
    PairedGap,
    holm,
    paired_gap,
    snapped,
    why_unpaired,
)
from knnexp.results.overfitting import curve_of
from knnexp.results.result import RunResult
from knnexp.utils.number_format import figure, finite_or_none

ALL_PAIRS_UP_TO = 8  # contenders; with more, the leader is set against each of the others


@dataclass(frozen=True)
class Match:
    """Two entrants on one dataset, with their paired gap or the reason for having none."""

    dataset: str
    score: ScoreInfo
    a: Entrant
    b: Entrant
    gap: PairedGap | str


def compare(records: Sequence[RunResult], by: Part | None = None) -> Comparison:
    if len(records) < (1 if by else 2):
        raise KnnexpError(
            "There is only one run to compare. Name another, or compare within it: "
            "--by metric, scaler, vote or sampler."
        )
    runs = dict(zip(run_labels(records), records, strict=True))
    groups = match_datasets(runs, by)
    boards, pairs, notes = [], [], []
    for name, group in groups.items():
        score = shared_score(group) or next(iter(group.values())).recommended.score
        having = {run: d for run, d in group.items() if by is None or score in d.info.scores}
        field = entrants(having, by, score)
        boards.append(_board(name, score, field))
        matches = [_match(name, boards[-1].score_info, *pair) for pair in _pairings(field, score)]
        pairs += _judge(matches, passed_over=comb(len(field), 2) - len(matches))
        notes += _remarks(boards[-1], field, by)
    if any(pair.paired for pair in pairs):
        notes.append(
            "Verdicts are at the 5% level, after Holm's adjustment for the pairs on that dataset. "
            "A gap within noise does not show that two settings are equal."
        )
    scores, merits = score_matrix(boards)
    if len({board.family for board in boards}) < len(boards):
        notes.append("Over datasets, the levels of one swept dataset count as one, by their mean.")
    return Comparison(
        runs=list(runs),
        by=by,
        boards=boards,
        pairs=pairs,
        differences=differences(runs, groups),
        ranks=mean_ranks(merits),
        across=across(scores, merits),
        warnings=[
            f"{run if len(result.datasets) == 1 else f'{run}, {dataset.name}'}: {notice.text}"
            for run, result in runs.items()
            for dataset in result.datasets
            for notice in dataset.info.notices
            if notice.warning
        ],
        notes=notes,
    )


def compare_metrics(result: RunResult) -> Comparison:
    return compare([result], by="metric")


def _scored(field: list[Entrant], score: str) -> list[Entrant]:
    """Those that have the score, best first."""
    having = [entrant for entrant in field if score in entrant.dataset.info.scores]
    return sorted(having, key=lambda entrant: (-entrant.merit(score), entrant.label))


def _board(dataset: str, score: str, field: list[Entrant]) -> Board:
    ranked = _scored(field, score)
    first = ranked[0].dataset.info
    baselines = {entrant.dataset.info.baseline.get(score) for entrant in ranked}
    return Board(
        dataset=dataset,
        family=first.origin["plugin"]["name"] if first.origin.get("plugin") else dataset,
        score=score,
        score_info=first.score(score),
        baseline=baselines.pop() if len(baselines) == 1 else None,
        contenders=[_contender(entrant, score) for entrant in ranked],
    )


def _contender(entrant: Entrant, score: str) -> Contender:
    dataset, best = entrant.dataset, entrant.dataset.recommended
    setting = dataset.labels(dataset.chosen if entrant.setting is None else entrant.setting)
    curve = curve_of(dataset, setting, score)
    is_model = entrant.setting == (None if best.blend else dataset.chosen) and score == best.score
    se = curve.se[np.searchsorted(curve.k, setting.k)]
    return Contender(
        label=entrant.label,
        run=entrant.run,
        model=best.model.label if entrant.setting is None else setting.label,
        setting=setting,
        settings_tried=entrant.tried,
        validation=finite_or_none(entrant.validation(score)),
        se=best.model.se if is_model else None if entrant.setting is None else finite_or_none(se),
        corrected=best.model.corrected if is_model else None,
        ks=curve.k.tolist(),
        train_curve=[finite_or_none(value) for value in curve.train],
        validation_curve=[finite_or_none(value) for value in curve.validation],
        se_curve=[finite_or_none(value) for value in curve.se],
    )


def _pairings(field: list[Entrant], score: str) -> list[tuple[Entrant, Entrant]]:
    if len(field) <= ALL_PAIRS_UP_TO:
        return list(combinations(field, 2))
    leader = _scored(field, score)[0]
    return [(leader, other) for other in field if other is not leader]


def _remarks(board: Board, field: list[Entrant], by: Part | None) -> list[str]:
    dataset, score = board.dataset, board.score
    if len(field) == 1:
        alone = f"only one {by} was tried" if by else "only one run has results"
        return [f"On {dataset} {alone}, so there is nothing to set against it."]
    remarks = []
    if len(field) > ALL_PAIRS_UP_TO:
        remarks.append(f"On {dataset} the leader is tested against each of the others.")
    if others := {e.run: None for e in field if e.dataset.recommended.score != score}:
        remarks.append(
            f"On {dataset} the comparison is on {board.score_info.title}, which is not the score "
            f"that chose the settings of {listing(others)}."
        )
    return remarks


def _match(dataset: str, score: ScoreInfo, a: Entrant, b: Entrant) -> Match:
    if not all(score.name in entrant.dataset.info.scores for entrant in (a, b)):
        reason = f"{score.title} was not scored in both (list it under `scores`)"
        return Match(dataset, score, a, b, reason)
    gap = (
        why_unpaired(a.dataset, b.dataset)
        or paired_gap(a.contestant(score.name), b.contestant(score.name), a.dataset.info.splits)
        or "too few independent rows were held out to measure the noise"
    )
    return Match(dataset, score, a, b, gap)


def _judge(matches: list[Match], passed_over: int) -> list[Pair]:
    tested = [(match, match.gap) for match in matches if isinstance(match.gap, PairedGap)]
    p_values = [gap.p_value(_allowance(match, gap)) for match, gap in tested]
    # The leader was picked by its result, so the pairs that were passed over count as tried.
    adjusted = iter(holm(p_values + [1.0] * passed_over))
    return [
        _tested(match, match.gap, next(adjusted))
        if isinstance(match.gap, PairedGap)
        else _untested(match)
        for match in matches
    ]


def _ahead_and_behind(match: Match, gap: PairedGap) -> tuple[Entrant, Entrant]:
    return (match.b, match.a) if match.score.sign * gap.mean > 0 else (match.a, match.b)


def _allowance(match: Match, gap: PairedGap) -> float:
    """The part of a lead that comes from having been picked from more settings."""
    ahead, behind = _ahead_and_behind(match, gap)
    if ahead.tried <= behind.tried:
        return 0.0
    return max(_optimism(ahead, match.score.name) - _optimism(behind, match.score.name), 0.0)


def _optimism(entrant: Entrant, score: str) -> float:
    best = entrant.dataset.recommended
    chosen = best.model if entrant.setting is None else best
    if chosen.corrected is None or best.score != score or entrant.tried == 1:
        return 0.0
    return abs(chosen.validation - chosen.corrected)


def _difference(match: Match) -> float | None:
    """b minus a, where both have the score."""
    a, b, score = match.a, match.b, match.score.name
    if not all(score in entrant.dataset.info.scores for entrant in (a, b)):
        return None
    equal = tolerance(np.array([a.merit(score), b.merit(score)]))
    return finite_or_none(snapped(b.validation(score) - a.validation(score), equal))


def _untested(match: Match) -> Pair:
    return Pair(
        a=match.a.label,
        b=match.b.label,
        dataset=match.dataset,
        score=match.score.name,
        paired=False,
        difference=_difference(match),
        verdict=f"{match.a.label} and {match.b.label} cannot be tested as a pair: {match.gap}.",
    )


def _tested(match: Match, gap: PairedGap, p_holm: float) -> Pair:
    ahead, behind = _ahead_and_behind(match, gap)
    lead = ahead.merit(match.score.name) - behind.merit(match.score.name)
    size = figure(abs(lead), ahead.validation(match.score.name))
    by_how_much = f"{size if size.strip('0.') else f'under {size[:-1]}1'} in {match.score.title}"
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
