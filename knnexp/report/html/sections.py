"""The report's tables and choices of curves, as plain values for its templates."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from knnexp.plugins.builtin import load_builtins
from knnexp.report import wording
from knnexp.report.charts.curves import Curves
from knnexp.report.charts.marks import Plate
from knnexp.results.result import DatasetResult

LEADERS, LEADERS_ON_OTHER_SCORES, MOST_PEAKS = 100, 10, 200
MOST_PANELS, MOST_POINTS = 120, 20_000  # on a page, over all its datasets
PANELS_OF_A_CHOICE = 24


class CurveChoice(NamedTuple):
    selected: dict[str, str]  # the value of each select
    plate: Plate


def curve_choices(dataset: DatasetResult, datasets: int) -> Iterator[CurveChoice]:
    """The plain curves first, and then the best other choices, while the page has room."""
    every = {score: Curves(dataset, score) for score in dataset.info.scores}
    plain, board = every[dataset.recommended.score].plain, dataset.leaderboard()
    others = board[["scaler", "vote", "sampler"]].drop_duplicates().itertuples(index=False)
    panels, points = MOST_PANELS / datasets, MOST_POINTS / datasets
    for scaler, vote, sampler in dict.fromkeys(
        [(plain.scaler, plain.vote, plain.sampler), *map(tuple, others)]
    ):
        for score, curves in every.items():
            plate = curves.plate(
                dataset.info.curve_labels(scaler, plain.metric, vote, sampler), PANELS_OF_A_CHOICE
            )
            yield CurveChoice(
                {"score": score, "scaler": scaler, "vote": vote, "sampler": sampler}, plate
            )
            panels -= len(plate.charts)
            points -= sum(len(chart.readout) for chart in plate.charts)
        if min(panels, points) <= 0:
            return


def leaders(dataset: DatasetResult) -> list[dict[Any, Any]]:
    """The best settings on each score, and the best k of each combination."""
    board, peaks = dataset.leaderboard(), wording.curve_peaks(dataset).index[:MOST_PEAKS]
    board = board.assign(place=range(1, len(board) + 1), peak=board.index.isin(peaks))
    listed, others = board["peak"] | (board["place"] <= LEADERS), dataset.info.scores[1:]
    for score in others:
        listed |= board.index.isin(dataset.leaderboard(score).index[:LEADERS_ON_OTHER_SCORES])
    rows = board[listed].to_dict("index")
    figures = {score: dataset.results(score)["validation"].to_dict() for score in others}
    return [
        row | {"others": [figures[score][number] for score in others]}
        for number, row in rows.items()
    ]


def glossary(dataset: DatasetResult) -> dict[str, str]:
    """What each built-in of the sweep is."""
    kinds, known = ("metric", "scaler", "vote", "sampler"), load_builtins()
    names = (
        (kind, label.partition("(")[0])
        for kind in kinds
        for label in dataset.results()[kind].unique()
    )
    return {
        name: known[kind, name].description
        for kind, name in names
        if (kind, name) in known and name != "none"
    }
