"""What `run.json` holds. Its keys are a lasting promise: add to them, and never change one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from knnexp.data.schema import Schema
from knnexp.data.table import Table
from knnexp.messages import Notice
from knnexp.model.scoring.scorer import ScoreInfo, Scorer
from knnexp.model.serving.neighbour import Neighbour
from knnexp.model.setting import Part, Setting
from knnexp.model.setting_words import curve_words, scaler_matters
from knnexp.plugins.builtin import builtin
from knnexp.plugins.components import Score
from knnexp.plugins.registry import BUILTIN

FORMAT = 1

Select = Literal["best", "one_se", "blend"]


class Stored(BaseModel):
    """The base of stored JSON. Unknown keys are ignored, so that later versions can add some."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)


class CurveLabels(Stored):
    """Names a curve, which is a setting without its k, by the labels that `scores.csv` uses."""

    scaler: str
    metric: str
    vote: str
    sampler: str = "none"
    scales: bool = True  # false where a scaler other than `none` has no effect
    averages: bool = False  # true in a regression, whose vote is a mean

    @classmethod
    def of(
        cls, parts: Sequence[str], unscaled_metrics: Sequence[str], averages: bool
    ) -> "CurveLabels":
        """Make the labels from those of the scaler, metric, vote and sampler, in that order."""
        scaler, metric, vote, sampler = parts
        scales = metric not in unscaled_metrics or sampler != "none" or scaler == "none"
        return cls(
            scaler=scaler,
            metric=metric,
            vote=vote,
            sampler=sampler,
            scales=scales,
            averages=averages,
        )

    @property
    def parts(self) -> tuple[str, ...]:
        """Return the labels of the scaler, metric, vote and sampler."""
        return self.scaler, self.metric, self.vote, self.sampler

    @property
    def words(self) -> str:
        """Describe the parts in words, without a scaler that has no effect."""
        scaler = self.scaler if self.scales else None
        return curve_words(scaler, self.metric, self.vote, self.sampler, self.averages)


class SettingLabels(CurveLabels):
    """Names one setting of the sweep: its parts and its k."""

    k: int

    @property
    def label(self) -> str:
        """Describe the setting in words."""
        return f"k = {self.k}, {self.words}"


class StoredSetting(SettingLabels):
    """Holds a setting's labels, and all that is needed to build it again."""

    specs: dict[Part, dict[str, Any]]  # what `Registry.choose` needs to give each part again
    providers: dict[Part, str]  # the plugin of each part: a key of `Manifest.plugins`

    @staticmethod
    def keys_of(setting: Setting, table: Table) -> dict[str, Any]:
        """Return the values of this class's fields for a setting."""
        parts = setting.parts.items()
        labels = {part: choice.label for part, choice in parts}
        return labels | {
            "k": setting.k,
            "averages": not table.classes,
            "scales": scaler_matters(setting, table),
            "specs": {part: choice.spec for part, choice in parts},
            "providers": {part: choice.provider for part, choice in parts},
        }


class Member(StoredSetting):
    """Holds one setting of a blend, with its weight."""

    weight: float


class Figures(Stored):
    """Records how a model did on the experiment's first score."""

    validation: float
    se: float | None
    corrected: float | None  # what to expect on new data; None with too few rows to resample
    interval: tuple[float, float] | None  # 95%, around `corrected`, low end first
    correction: str  # how `corrected` was found, or why there is none
    test: float | None
    test_scores: dict[str, float | None] = {}  # every score on `dataset.test`

    @property
    def expected(self) -> float:
        """The score to expect on new data: the corrected one, if there is one."""
        return self.validation if self.corrected is None else self.corrected


class Blend(Figures):
    """Records a weighted blend of settings, and how it did."""

    members: list[Member]  # the heaviest first
    scores: dict[str, float | None]  # every validation score

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        weights = [member.weight for member in self.members]
        if not math.isclose(sum(weights), 1) or min(weights) <= 0:
            raise ValueError("the weights of a blend's members must be above 0, and add up to 1")
        return self

    @property
    def label(self) -> str:
        """Describe the blend in words."""
        if len(self.members) > 1:
            return f"a blend of {len(self.members)} settings"
        return self.members[0].label


class PlainSetting(Figures, StoredSetting):
    """Records a tuned run's best plain setting, which answers the question of which k."""


