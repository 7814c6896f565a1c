"""Phrases that the terminal, the pictures and the pages share."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from knnexp.messages import Notice, counted, listing
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS, Part
from knnexp.plugins.builtin import load_builtins
from knnexp.report.text import number, percent, probability, shortened, span
from knnexp.results.compare.format import Board, Comparison, Pair
from knnexp.results.format.manifest import ConfigPrediction, DatasetInfo
from knnexp.results.overfitting import KCurve, curves_of, diagnose
from knnexp.results.result import SETTING_COLUMNS, DatasetResult, RunResult

COMPONENT_KINDS: tuple[Part, ...] = (
    "metric",
    "scaler",
    "vote",
    "sampler",
)  # in the order of a glossary


def precision_reference(dataset: DatasetResult, score: str | None = None) -> float:
    """Choose the number that sets how many digits a score is written with: `like` in `number`.

    Errors of a similar size, such as RMSE and MAE, share the digits of the run's first score.
    """
    main_validation = dataset.recommended.model.validation
    score_info = dataset.info.score(score)
    if score_info.name == dataset.recommended.score:
        return main_validation
    validation = float(dataset.results(score_info.name)["validation"].to_numpy()[dataset.chosen])
    if not np.isfinite(validation):
        return main_validation
    both_are_errors = not score_info.higher_is_better and not dataset.score.higher_is_better
    if both_are_errors and main_validation / 10 < validation < 10 * main_validation:
        return main_validation
    return validation


def how_k_behaves(dataset: DatasetResult, curve: KCurve, *, brief: bool = False) -> str:
    """Say where a curve overfits and underfits, and name it if the dataset has others.

    `brief` leaves out the supporting scores.
    """
    diagnosis = diagnose(curve, precision_reference(dataset, curve.score.name))
    sentence = diagnosis.brief_sentence if brief else diagnosis.sentence
    is_only_curve = len(dataset.results()) == len(curve.k)
    if is_only_curve:
        return sentence
    return f"With {shortened(curve.labels.words, 150)}: {sentence[0].lower()}{sentence[1:]}"


def peak(curve: KCurve, best_k: int, like: float) -> str:
    """State a curve's best score, unless its error band reaches the baseline even there."""
    index = int(np.searchsorted(curve.k, best_k))
    gain = curve.gain(index)
    if gain is not None and gain <= np.nan_to_num(curve.se[index]):
        return "no better than guessing"
    return f"{number(curve.validation[index], like)} at k = {best_k:,}"


def score_axis_title(score: ScoreInfo) -> str:
    """Name a score, and say which way is better."""
    direction = "higher" if score.higher_is_better else "lower"
    return f"{score.title} ({direction} is better)"


def title_of(result: RunResult, dataset: DatasetResult) -> str:
    """Name a dataset. The only dataset of a run goes by the run's name, which its author chose."""
    return shortened(result.name if len(result.datasets) == 1 else dataset.name)


def facts(dataset: DatasetResult) -> list[str]:
    """State the task, and count the rows, the features and the settings."""
    info = dataset.info
    table = info.table
    task = f"{table.task} of {shortened(table.target)}"
    if table.classes:
        task += f" ({counted(len(table.classes), 'class')})"
    return [
        task,
        counted(info.rows, "row"),
        counted(len(table.inputs) if table.columns else info.columns or 1, "column"),
    ]


def glossary(dataset: DatasetResult) -> dict[str, str]:
    """Describe each built-in component of the sweep, by its name."""
    builtins = load_builtins()
    descriptions = {}
    for kind in COMPONENT_KINDS:
        for label in dataset.results()[kind].unique():
            name = label.partition("(")[0]
            if name != "none" and (kind, name) in builtins:
                descriptions[name] = builtins[kind, name].description
    if "majority" in descriptions and not dataset.info.table.classes:
        descriptions["majority"] = "The plain mean of the neighbours' values."
    return descriptions


def baseline(info: DatasetInfo, score: str | None = None) -> str:
    """Say what the baseline of a score predicts."""
    if not info.table.classes:
        return "always guessing the mean"
    if info.score(score).of_shares:
        return "giving each class, in every row, the probability that it has in the whole table"
    counts = np.array(info.class_counts)
    if info.costs:
        cheapest = info.table.classes[int((counts @ np.array(info.costs)).argmin())]
        return f"always guessing '{shortened(cheapest)}', which costs least"
    if info.decision_costs:
        return "always guessing one class"
    commonest = info.table.classes[int(counts.argmax())]
    return f"always guessing '{shortened(commonest)}', the commonest class"


