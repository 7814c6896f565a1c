"""What `diagnostics.json` holds: the report's extras for the chosen model.

Each part has a `note`: a sentence or two on how it was made and what was sampled.
"""

import base64
import zlib
from functools import cached_property

import numpy as np
from pydantic import Field

from knnexp.results.format.manifest import Stored
from knnexp.utils.arrays import Array, Floats

TIED = -1  # a map cell where the vote is tied
VALUE_LEVELS = 255  # a regression's map is rounded to this many steps
CELL_TYPE = "<i4"


class AskedPoint(Stored):
    """Places a row of the config's `predict:` on the maps."""

    name: str
    x: float
    y: float
    neighbours: dict[int, list[int]]  # for each k, indices of the points; empty on a large table


class Maps(Stored):
    """Holds what kNN predicts all over a plane, at several k."""

    note: str
    projected: bool  # the axes are principal components, not columns
    x_label: str
    y_label: str
    x_range: tuple[float, float]  # the outer edges of the cells
    y_range: tuple[float, float]
    ks: list[int]  # the slider's stops, ascending
    panels: list[tuple[int, str]]  # up to three of `ks`, with a caption such as "overfits"
    side: int  # cells along each axis
    cells: str  # see `pack_cells`; read it with `grid`
    value_range: tuple[float, float] | None = None  # regression only
    x: list[float]  # the training rows that vote
    y: list[float]
    target: list[float]  # their class numbers, or values
    names: list[str]  # empty on a large table
    asked: list[AskedPoint]

    def grid(self, k: int) -> Floats:
        """Unpack one map as [y, x], lowest y first: class numbers (or `TIED`), or values."""
        cells = self._grids[self.ks.index(k)].astype(np.float64)
        if self.value_range is not None:
            low, high = self.value_range
            cells = low + cells * ((high - low) / VALUE_LEVELS)
        return np.asarray(cells)

    @cached_property
    def _grids(self) -> Array:
        raw_bytes = zlib.decompress(base64.b64decode(self.cells))
        cells = np.frombuffer(raw_bytes, CELL_TYPE)
        return cells.reshape(len(self.ks), self.side, self.side)


def pack_cells(cells: Array) -> str:
    """Compress whole numbers, as [k, y, x], into the text that `Maps.cells` keeps."""
    compressed = zlib.compress(cells.astype(CELL_TYPE).tobytes())
    return base64.b64encode(compressed).decode()


class ClassScore(Stored):
    """Holds one class's precision, recall and F1."""

    label: str
    rows: int
    precision: float | None  # None for a class that was never predicted
    recall: float
    f1: float


class ConfusedPair(Stored):
    """Counts the rows of one class that were predicted as another."""

    actual: str
    predicted: str
    rows: float
    share: float  # of the actual class


class Confusion(Stored):
    """Counts held-out rows by true and predicted class. A tied vote splits its row."""

    note: str
    labels: list[str]  # with many classes: those that do worst, then one for all the others
    counts: list[list[float]]  # [true][predicted]
    classes: list[ClassScore]  # every class that was held out
    pairs: list[ConfusedPair] = Field(default_factory=list)  # the worst
    pooled: bool = False  # the last label stands for several classes


class Residuals(Stored):
    """Holds held-out values beside their predictions."""

    note: str
    actual: list[float]
    predicted: list[float]


class TiedVotes(Stored):
    """Records how often the vote was tied."""

    note: str
    tied: float
    rows: int


class Contradiction(Stored):
    """Describes a row whose neighbours disagree with its target."""

    name: str
    line: int | None = None
    actual: str
    predicted: str
    strength: float  # the share of the vote against its label; for regression, the error's size
    shown: dict[str, str] = Field(default_factory=dict)  # its cells in the columns under `show`
    picture: str | None = Field(None, pattern=r"^[A-Za-z0-9+/=]*$")  # a PNG file in base 64


class Contradictions(Stored):
    """Lists the rows that their neighbours most disagree with, which may be mislabelled."""

    note: str
    rows: list[Contradiction]
    total: int | None = None  # of which `rows` are the worst


class ColumnImportance(Stored):
    """Holds one column's permutation importance."""

    name: str
    loss: float  # how much worse the score gets with the column shuffled; positive is worse
    se: float | None


class Importance(Stored):
    """Lists the columns' held-out permutation importances, largest first."""

    note: str
    score: str
    columns: list[ColumnImportance]

    @property
    def beyond_noise(self) -> list[ColumnImportance]:
        """The columns whose loss is over two standard errors."""
        return [column for column in self.columns if column.loss > 2 * (column.se or 0)]


class ThresholdCurves(Stored):
    """Holds the ROC, precision-recall, calibration and cost curves of two classes."""

    false_alarms: list[float]  # the share of the negative rows that are called positive
    recall: list[float]
    precision: list[float]
    mean_share: list[float]  # in each tenth of the shares' range that has rows
    observed: list[float]  # the share of those rows that are positive
    thresholds: list[float]
    cost: list[float]  # of a row, at each of `thresholds`
    # Earlier releases did not store these.
    called: list[int] = Field(default_factory=list)  # the rows that each threshold calls positive
    caught: list[int] = Field(default_factory=list)  # those of them that are positive
    positives: int | None = None
    top_tenth: float | None = None  # the share of the positives among the likeliest tenth of rows


class Diagnostics(Stored):
    """Holds the extras. One is None if it does not apply, or for a reason given in `skipped`."""

    maps: Maps | None = None
    confusion: Confusion | None = None
    residuals: Residuals | None = None
    tied_votes: TiedVotes | None = None
    contradictions: Contradictions | None = None
    importance: Importance | None = None
    thresholds: ThresholdCurves | None = None
    skipped: list[str] = Field(default_factory=list)
