"""A finished run in memory: all that the report and `compare` need, and nothing of the table.

The models behind it are in `manifest` (run.json) and `diagnostics` (diagnostics.json).
"""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from knnexp.messages import KnnexpError, suggestion
from knnexp.model.scoring.out_of_fold import OutOfFold
from knnexp.model.scoring.ranking import as_merit, tolerance
from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import PARTS
from knnexp.results.format.diagnostics import Diagnostics
from knnexp.results.format.manifest import DatasetInfo, Manifest, Recommendation, SettingLabels
from knnexp.results.held_out_rows import HeldOutRows
from knnexp.utils.arrays import Array, Floats, Ints, Mask

SETTING_COLUMNS = [*PARTS, "k"]
FIGURES = ["train", "validation", "se"]
SCORE_COLUMNS = ["dataset", "scaler", "metric", "vote", "k", "score", *FIGURES, "sampler"]
ROWS_COLUMN = "rows"  # the held-out rows behind each figure; earlier releases did not store it


@dataclass
class DatasetResult:
    """Holds one dataset's results. A setting's number is its row in `results`, for any score."""

    info: DatasetInfo
    recommended: Recommendation
    scores: pd.DataFrame  # this dataset's rows of scores.csv
    fold_scores: dict[str, Floats]  # settings × folds; empty under leave-one-out
    like_winner: Mask  # for each setting, whether it cannot be told from the best
    leaders: Ints  # the settings in `out_of_fold`: the recommended one and each part's best
    out_of_fold: OutOfFold
    diagnostics: Diagnostics | None = None  # None where the extras were skipped
    blend_folds: dict[str, Floats] = field(default_factory=dict)  # the blend's score on each fold
    blend_outcomes: OutOfFold | None = None
    # For comparisons, each score on lots of rows: of every setting, where there are no folds.
    lot_scores: dict[str, Floats] = field(default_factory=dict)
    test_lots: dict[str, Floats] = field(default_factory=dict)  # the `leaders` on the test table
    blend_test_lots: dict[str, Floats] = field(default_factory=dict)
    held_out: HeldOutRows | None = None  # only a run in memory may have them
    fold_of_row: Array | None = None  # in the first repeat; the first release did not store it

    @property
    def conditions(self) -> list[str]:
        """List the swept samplers that worsen the data on purpose.

        Earlier releases did not store them, and had only the built-in ones.
        """
        if self.info.conditions is not None:
            return self.info.conditions
        labels = self.results()["sampler"].unique()
        return [label for label in labels if label.startswith(("subsample", "label_noise"))]

    @property
    def name(self) -> str:
        """Return the dataset's name."""
        return self.info.name

    def results(self, score: str | None = None) -> pd.DataFrame:
        """Return a row for each setting, on one score (by default the first)."""
        score = score or self.recommended.score
        if score not in self._by_score:
            raise KnnexpError(
                f"The run has no score '{score}'. {suggestion(score, self._by_score)}"
            )
        return self._by_score[score]

    @property
    def score(self) -> ScoreInfo:
        """Return the first score, which chooses the recommended setting."""
        return self.info.score()

    def outcomes(self, setting: int | None = None) -> OutOfFold:
        """Return the outcomes of one of the `leaders`, or of the model that `predict` uses."""
        if setting is None and self.blend_outcomes:
            return self.blend_outcomes
        wanted = self.chosen if setting is None else setting
        return self.out_of_fold.take(np.flatnonzero(self.leaders == wanted))

    def labels(self, setting: int) -> SettingLabels:
        """Return the labels of the setting that has this number."""
        row = self.results().iloc[setting]
        curve = self.info.curve_labels(row["scaler"], row["metric"], row["vote"], row["sampler"])
        return SettingLabels(**dict(curve), k=row["k"])

    @cached_property
    def _by_score(self) -> dict[str, pd.DataFrame]:
        groups = self.scores.groupby("score", sort=False)
        return {str(score): rows.reset_index(drop=True) for score, rows in groups}

    @cached_property
    def chosen(self) -> int:
        """Find the number of the recommended setting."""
        return self.number_of(self.recommended)

    def number_of(self, labels: SettingLabels) -> int:
        """Find the number of the setting that has these labels."""
        wanted = [getattr(labels, column) for column in SETTING_COLUMNS]
        is_wanted = (self.results()[SETTING_COLUMNS] == wanted).all(axis=1)
        return int(np.flatnonzero(is_wanted)[0])

    def leaderboard(self, score: str | None = None) -> pd.DataFrame:
        """Return `results`, best first, with the columns `recommended` and `like_winner`."""
        rows = self.results(score)
        rows = rows.assign(recommended=rows.index == self.chosen, like_winner=self.like_winner)
        merits = as_merit(rows["validation"], self.info.score(score))
        # Rounding to the tolerance makes equal scores sort as equal.
        rounded_loss = -np.rint(merits / (tolerance(merits) or 1.0))
        sortable = rows.assign(loss=rounded_loss, not_recommended=~rows["recommended"])
        order = sortable.sort_values(["loss", "not_recommended", *SETTING_COLUMNS]).index
        return rows.loc[order]


@dataclass
class RunResult:
    """Holds a finished run: its manifest, and the results of each dataset."""

    manifest: Manifest
    datasets: list[DatasetResult]
    folder: Path | None = None  # where it is stored, once it is

    @property
    def name(self) -> str:
        """Return the experiment's name."""
        return self.manifest.name

    @property
    def scores(self) -> pd.DataFrame:
        """Return the table behind scores.csv."""
        return pd.concat([dataset.scores for dataset in self.datasets], ignore_index=True)

    def dataset(self, name: str | None = None) -> DatasetResult:
        """Return the results of the dataset of that name, by default the first."""
        by_name = {dataset.name: dataset for dataset in self.datasets}
        if name is not None and name not in by_name:
            raise KnnexpError(f"The run has no dataset '{name}'. {suggestion(name, by_name)}")
        return self.datasets[0] if name is None else by_name[name]
