"""`knnexp.compare`: comparisons from Python."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from knnexp.api.run import Run, StrPath
from knnexp.messages import KnnexpError, suggestion
from knnexp.model.setting import PARTS, Part
from knnexp.report.wording import leading_pairs
from knnexp.results.compare.compare import compare as compare_results
from knnexp.results.compare.format import Comparison
from knnexp.results.store.folder import open_run, open_runs_to_compare

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ComparisonResult:
    """What `knnexp.compare` found.

    Attributes:
        details: All that `compare.json` holds, such as `details.pairs` and `details.across`.
    """

    def __init__(self, details: Comparison) -> None:
        self.details = details

    @property
    def table(self) -> pd.DataFrame:
        """Datasets × contenders: the score that each can be expected to get on new rows."""
        boards = self.details.boards
        rows = [{one.label: one.expected for one in board.contenders} for board in boards]
        index = pd.Index([board.dataset for board in boards], name="dataset")
        table = pd.DataFrame(rows, index=index, dtype=float)
        ranked = [rank.label for rank in self.details.ranks]
        return table[list(dict.fromkeys([*ranked, *table.columns]))]

    @property
    def verdict(self) -> str:
        """The conclusion in words: over the datasets, or else of each leader against the rest."""
        details = self.details
        if details.across:
            return details.across.verdict
        sentences = []
        for board in details.boards:
            place = f"On {board.dataset}: " if len(details.boards) > 1 else ""
            sentences += [place + pair.verdict for pair in leading_pairs(details, board)]
        return " ".join(sentences or details.notes[:1])

    def plot(self) -> "Figure":
        """Draw the diagram of mean ranks or, on one or two datasets, the contenders' scores."""
        from knnexp.report.figures.pictures import comparison_figure

        return comparison_figure(self.details)

    def save(self, folder: StrPath) -> None:
        """Write the page, the pictures and the tables, as `knnexp compare --out` does."""
        from knnexp.report.write import write_comparison

        write_comparison(self.details, Path(folder))

    def __repr__(self) -> str:
        return f"{self.table}\n{self.verdict}"

    def _repr_html_(self) -> str:
        from knnexp.report.html.page import comparison_notebook_html

        return comparison_notebook_html(self.details, self.table, self.verdict)


def compare(
    *runs: Run | StrPath, by: Part | None = None, score: str | None = None
) -> ComparisonResult:
    """Compare runs, each on rows that did not choose its model.

    Args:
        runs: `Run`s, run folders, or `results/<name>` for the latest run of that name.
        by: `"metric"`, `"scaler"`, `"vote"` or `"sampler"`, to compare those within the runs.
        score: A stored score to compare on; by default, the first that all runs have.
    """
    if by is not None and by not in PARTS:
        raise KnnexpError(f"`by` cannot be {by!r}. {suggestion(str(by), PARTS)}")
    if not runs or not all(isinstance(run, Run | str | PathLike) for run in runs):
        raise KnnexpError("Give runs or their folders, one after another: compare(first, second).")
    paths = [Path(run) for run in runs if not isinstance(run, Run)]
    if len(paths) == len(runs):
        results = open_runs_to_compare(paths, within_runs=by is not None)
    else:
        results = [run._result if isinstance(run, Run) else open_run(Path(run)) for run in runs]
    return ComparisonResult(compare_results(results, by, score))
