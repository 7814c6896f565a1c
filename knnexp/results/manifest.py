"""What `run.json` holds. Its keys are a lasting promise: add to them, and never change one."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from knnexp.data.schema import Schema
from knnexp.messages import Notice

FORMAT = 1

Select = Literal["best", "one_se"]
Part = Literal["scaler", "metric", "vote"]
PARTS: tuple[Part, ...] = ("scaler", "metric", "vote")


def scaler_words(scaler: str) -> str:
    return "no scaling" if scaler == "none" else f"{scaler} scaling"


def parts_words(scaler: str, metric: str, vote: str) -> str:
    return f"{metric}, {scaler_words(scaler)}, {vote} vote"


class Stored(BaseModel):
    """Strict JSON, whose unknown keys are ignored so that later versions can add some."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)


class Setting(Stored):
    """One point of the sweep, by the labels that `scores.csv` uses."""

    scaler: str
    metric: str
    vote: str
    k: int

    @property
    def label(self) -> str:
        return f"k = {self.k}, {parts_words(self.scaler, self.metric, self.vote)}"


class Recommendation(Setting):
    """The setting to use on one dataset. Its figures are on `score`, the experiment's first."""

    dataset: str
    score: str
    select: Select
    validation: float
    se: float | None
    corrected: float | None  # what to expect on new data; None with too few rows to resample
    interval: tuple[float, float] | None  # 95%, around `corrected`, low end first
    correction: str  # how `corrected` was found, or why there is none
    test: float | None
    test_scores: dict[str, float | None] = {}  # every score on `dataset.test`
    specs: dict[Part, dict[str, Any]]  # what `Registry.choose` needs to give each part again
    providers: dict[Part, str]  # the plugin of each part: a key of `Manifest.plugins`


class Neighbour(Stored):
    name: str
    label: str  # its class, or its value
    distance: float
    share: float  # of the vote


class Prediction(Stored):
    """The recommended setting's answer for a row of the config's `predict:`."""

    name: str
    cells: dict[str, str] = {}  # its first few features, as written
    value: str | float | None  # a class, a regression's value, or None for a row with no feature
    tied: bool = False
    shares: dict[str, float] = {}  # the classes with most votes, largest first
    neighbours: list[Neighbour] = []  # the nearest few of those that voted


class Fingerprints(Stored):
    features: str
    labels: str
    folds: str


class Splits(Stored):
    """How the rows were split into folds."""

    method: str
    description: str
    count: int  # over all repeats
    repeats: int
    leave_one_out: bool
    train_size: float  # the mean over the folds
    held_out_size: float


class DatasetInfo(Stored):
    """One dataset of a run: how it was read and split, and what was said about it."""

    name: str
    source: str | None  # the table's absolute path; None for a plugin's table or a DataFrame
    origin: dict[str, Any] = {}  # what `predict` needs to read the table again and check it
    table: Schema
    rows: int
    test_rows: int = 0
    class_counts: list[int]  # in the order of `table.classes`; empty for regression
    splits: Splits
    fingerprints: Fingerprints
    scores: list[str]  # the first one chooses the recommended setting
    baseline: dict[str, float | None]  # always answering the commonest class, or the mean
    train_rows: str  # which rows the training curve scored, in words
    notices: list[Notice] = []
    predictions: list[Prediction] = []  # the first of the `asked` rows
    asked: int = 0


class Manifest(Stored):
    """The whole of `run.json`."""

    format: int
    name: str
    created: datetime
    version: str  # of knnexp
    plugins: dict[str, str]  # each provider's version, or the hash of its source
    libraries: dict[str, str] = {}
    config: dict[str, Any]
    notices: list[Notice] = []  # about the run as a whole; each dataset has its own
    recommended: list[Recommendation]
    datasets: list[DatasetInfo]
    scores_fingerprint: str = ""  # of the values in scores.csv, set when it is written
