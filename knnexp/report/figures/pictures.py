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
from knnexp.results.compare.format import Comparison
from knnexp.results.result import RunResult

MAX_PLATES = 8
MAX_PANELS_OF_LONE_DATASET = 12
MAX_PANELS_PER_DATASET = 4


def draw_first_plates(plates: list[Plate], total: int, noun: str = "dataset") -> Figure:
    """Draw as many plates as one picture holds, and say how many of `total` are left out."""
    plates = plates[:MAX_PLATES]
    if total > MAX_PLATES:
        omitted = counted(total - MAX_PLATES, f"more {noun}")
        plates[-1].note += f" The page has {omitted}."
    return draw(plates)


def curves_figure(
    result: RunResult, dataset: str | None = None, score: str | None = None
) -> Figure:
    """Draw the scores over k of every dataset, or of the one named.

    The score is by default the run's first.
    """
    datasets = result.datasets if dataset is None else [result.dataset(dataset)]
    max_panels = MAX_PANELS_OF_LONE_DATASET if len(datasets) == 1 else MAX_PANELS_PER_DATASET
    plates = []
    for dataset_result in datasets[:MAX_PLATES]:
        dataset_result.results(score)  # refuses a score that the run lacks
        curves = Curves(dataset_result, score or dataset_result.recommended.score)
        score_title = dataset_result.info.score(score).title
        title = f"{title_of(result, dataset_result)}: {score_title} as k grows"
        plates.append(curves.plate(curves.plain, max_panels, title))
    return draw_first_plates(plates, len(datasets))


def maps_figure(result: RunResult, dataset: str | None = None) -> Figure:
    """Draw the decision maps of one dataset, by default the first."""
    dataset_result = result.dataset(dataset)
    diagnostics = dataset_result.diagnostics
    if diagnostics is None:
        raise KnnexpError(
            "This run has no decision maps, as it skipped the report. Run it again with "
            "report=True, or on the command line without --no-report."
        )
    if diagnostics.maps is None:
        raise KnnexpError(" ".join(["This run has no decision maps.", *diagnostics.skipped]))
    maps = DecisionMaps(diagnostics.maps, dataset_result.info.table.classes)
    title = f"{title_of(result, dataset_result)}: what kNN answers at each point"
    return draw([maps.plate(title)])


def comparison_figure(comparison: Comparison) -> Figure:
    """Draw the contenders' curves, or their mean ranks if they were tested across datasets."""
    if comparison.across:
        return draw([rank_plate(comparison.across)])
    plates = [overlay(comparison, board) for board in comparison.boards[:MAX_PLATES]]
    return draw_first_plates(plates, len(comparison.boards))
