"""A finished run in memory: all that the report and `compare` need, and nothing of the table.

The models behind it are in `manifest` (run.json) and `diagnostics` (diagnostics.json).
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from knnexp.analysis.recommend import as_merit, tolerance
from knnexp.engine.arrays import Flags, Floats, Ints
from knnexp.messages import KnnexpError, suggestion
from knnexp.results.diagnostics import Diagnostics
from knnexp.results.manifest import PARTS, DatasetInfo, Manifest, Recommendation
from knnexp.scoring.out_of_fold import OutOfFold

SETTING_COLUMNS = [*PARTS, "k"]
SCORE_COLUMNS = ["dataset", *SETTING_COLUMNS, "score", "train", "validation", "se"]


@dataclass
class DatasetResult:
    """One dataset's results. A setting's number is its row in `results(score)`, for any score."""

    info: DatasetInfo
    recommended: Recommendation
    scores: pd.DataFrame  # this dataset's rows of scores.csv
    fold_scores: dict[str, Floats]  # settings × folds; empty under leave-one-out
    like_winner: Flags  # for each setting, whether it cannot be told from the best
    leaders: Ints  # the settings in `out_of_fold`: the recommended one and each part's best
    out_of_fold: OutOfFold
    diagnostics: Diagnostics | None = None  # None where the extras were skipped

    @property
    def name(self) -> str:
        return self.info.name

    def results(self, score: str | None = None) -> pd.DataFrame:
        """A row for each setting, on one score (by default the first)."""
        score = score or self.recommended.score
        if score not in self._by_score:
            raise KnnexpError(
                f"The run has no score '{score}'. {suggestion(score, self._by_score)}"
            )
        return self._by_score[score]

    @cached_property
    def _by_score(self) -> dict[str, pd.DataFrame]:
        groups = self.scores.groupby("score", sort=False)
        return {str(score): rows.reset_index(drop=True) for score, rows in groups}

    @cached_property
    def chosen(self) -> int:
        """The number of the recommended setting."""
        wanted = [getattr(self.recommended, column) for column in SETTING_COLUMNS]
        return int(np.flatnonzero((self.results()[SETTING_COLUMNS] == wanted).all(axis=1))[0])

    def leaderboard(self, score: str | None = None) -> pd.DataFrame:
        """`results`, best first, with the columns `recommended` and `like_winner`."""
        rows = self.results(score)
        rows = rows.assign(recommended=rows.index == self.chosen, like_winner=self.like_winner)
        score = score or self.recommended.score
        merits = as_merit(rows["validation"], score)
        loss = -np.rint(merits / (tolerance(merits, score) or 1.0))
        order = rows.assign(loss=loss, other=~rows["recommended"])
        return rows.loc[order.sort_values(["loss", "other", *SETTING_COLUMNS]).index]


@dataclass
class RunResult:
    manifest: Manifest
    datasets: list[DatasetResult]
    folder: Path | None = None  # where it is stored, once it is

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def scores(self) -> pd.DataFrame:
        """The table behind scores.csv."""
        return pd.concat([dataset.scores for dataset in self.datasets], ignore_index=True)

    def dataset(self, name: str | None = None) -> DatasetResult:
        """The dataset of that name; by default the first."""
        by_name = {dataset.name: dataset for dataset in self.datasets}
        if name is not None and name not in by_name:
            raise KnnexpError(f"The run has no dataset '{name}'. {suggestion(name, by_name)}")
        return self.datasets[0] if name is None else by_name[name]
