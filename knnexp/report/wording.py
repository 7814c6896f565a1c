"""Phrases that the terminal, the pictures and the pages share."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from knnexp.messages import Notice, counted, listing
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS
from knnexp.report.text import number, percent, probability, shortened, span
from knnexp.results.compare.compare_format import Board, Comparison, Pair
from knnexp.results.format.manifest import DatasetInfo, Prediction
from knnexp.results.overfitting import KCurve, curves_of, diagnose
from knnexp.results.result import SETTING_COLUMNS, DatasetResult, RunResult

KINDS = {
    "number": "numbers",
    "date": "dates",
    "ordered": "ordered",
    "category": "categories",
    "text": "text",
}


def precision(dataset: DatasetResult, score: str | None = None) -> float:
    """The figure whose precision all of a score's take. Errors in one unit share the first's."""
    first, own = dataset.recommended.model.validation, dataset.info.score(score)
    if own.name == dataset.recommended.score:
        return first
    usual = float(dataset.results(own.name)["validation"].to_numpy()[dataset.chosen])
    are_errors = not (own.higher_is_better or dataset.score.higher_is_better)
    return (
        first
        if not np.isfinite(usual) or (are_errors and first / 10 < usual < 10 * first)
        else usual
    )


def how_k_behaves(dataset: DatasetResult, curve: KCurve, *, brief: bool = False) -> str:
    """The diagnosis, naming its curve where there are others. `brief` drops the figures."""
    sentence = diagnose(curve, precision(dataset, curve.score.name)).sentence
    sentence = re.sub(r" \(.*?\)", "", sentence) if brief else sentence
    if len(dataset.results()) == len(curve.k):
        return sentence
    return f"With {shortened(curve.labels.words, 150)}: {sentence[0].lower()}{sentence[1:]}"


def peak(curve: KCurve, best_k: int, like: float) -> str:
    """A curve's best score, unless its error band reaches the baseline even there."""
    at = int(np.searchsorted(curve.k, best_k))
    if (gain := curve.gain(at)) is not None and gain <= np.nan_to_num(curve.se[at]):
        return "no better than guessing"
    return f"{number(curve.validation[at], like)} at k = {best_k:,}"


def score_axis_title(score: ScoreInfo) -> str:
    return f"{score.title} ({'higher' if score.higher_is_better else 'lower'} is better)"


def title_of(result: RunResult, dataset: DatasetResult) -> str:
    """A lone dataset goes by the run's name, which its author chose."""
    return shortened(result.name if len(result.datasets) == 1 else dataset.name)


def facts(dataset: DatasetResult) -> list[str]:
    info, table = dataset.info, dataset.info.table
    classes = f" ({counted(len(table.classes), 'class')})" if table.classes else ""
    return [
        f"{table.task} of {shortened(table.target)}{classes}",
        counted(info.rows, "row"),
        counted(info.columns or len(table.features), "feature"),
        counted(len(dataset.results()), "setting"),
    ]


def baseline(info: DatasetInfo, score: str | None = None) -> str:
    if not info.table.classes:
        return "always the mean"
    if info.score(score).of_shares:
        return "always the classes' shares"
    return "always the cheapest class" if info.costs else "always the commonest class"


def notices(result: RunResult, dataset: DatasetResult) -> list[Notice]:
    """The run's own notices go with its first dataset."""
    return [
        *dataset.info.notices,
        *(result.manifest.notices if dataset is result.datasets[0] else []),
    ]


def curve_peaks(dataset: DatasetResult) -> pd.DataFrame:
    """The leaderboard with one k for each choice of the other parts, the best single one first."""
    peaks = [(*curve.labels.parts, diagnose(curve).best_k) for curve in curves_of(dataset)]
    board = dataset.leaderboard().sort_values("recommended", ascending=False, kind="stable")
    is_peak = pd.MultiIndex.from_frame(board[SETTING_COLUMNS]).isin(peaks)
    return board[board["recommended"] | is_peak].drop_duplicates(list(PARTS))


def answer(prediction: Prediction) -> str:
    if prediction.value is None:
        return "no prediction: the row has no feature"
    if isinstance(prediction.value, str):
        return shortened(prediction.value) + (" (tied)" if prediction.tied else "")
    return number(prediction.value)


def tally(shares: dict[str, float]) -> str:
    return listing(
        f"{shortened(label)} {percent(share)}" for label, share in shares.items() if share
    )


def shared_places(voters: int, k: int) -> str:
    if voters <= k:
        return ""
    return f"{voters:,} rows vote at k = {k}: those that are equally far share the last places."


def reading(info: DatasetInfo) -> list[tuple[str, str]]:
    """How the columns were read: a few lines, however many there are."""
    table = info.table
    groups = {
        words: [shortened(column.name) for column in table.features if column.kind == kind]
        for kind, words in KINDS.items()
    }
    groups["gaps"] = [f"{shortened(c.name)} ({c.gaps:,})" for c in table.features if c.gaps]
    groups["row names"] = [shortened(table.id)] if table.id else []
    groups["left out"] = [
        f"{shortened(name)} ({why})" for name, why in table.left_out.items() if name != table.id
    ]
    return [(words, listing(names)) for words, names in groups.items() if names]


def pairs_on(comparison: Comparison, board: Board) -> list[Pair]:
    """A dataset's pairs, those of its best contenders first."""
    places = {contender.label: place for place, contender in enumerate(board.contenders)}
    pairs = [pair for pair in comparison.pairs if pair.dataset == board.dataset]
    return sorted(pairs, key=lambda p: sorted(places.get(x, len(places)) for x in (p.a, p.b)))


def leading_pairs(comparison: Comparison, board: Board) -> list[Pair]:
    """The leader against each of the others."""
    leader = board.contenders[0].label
    return [pair for pair in pairs_on(comparison, board) if leader in (pair.a, pair.b)]


def evidence(pair: Pair, board: Board) -> str:
    """The figures behind a verdict, always of the one ahead less the other. Empty with no test."""
    if pair.p_value is None or pair.p_holm is None or pair.difference is None or not pair.interval:
        return ""
    sign, like = (
        1 if board.score_info.sign * pair.difference > 0 else -1,
        board.contenders[0].validation,
    )
    ahead, behind = (pair.b, pair.a)[::sign]
    low, high = sorted(sign * end for end in pair.interval)
    gap = f"{shortened(ahead)} minus {shortened(behind)}: {number(sign * pair.difference, like)}"
    raw, adjusted = probability(pair.p_value), probability(pair.p_holm)
    return f"{gap}, 95% interval {span((low, high), like)}, {raw}" + f" (adjusted: {adjusted})" * (
        raw != adjusted
    )


def tests_used(pairs: Iterable[Pair]) -> str:
    names = dict.fromkeys(pair.test for pair in pairs if pair.test)
    return f"Test: {listing(names)}." if names else ""
