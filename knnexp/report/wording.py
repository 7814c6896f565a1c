"""The sentences that the terminal, the page and the notebook share."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from knnexp.analysis.compare_format import Board, Comparison, Pair
from knnexp.analysis.overfitting import KCurve, curves_of, diagnose, headline
from knnexp.messages import Notice, counted, listing
from knnexp.report.text import number, percent, probability, shortened, signed, span
from knnexp.results.manifest import (
    PARTS,
    DatasetInfo,
    Part,
    Prediction,
    Recommendation,
    Setting,
    scaler_words,
)
from knnexp.results.result import SETTING_COLUMNS, DatasetResult, RunResult
from knnexp.scoring.scores import SCORES

KINDS = {"number": "numbers", "date": "dates", "ordered": "ordered", "category": "categories"}


def varied_parts(dataset: DatasetResult) -> list[Part]:
    return [part for part in PARTS if dataset.results()[part].nunique() > 1]


def diagnosis_words(curve: KCurve, varied: Sequence[Part], *, brief: bool = False) -> str:
    """The diagnosis, naming its curve where there are others. `brief` drops the figures."""
    sentence = diagnose(curve).sentence
    if brief:
        sentence = re.sub(r" \(.*?\)", "", sentence)
    names = {
        "metric": shortened(curve.metric),
        "scaler": scaler_words(shortened(curve.scaler)),
        "vote": f"the {shortened(curve.vote)} vote",
    }
    named = [name for part, name in names.items() if part in varied]
    if not named:
        return sentence
    which = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    return f"With {which}, {sentence[0].lower()}{sentence[1:]}"


def unshaded_words(curve: KCurve, star: Setting | None) -> str:
    """Why a zone stops short of what the diagnosis says, if it does. It follows that sentence."""
    if star is None or diagnose(curve).verdict(star.k) is None:
        return ""
    vote = "" if star.vote == curve.vote else f" with the {shortened(star.vote)} vote"
    return f" The shading stops short of k = {star.k}, which is recommended{vote}."


def headline_words(dataset: DatasetResult) -> str:
    return diagnosis_words(headline(dataset), varied_parts(dataset))


def peak_words(curve: KCurve, best_k: int) -> str:
    """A curve's best score, unless its error band reaches the baseline even there."""
    at = int(np.searchsorted(curve.k, best_k))
    if (gain := curve.gain(at)) is not None and gain <= np.nan_to_num(curve.se[at]):
        return "no better than guessing"
    return f"{number(curve.validation[at])} at k = {best_k:,}"


def score_axis_title(score: str) -> str:
    direction = "lower" if SCORES[score].lower_is_better else "higher"
    return f"{SCORES[score].title} ({direction} is better)"


def title_of(record: RunResult, dataset: DatasetResult) -> str:
    """A lone dataset goes by the run's name, which its author chose."""
    return shortened(record.name if len(record.datasets) == 1 else dataset.name)


def facts(dataset: DatasetResult) -> list[str]:
    info = dataset.info
    table = info.table
    classes = f" ({counted(len(table.classes), 'class')})" if table.classes else ""
    return [
        f"{table.task} of {shortened(table.target)}{classes}",
        counted(info.rows, "row"),
        counted(len(table.features), "feature"),
        counted(len(dataset.results()), "setting"),
    ]


def expectation(best: Recommendation) -> tuple[str, str]:
    """The leading figure in a phrase, and what qualifies it."""
    title = SCORES[best.score].title
    if best.corrected is None:
        return f"Validation {title} {number(best.validation)}", best.correction
    interval = f"; 95% interval {span(best.interval)}" if best.interval else ""
    return f"Expect {title} {number(best.corrected)} on new data", f"corrected score{interval}"


def baseline_words(info: DatasetInfo) -> str:
    regression = info.table.task == "regression"
    return "always the mean" if regression else "always the commonest class"


def root_n(info: DatasetInfo) -> float:
    """The rule of thumb for k."""
    return math.sqrt(info.splits.train_size)


def held_out_test_words(dataset: DatasetResult) -> str | None:
    scores = dataset.recommended.test_scores
    if not scores:
        return None
    figures = ", ".join(f"{SCORES[name].title} {number(value)}" for name, value in scores.items())
    return f"{figures}, on {counted(dataset.info.test_rows, 'row')}"


def notices(record: RunResult, dataset: DatasetResult, *, warning: bool) -> list[Notice]:
    """The run's own notices go with its first dataset."""
    shared = record.manifest.notices if dataset is record.datasets[0] else []
    return [notice for notice in (*dataset.info.notices, *shared) if notice.warning == warning]


def curve_peaks(dataset: DatasetResult) -> pd.DataFrame:
    """The leaderboard with one k for each scaler, metric and vote, the recommended one first."""
    peaks = [(c.scaler, c.metric, c.vote, diagnose(c).best_k) for c in curves_of(dataset)]
    board = dataset.leaderboard().sort_values("recommended", ascending=False, kind="stable")
    is_peak = pd.MultiIndex.from_frame(board[SETTING_COLUMNS]).isin(peaks)
    return board[board["recommended"] | is_peak].drop_duplicates(list(PARTS))


def best_settings(dataset: DatasetResult) -> pd.DataFrame:
    """The peaks for a short list, which a metric that ignores the scaler must not fill."""
    board = curve_peaks(dataset)
    scalers = board["scaler"].nunique()
    alike = board.groupby(["metric", "vote", "k", "train", "validation", "se"], dropna=False)
    idle = (alike["scaler"].transform("size") == scalers) & (scalers > 1)
    return board.assign(scaler=board["scaler"].mask(idle, "any")).drop_duplicates(list(PARTS))


def answer_words(prediction: Prediction) -> str:
    if prediction.value is None:
        return "no prediction: the row has no feature"
    if isinstance(prediction.value, str):
        return shortened(prediction.value) + (" (tied)" if prediction.tied else "")
    return number(prediction.value)


def tally_words(prediction: Prediction) -> str:
    shares = prediction.shares.items()
    return listing(f"{shortened(label)} {percent(share)}" for label, share in shares if share)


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


def evidence(pair: Pair) -> str:
    """The figures behind a verdict. Empty where there was no test."""
    if pair.p_value is None or pair.p_holm is None:
        return ""
    gap = f"{shortened(pair.b)} minus {shortened(pair.a)}: {signed(pair.difference)}"
    raw, adjusted = probability(pair.p_value), probability(pair.p_holm)
    p_value = raw if raw == adjusted else f"{raw} (adjusted: {adjusted})"
    return f"{gap}, 95% interval {span(pair.interval)}, {p_value}"


def tests_used(pairs: Iterable[Pair]) -> str:
    names = dict.fromkeys(pair.test for pair in pairs if pair.test)
    return f"Test: {listing(names)}." if names else ""


def class_sizes(info: DatasetInfo) -> list[str]:
    sizes = zip(info.table.classes, info.class_counts, strict=False)
    return [f"{shortened(label)} ({count:,})" for label, count in sizes]