def mistakes(error_rate: float) -> str:
    """Put a share of wrong answers as a count, in enough rows for it to show."""
    if error_rate < 1e-9:
        return "no mistake was seen"
    n_rows = 100
    while error_rate * n_rows < 2:
        n_rows *= 10
    return f"about {counted(round(error_rate * n_rows), 'mistake')} in every {n_rows:,} rows"


def notices(result: RunResult, dataset: DatasetResult) -> list[Notice]:
    """List a dataset's notices. Those of the whole run go with its first dataset."""
    if dataset is result.datasets[0]:
        return [*dataset.info.notices, *result.manifest.notices]
    return list(dataset.info.notices)


def curve_peaks(dataset: DatasetResult) -> pd.DataFrame:
    """Cut the leaderboard down to the best k of each curve, with the recommended setting first."""
    peaks = [(*curve.labels.parts, diagnose(curve).best_k) for curve in curves_of(dataset)]
    board = dataset.leaderboard().sort_values("recommended", ascending=False, kind="stable")
    is_peak = pd.MultiIndex.from_frame(board[SETTING_COLUMNS]).isin(peaks)
    return board[board["recommended"] | is_peak].drop_duplicates(list(PARTS))


def answer(prediction: ConfigPrediction) -> str:
    """Write the predicted class or number."""
    if prediction.value is None:
        return "no prediction: the row has no feature"
    if not isinstance(prediction.value, str):
        return number(prediction.value)
    label = shortened(prediction.value)
    return f"{label} (tied)" if prediction.tied else label


def tally(shares: dict[str, float]) -> str:
    """List the classes that got votes, each with its share."""
    return listing(
        f"{shortened(label)} {percent(share)}" for label, share in shares.items() if share
    )


def shared_places(voters: int, k: int) -> str:
    """Explain why more than k rows voted, if they did."""
    if voters <= k:
        return ""
    return f"{voters:,} rows vote at k = {k}: those that are equally far share the last places."


def pairs_on(comparison: Comparison, board: Board) -> list[Pair]:
    """List the pairs compared on one dataset, those of its best contenders first."""
    places = {contender.label: place for place, contender in enumerate(board.contenders)}

    def places_of(pair: Pair) -> list[int]:
        return sorted(places.get(label, len(places)) for label in (pair.a, pair.b))

    pairs = [pair for pair in comparison.pairs if pair.dataset == board.dataset]
    return sorted(pairs, key=places_of)


def leading_pairs(comparison: Comparison, board: Board) -> list[Pair]:
    """List the pairs that set a dataset's best contender against each of the others."""
    leader = board.contenders[0].label
    return [pair for pair in pairs_on(comparison, board) if leader in (pair.a, pair.b)]


def evidence(pair: Pair, board: Board) -> str:
    """Give the numbers behind a verdict, as the one ahead minus the other. Empty with no test."""
    if pair.p_value is None or pair.p_holm is None or pair.difference is None or not pair.interval:
        return ""
    if board.score_info.sign * pair.difference > 0:
        sign = 1
        subtraction = f"{shortened(pair.b)} minus {shortened(pair.a)}"
    else:
        sign = -1
        subtraction = f"{shortened(pair.a)} minus {shortened(pair.b)}"
    like = board.contenders[0].expected
    difference = number(sign * pair.difference, like)
    low, high = sorted(sign * end for end in pair.interval)
    p_value = probability(pair.p_value)
    adjusted_p_value = probability(pair.p_holm)
    text = f"{subtraction}: {difference}, 95% interval {span((low, high), like)}, {p_value}"
    if adjusted_p_value != p_value:
        text += f" (adjusted: {adjusted_p_value})"
    return text


def tests_used(pairs: Iterable[Pair]) -> str:
    """Name the statistical tests behind these pairs, if there were any."""
    names = dict.fromkeys(pair.test for pair in pairs if pair.test)
    return f"Test: {listing(names)}." if names else ""
