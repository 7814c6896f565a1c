"""The pictures of a run and of a comparison."""

from matplotlib.figure import Figure

from knnexp.messages import KnnexpError, counted
from knnexp.report.charts.curves import Curves
from knnexp.report.charts.maps import DecisionMaps
from knnexp.report.charts.marks import Plate
from knnexp.report.charts.overlay import overlay
from knnexp.report.charts.ranks import rank_plate
from knnexp.report.figures.drawing import draw
from knnexp.report.wording import title_of
from knnexp.results.compare.compare_format import Comparison
from knnexp.results.result import RunResult

MOST_PLATES = 8
MOST_PANELS, PANELS_IN_A_ROW = 12, 4


def first_plates(plates: list[Plate], count: int) -> Figure:
    if count > MOST_PLATES:
        plates[
            MOST_PLATES - 1
        ].note += f" The page has {counted(count - MOST_PLATES, 'more dataset')}."
    return draw(plates[:MOST_PLATES])


def curves_figure(
    result: RunResult, dataset: str | None = None, score: str | None = None
) -> Figure:
    """Every dataset of the run, or the one named; by default on the run's first score."""
    datasets = result.datasets if dataset is None else [result.dataset(dataset)]
    plates, most = [], MOST_PANELS if len(datasets) == 1 else PANELS_IN_A_ROW
    for own in datasets[:MOST_PLATES]:
        own.results(score)  # refuses one that the run lacks
        curves = Curves(own, score or own.recommended.score)
        title = f"{title_of(result, own)}: {own.info.score(score).title} as k grows"
        plates.append(curves.plate(curves.plain, most, title))
    return first_plates(plates, len(datasets))


def maps_figure(result: RunResult, dataset: str | None = None) -> Figure:
    """The maps of one dataset; by default the first."""
    own = result.dataset(dataset)
    if own.diagnostics is None:
        raise KnnexpError("This run has no decision maps, as it skipped the report. Run it again.")
    if own.diagnostics.maps is None:
        raise KnnexpError(" ".join(["This run has no decision maps.", *own.diagnostics.skipped]))
    title = f"{title_of(result, own)}: what kNN answers at each point"
    return draw([DecisionMaps(own.diagnostics.maps, own.info.table.classes).plate(title)])


def comparison_figure(comparison: Comparison) -> Figure:
    """Over several datasets, the conclusion takes the place of their curves."""
    if comparison.across:
        return draw(
            [rank_plate(comparison.across, f"Each {comparison.by or 'run'} over the datasets")]
        )
    plates = [overlay(comparison, board) for board in comparison.boards[:MOST_PLATES]]
    return first_plates(plates, len(comparison.boards))
