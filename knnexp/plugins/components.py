"""The kinds of component that a plugin can offer.

A component's functions take their data first. Any further parameter is filled by name, from the
component's options, from the values that its `fit` returned, or from what the engine offers.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, get_args
from uuid import uuid4

from pydantic import BaseModel, ConfigDict

from knnexp.engine.search.bounds import Bound, Norm
from knnexp.messages import KnnexpError, listing
from knnexp.utils.arrays import Array, Floats, Ints, Mask, RowKind, Rows, Task, take_rows

if TYPE_CHECKING:
    import pandas as pd

Fit = Callable[..., Mapping[str, Any]]
Combine = Literal["sum", "max", "mean"]
Categories = Literal["differ", "one_hot", "codes"]

BALANCED = "balanced"
NAME = re.compile(r"\w[\w.-]*")


class Options(BaseModel):
    """A base for a component's options. Any pydantic model will do."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class NearestSearch(Protocol):
    """The neighbour search that `Training.nearest` offers."""

    def __call__(
        self, rows: Floats, queries: Floats, k: int, metric: str = "euclidean"
    ) -> tuple[Floats, Ints]:
        """Return the distances and indices of each query's k nearest rows, both queries × k."""


def _search_unavailable(
    rows: Floats, queries: Floats, k: int, metric: str = "euclidean"
) -> tuple[Floats, Ints]:
    raise KnnexpError(
        "This `Training` was made without a neighbour search, so `training.nearest` cannot be "
        "called. Make it with `Training(..., nearest=knnexp.nearest)`."
    )


@dataclass(frozen=True)
class Training:
    """The training rows of one fold: all that a `fit` step may see.

    Attributes:
        rows: The features, rows × columns.
        target: Class numbers from 0, or a regression's values. None in `knnexp.nearest`.
        classes: The number of classes, or 0 for regression.
        categorical: For each column, whether it holds category codes.
        weights: The weight of each column.
        seed: The seed for any random draw.
        positions: Where the rows are in their source, and so their columns in `distances`.
        nearest: `nearest(rows, queries, k, metric="euclidean")` returns distances and indices as
            `knnexp.nearest` does. It takes dense arrays and the name of a built-in metric, and
            runs on one thread.
    """

    rows: Rows
    target: Array | None
    classes: int
    categorical: Mask
    weights: Floats
    seed: int = 0
    positions: Ints | None = None
    nearest: NearestSearch = field(default=_search_unavailable, repr=False, compare=False)

    def take(self, rows: Ints) -> "Training":
        """Return a copy that holds only the rows with these indices."""
        target = None if self.target is None else self.target[rows]
        positions = None if self.positions is None else self.positions[rows]
        return replace(self, rows=take_rows(self.rows, rows), target=target, positions=positions)


