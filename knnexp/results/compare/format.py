"""What `compare` finds, as `compare.json` holds it."""

from knnexp.model.scoring.scorer import ScoreInfo
from knnexp.model.setting import Part
from knnexp.results.compare.expected import Basis
from knnexp.results.format.manifest import FORMAT, SettingLabels, Stored


class Standing(Stored):
    """How one contender did on one dataset."""

    label: str
    run: str
    model: str = ""  # in words: the setting, or a blend
    setting: SettingLabels  # of a blend, the best single one
    settings_tried: int
    expected: float | None  # the fair figure, on which every rank and test rests
    expected_se: float | None
    basis: Basis
    validation: float | None  # of the chosen model, which the choice has flattered
    se: float | None
    corrected: float | None  # for a run's own model only
    ks: list[int]  # the curve that the setting lies on
    train_curve: list[float | None]
    validation_curve: list[float | None]
    se_curve: list[float | None]


class Board(Stored):
    """The contenders on one dataset, best first."""

    dataset: str
    family: str  # the same for all levels of a swept dataset
    score: str
    score_info: ScoreInfo
    has_unit: bool  # the score is an error in the target's unit
    baseline: float | None
    contenders: list[Standing]


class Pair(Stored):
    """The test of two contenders on one dataset."""

    a: str
    b: str
    dataset: str
    score: str
    paired: bool
    difference: float | None  # b minus a; None where they have no score in common
    interval: tuple[float, float] | None = None  # 95%, for the difference
    p_value: float | None = None  # None when unpaired
    p_holm: float | None = None  # allows for the number of pairs; the verdict rests on it
    test: str | None = None  # the test's name
    better: str | None = None  # `a` or `b`'s label, where the gap is more than noise
    verdict: str  # in words; when unpaired, says why


class Difference(Stored):
    """Something that is not the same in all the runs."""

    section: str  # "config", "data" or "plugins"
    key: str
    values: list[str]  # for each of `Comparison.runs`


class Rank(Stored):
    """A contender's mean rank over the datasets."""

    label: str
    mean_rank: float  # 1 is best
    wins: int
    datasets: int


class AcrossPair(Stored):
    """The test of two contenders over the datasets."""

    a: str  # the one with the better mean rank
    b: str
    p_value: float  # of Wilcoxon's signed-rank test
    p_holm: float
    better: str | None


class Across(Stored):
    """The contenders over three or more datasets."""

    datasets: list[str]  # with a row for each level of a swept dataset or condition
    score_info: list[ScoreInfo]  # of each dataset
    contenders: list[str]  # by mean rank
    scores: list[list[float]]  # datasets × contenders: the fair figures
    standard_errors: list[list[float | None]]
    ranks: list[list[float]]
    independent_datasets: int  # the levels of one dataset count once, here and in all below
    mean_ranks: list[float]
    friedman_statistic: float  # corrected for tied ranks
    friedman_p: float
    critical_difference: float  # of two mean ranks, by Nemenyi's test; no verdict rests on it
    pairs: list[AcrossPair]
    groups: list[list[str]]  # two contenders share a group exactly if neither is `better`
    verdict: str


class Comparison(Stored):
    """The whole of `compare.json`."""

    format: int = FORMAT
    runs: list[str]
    by: Part | None
    boards: list[Board]
    pairs: list[Pair]
    differences: list[Difference]
    ranks: list[Rank]  # best first; empty unless there are several datasets
    across: Across | None
    warnings: list[str]  # the runs' own
    notes: list[str]
