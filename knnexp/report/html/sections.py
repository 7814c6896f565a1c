"""The report's tables and choices of curves, as plain values for its templates."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from knnexp.model.setting import PARTS
from knnexp.report import wording
from knnexp.report.charts.curves import Curves
from knnexp.report.charts.marks import Plate
from knnexp.results.format.diagnostics import ThresholdCurves
from knnexp.results.result import DatasetResult

MAX_LEADERS = 100
MAX_LEADERS_ON_OTHER_SCORES = 10
MAX_PEAKS = 200
MAX_PANELS_PER_PAGE = 120
MAX_POINTS_PER_PAGE = 20_000
MAX_PANELS_PER_CHOICE = 24


class CurveChoice(NamedTuple):
    """The curves that the page shows for one state of its drop-down lists."""

    selected: dict[str, str]  # the value of each list
    plate: Plate


def curve_choices(dataset: DatasetResult, dataset_count: int) -> Iterator[CurveChoice]:
    """Yield the plain curves, and then the best other choices while the page has room."""
    curves_by_score = {score: Curves(dataset, score) for score in dataset.info.scores}
    plain = curves_by_score[dataset.recommended.score].plain
    ranked = dataset.leaderboard().drop_duplicates(["scaler", "vote", "sampler"])
    best_metrics = {(plain.scaler, plain.vote, plain.sampler): plain.metric}
    if dataset.recommended.plain:  # the other curves of a tuned run teach nothing about k
        ranked = ranked[:0]
    for scaler, metric, vote, sampler in ranked[list(PARTS)].to_numpy().tolist():
        best_metrics.setdefault((scaler, vote, sampler), metric)

    panels_left = MAX_PANELS_PER_PAGE / dataset_count
    points_left = MAX_POINTS_PER_PAGE / dataset_count
    for (scaler, vote, sampler), best_metric in best_metrics.items():
        labels = dataset.info.curve_labels(scaler, plain.metric, vote, sampler)
        if not curves_by_score[dataset.recommended.score].has_curve(labels):
            labels = dataset.info.curve_labels(scaler, best_metric, vote, sampler)
        for score, curves in curves_by_score.items():
            plate = curves.plate(labels, MAX_PANELS_PER_CHOICE)
            selected = {"score": score, "scaler": scaler, "vote": vote, "sampler": sampler}
            yield CurveChoice(selected, plate)
            panels_left -= len(plate.charts)
            points_left -= sum(len(chart.readout) for chart in plate.charts)
        if panels_left <= 0 or points_left <= 0:
            return


def leaders(dataset: DatasetResult) -> list[dict[Any, Any]]:
    """List the leaderboard's rows: the best settings on each score, and each curve's best k.

    Each row gains its `place`, whether it is a curve's `peak`, and its other scores as `others`.
    """
    board = dataset.leaderboard()
    peak_settings = wording.curve_peaks(dataset).index[:MAX_PEAKS]
    board = board.assign(place=range(1, len(board) + 1), peak=board.index.isin(peak_settings))
    is_listed = board["peak"] | (board["place"] <= MAX_LEADERS)
    other_validations = []
    for score in dataset.info.scores[1:]:
        best_settings = dataset.leaderboard(score).index[:MAX_LEADERS_ON_OTHER_SCORES]
        is_listed |= board.index.isin(best_settings)
        other_validations.append(dataset.results(score)["validation"].to_dict())

    # A metric that ignores the scaler has the same figures under each.
    ignores_scaler = board["metric"].isin(dataset.info.unscaled) & (board["sampler"] == "none")
    repeats_another = ignores_scaler & board.duplicated(["metric", "vote", "k", "sampler"])
    rows = board[is_listed & (~repeats_another | board["recommended"])].to_dict("index")
    for setting, row in rows.items():
        row["others"] = [validation[setting] for validation in other_validations]
    return list(rows.values())


class ThresholdRow(NamedTuple):
    """What one threshold does with the rows."""

    threshold: float
    called: int
    caught: int


def threshold_rows(curves: ThresholdCurves) -> list[ThresholdRow]:
    """List every threshold, with the rows that it calls positive and those that it catches."""
    counts = zip(curves.thresholds, curves.called, curves.caught, strict=False)
    return [ThresholdRow(*row) for row in counts]