@dataclass(frozen=True)
class Component:
    """The fields and checks that all kinds of component share."""

    kind: ClassVar[str]

    name: str
    _: KW_ONLY
    description: str = ""
    options: type[BaseModel] | None = None
    tasks: tuple[Task, ...] = ("classification", "regression")
    # Stands for the code of a component that no plugin provides, and so has no source to hash.
    identity: str = field(
        default_factory=lambda: uuid4().hex, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        self._require(
            isinstance(self.name, str) and NAME.fullmatch(self.name),
            "a name holds only letters, digits, '_', '.' and '-'",
        )
        self._require(
            self.tasks and set(self.tasks) <= set(get_args(Task)),
            f"`tasks` must be a tuple of one or both of {listing(get_args(Task))}",
        )
        if self.options is not None:
            is_model = isinstance(self.options, type) and issubclass(self.options, BaseModel)
            self._require(is_model, "`options` must be a class derived from knnexp.Options")
            self._refuse_option("name")

    def _require(self, condition: object, rule: str) -> None:
        if not condition:
            raise KnnexpError(f"In the {self.kind} {self.name!r}, {rule}.")

    def _refuse_option(self, name: str) -> None:
        is_declared = self.options is not None and name in self.options.model_fields
        self._require(not is_declared, f"the option '{name}' is reserved; give it another name")

    def _require_functions(self, *names: str) -> None:
        """Check that each of these fields is a function or None."""
        for name in names:
            function = getattr(self, name)
            self._require(function is None or callable(function), f"`{name}` must be a function")

    def _require_among(self, name: str, word: object, literal_type: object) -> None:
        """Check that a field holds one of the words of a `Literal` type."""
        allowed = get_args(literal_type)
        self._require(word in allowed, f"`{name}` cannot be {word!r}; use {listing(allowed)}")


@dataclass(frozen=True, kw_only=True)
class Metric(Component):
    """A distance between two rows, written in plain Python and compiled by knnexp.

    Give `distance(a, b)` on whole rows, or `per_feature(a, b)` on the two values of one column.
    Every function may also ask for `categorical` and `weights`, which have a value per column.

    Attributes:
        strings: `strings(a, b)` on two texts, in place of `distance` and `per_feature`.
        pairwise: `pairwise(rows)` gets the training rows, and returns a function from a block of
            queries to their distances, queries × rows.
        takes: The kinds of row that `pairwise` is for: "dense", "sparse", "text" or "distances".
        per_feature: A column's term, which is then multiplied by the column's weight. An array
            that it asks for by name is indexed by the column first.
        combine: How terms add up. `mean` leaves out the columns whose term is NaN.
        finish: `finish(total)` turns the combined terms into the distance. It must be monotone.
        fallback: `fallback(a, b)` on whole rows, for pairs whose total overflows or underflows.
        fit: `fit(training)` returns a dict of values for the other functions.
        prepare: `prepare(rows)` maps each row of a matrix, once, before any distance is taken.
        categories: `differ` makes a category's term 0 or 1 without calling `per_feature`, and is
            its default. `one_hot` is the default for `distance`. `codes` passes arbitrary codes.
        gaps: Missing values arrive as NaN, and are not filled in. An infinite distance then means
            "not a neighbour".
        raw: The metric works on unscaled values and ignores the scaler.
        bound: A `Bound`, or a function that returns one or None.
        reorder_sums: The compiler may reorder the arithmetic in `distance`, to vectorise it.
        monotone: The promise that a term never falls as b moves away from a, on either side. The
            search then rules out most rows without measuring them.
        symmetric: False for a divergence, which is called as `distance(query, training row)`.
    """

    kind = "metric"

    strings: Callable[..., float] | None = None
    pairwise: Callable[..., Callable[[Rows], Floats]] | None = None
    takes: tuple[RowKind, ...] = ()
    distance: Callable[..., float] | None = None
    per_feature: Callable[..., float] | None = None
    combine: Combine = "sum"
    finish: Callable[..., float] | None = None
    fallback: Callable[..., float] | None = None
    fit: Fit | None = None
    prepare: Callable[..., Floats] | None = None
    categories: Categories | None = None
    gaps: bool = False
    raw: bool = False
    bound: Bound | Callable[..., Bound | None] | None = None
    reorder_sums: bool = False
    monotone: bool = False
    symmetric: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_functions("distance", "per_feature", "finish", "fallback", "fit", "prepare")
        self._require_functions("strings", "pairwise")
        self._check_form()
        self._require_among("combine", self.combine, Combine)
        if self.categories is not None:
            self._require_among("categories", self.categories, Categories)
        if self.distance is not None:
            self._refuse_per_feature_fields()
        self._check_bound()

    def _check_form(self) -> None:
        """Check that there is one way to measure each kind of row."""
        forms = (self.distance, self.per_feature, self.strings)
        form_count = sum(form is not None for form in forms)
        self._require(
            form_count == 1 or (form_count == 0 and self.pairwise),
            "give either `distance` or `per_feature`, or for texts `strings`",
        )
        self._require(bool(self.pairwise) == bool(self.takes), "`pairwise` goes with `takes`")
        for row_kind in self.takes:
            self._require_among("takes", row_kind, RowKind)

    def _refuse_per_feature_fields(self) -> None:
        self._require(
            self.combine == "sum" and not self.finish and not self.fallback,
            "`combine`, `finish` and `fallback` need `per_feature`",
        )
        self._require(self.categories != "differ", "`categories='differ'` needs `per_feature`")
        self._require(not self.monotone, "`monotone` needs `per_feature`")

    def _check_bound(self) -> None:
        if isinstance(self.bound, Bound):
            self._require_among("bound.norm", self.bound.norm, Norm)
            is_positive = self.bound.factor > 0 and self.bound.power > 0
            self._require(is_positive, "a bound's factor and power must be above 0")
        elif self.bound is not None:
            self._require(
                callable(self.bound), "`bound` must be a knnexp.Bound, such as Bound('l1')"
            )

    @property
    def has_formula(self) -> bool:
        """Whether it measures a table's rows pair by pair, and not through `pairwise`."""
        return bool(self.distance or self.per_feature)

    @property
    def row_kinds(self) -> tuple[RowKind, ...]:
        """The kinds of row that it can measure."""
        if self.has_formula:
            return ("dense", *self.takes)
        if self.strings:
            return ("text", *self.takes)
        return self.takes


@dataclass(frozen=True, kw_only=True)
class Scaler(Component):
    """A map of the numeric columns, learnt from the training rows alone.

    Attributes:
        transform: `transform(rows)` returns the scaled matrix, and leaves `rows` as it is.
        fit: `fit(training)` sees the numeric columns, with missing values filled in, and returns
            a dict of values for `transform`.
        mixes_columns: An output column may draw on several input columns. The number of columns
            may then change.
    """

    kind = "scaler"

    transform: Callable[..., Floats]
    fit: Fit | None = None
    mixes_columns: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_functions("transform", "fit")


@dataclass(frozen=True, kw_only=True)
class Vote(Component):
    """A rule from a query's neighbours to its answer. Give `weights` or `decide`.

    Attributes:
        weights: `weights(distances)` takes sorted distances, queries × k, and returns weights that
            broadcast to that shape. It may ask for `k`, `beyond` (the distance of place k + 1,
            queries × 1), `dimension` and `class_counts`.
        same_for_every_k: A place's weight does not depend on k, so running totals serve every k.
        decide: Returns a value for each query, or queries × classes. It may ask for the same as
            `weights`, and for `distances`, `targets`, `membership`, `neighbours`, `query`,
            `between`, `classes`, `categorical` and `column_weights`.
        fit: `fit(training)` returns a dict of values for `decide`, which may also ask for
            `indices`, the neighbours' places among those training rows, and for `query_row`. `fit`
            may ask for `nearest(k)`, which lists each training row's nearest others.
        returns_weights: `decide` returns a weight for each place instead, which may be negative.
        adjust: Returns what each neighbour says in place of its own target, as queries × places ×
            classes, or × 1 in a regression. It asks for names as `decide` does, and needs
            `returns_weights`.
        each_class: The neighbours are the k nearest rows of every class.
        most_tied: The most tied rows past the k-th that come with `membership`. They are picked
            by their content.
        auto_k: The only values that `k: auto` tries, for a vote that is costly at each.
    """

    kind = "vote"

    weights: Callable[..., Array] | None = None
    same_for_every_k: bool = False
    decide: Callable[..., Array] | None = None
    fit: Fit | None = None
    returns_weights: bool = False
    adjust: Callable[..., Array] | None = None
    each_class: bool = False
    most_tied: int | None = None
    auto_k: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_functions("weights", "decide", "fit", "adjust")
        self._require(self.returns_weights or not self.adjust, "`adjust` needs `returns_weights`")
        self._require(self.decide or not self.fit, "`fit` goes with `decide`")
        self._require(bool(self.weights) != bool(self.decide), "give either `weights` or `decide`")
        self._refuse_option(BALANCED)


@dataclass(frozen=True, kw_only=True)
class Sampler(Component):
    """A change to a fold's scaled training rows. It never sees a held-out row.

    Attributes:
        resample: `resample(training)` returns the rows to keep (as numbers or flags), or new rows
            and their targets. The rows come in an order that is drawn from their content. It may
            ask for `nearest(queries, among, k)` and `distances(queries, among)`, which take row
            numbers and measure with the setting's metric.
        condition: It worsens the data on purpose, so a comparison never tunes over its levels.
    """

    kind = "sampler"

    resample: Callable[..., Any] | None  # None leaves the rows alone
    condition: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_functions("resample")


@dataclass(frozen=True)
class Score(Component):
    """A measure of how good some predictions are.

    Attributes:
        function: It may ask for `truth`, `prediction`, `shares`, `positive`, `costs` and
            `classes`. It returns a float, or a value for each row whose mean is the score.
        title: What sentences call it; by default, its name.
        limits: The lowest and highest that it can be.
        is_rate: It is a share of rows, so its interval reaches the exact binomial bound.
        classwise: Rare classes count as much as common ones, so costs name the answer.
        influence: For a `function` that asks only for totals: how each row moves the score.
            Such a score is added up as the sweep goes, and needs no answer to be kept.
    """

    kind = "score"

    function: Callable[..., Any]
    higher_is_better: bool = True
    _: KW_ONLY
    title: str = ""
    limits: tuple[float, float] = (-math.inf, math.inf)
    is_rate: bool = False
    classwise: bool = False
    influence: Callable[..., Array] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(callable(self.function), "`function` must be a function")
        self._require_functions("influence")


@dataclass(frozen=True, kw_only=True)
class Dataset(Component):
    """A table that a config can name.

    Attributes:
        load: `load()` returns a DataFrame. It may ask for `seed`.
        keys: Default dataset keys, such as `{"target": "species"}`.
    """

    kind = "dataset"

    load: Callable[..., "pd.DataFrame"]
    keys: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_functions("load")
        self._require(isinstance(self.keys, Mapping), "`keys` must be a dict of dataset keys")