class Recommendation(Figures, StoredSetting):
    """Records the single setting chosen for a dataset, and any blend that is used in its place."""

    dataset: str
    score: str
    select: Select
    blend: Blend | None = None
    plain: PlainSetting | None = None  # only in a tuned run
    threshold: float | None = None  # with costs: predict positive from this probability on

    @property
    def model(self) -> "Blend | Recommendation":
        """Return the model that `predict` uses."""
        return self.blend or self

    @property
    def members(self) -> list[Member]:
        """List the settings that `predict` uses, with their weights."""
        if self.blend:
            return self.blend.members
        setting_fields = self.model_dump(include=set(StoredSetting.model_fields))
        return [Member(**setting_fields, weight=1.0)]


class OtherFigure(Stored):
    """Records the model's score under other conditions than those of the headline."""

    value: float
    interval: tuple[float, float] | None = None
    terms: str  # as in "without 'casual'"


class OtherSplit(Stored):
    """Records the score to expect for another kind of new row than the headline's."""

    method: str  # group, time or shuffle
    column: str | None
    value: float


class Reference(Stored):
    """Compares another kind of model with the kNN, on the same held-out rows."""

    name: str
    score: float
    ours: float  # on the same folds
    folds: int
    lead: Literal["theirs", "ours", "neither"]  # by more than noise


class ConfigPrediction(Stored):
    """Records the model's prediction for a row of the config's `predict:`."""

    name: str
    cells: dict[str, str] = {}  # its first few features, as written
    value: str | float | None  # a class, a regression's value, or None for a row with no feature
    tied: bool = False
    shares: dict[str, float] = {}  # the classes with most votes, largest first
    neighbours: list[Neighbour] = []  # the nearest few of those that voted
    voters: int | None = None  # how many voted


class Fingerprints(Stored):
    """Holds the hashes that tell whether two runs had the same data and folds."""

    features: str
    labels: str
    folds: str


class Splits(Stored):
    """Records how the rows were split into folds."""

    method: str
    description: str
    count: int  # over all repeats
    repeats: int
    leave_one_out: bool
    train_size: float  # the mean over the folds
    held_out_size: float
    column: str | None = None  # that the folds go by
    reason: str | None = None  # why `auto` did not shuffle the rows

    @property
    def has_several_folds(self) -> bool:
        """Tell whether each repeat has several folds, with a stored score for each."""
        return not self.leave_one_out and self.count > self.repeats


class DatasetInfo(Stored):
    """Records how one dataset was read and split, and what was said about it."""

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
    predictions: list[ConfigPrediction] = []  # the first of the `asked` rows
    asked: int = 0
    columns: int | None = None  # of the rows, where the schema does not list them
    unscaled: list[str] = []  # the metrics for which the scaler plays no part
    score_info: dict[str, ScoreInfo] = {}
    positive: int | None = None  # the number of the class that precision and recall are about
    costs: list[list[float]] | None = None  # actual × predicted
    decision_costs: list[list[float]] | None = None  # in their place, for a class-wise score
    conditions: list[str] | None = None  # the samplers that worsen the data on purpose
    providers: dict[Part, dict[str, str]] = {}  # the plugin of each swept component, by its label
    test_fingerprint: str | None = None  # of the test table's labels
    shuffled: OtherFigure | None = None  # on shuffled folds, where `auto` chose others
    other_splits: list[OtherSplit] = []
    cautious: OtherFigure | None = None  # without the columns that may give the target away
    references: dict[str, float] = {}  # other models' validation scores
    reference_tests: list[Reference] = []

    @model_validator(mode="after")
    def _match_shuffled_with_other_splits(self) -> Self:
        """Fill in either key from the other, since 0.2.0 stored only `shuffled`."""
        if self.shuffled and not self.other_splits:
            self.other_splits = [
                OtherSplit(method="shuffle", column=None, value=self.shuffled.value)
            ]
        for split in self.other_splits:
            if split.method == "shuffle" and not self.shuffled:
                self.shuffled = OtherFigure(value=split.value, terms="on shuffled folds")
        return self

    def score(self, name: str | None = None) -> ScoreInfo:
        """Describe a score, by default the first.

        Runs of the first release have no `score_info`, and use only built-in scores.
        """
        name = name or self.scores[0]
        return self.score_info.get(name) or self.builtin_scorer(name).info

    def curve_labels(self, scaler: str, metric: str, vote: str, sampler: str) -> CurveLabels:
        """Make a curve's labels, noting whether its scaler has any effect on this dataset."""
        return CurveLabels.of(
            (scaler, metric, vote, sampler), self.unscaled, not self.table.classes
        )

    def builtin_scorer(self, name: str) -> Scorer:
        """Make the scorer of a built-in score for this dataset."""
        choice = builtin(Score, name.removeprefix(f"{BUILTIN}/"))
        scorer = Scorer.of(choice, len(self.table.classes), self.positive, None)
        return replace(scorer, name=name)


class Manifest(Stored):
    """Holds the whole of `run.json`."""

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
