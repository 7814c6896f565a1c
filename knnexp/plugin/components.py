"""The four kinds of component that a plugin can offer.

A component's functions take their data first. Any further parameter is filled by name, from the
component's options, from the values that its `fit` returned, or from what the engine offers.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args
from uuid import uuid4

from pydantic import BaseModel, ConfigDict

from knnexp.engine.arrays import Array, Flags, Floats, Task
from knnexp.engine.bounds import Bound, Norm
from knnexp.messages import KnnexpError, listing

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


@dataclass(frozen=True)
class Training:
    """The training rows of one fold: all that a `fit` step may see."""

    rows: Floats
    target: Array | None  # class numbers from 0, or a regression's values; None in `nearest`
    classes: int  # 0 for regression
    categorical: Flags  # for each column, whether it holds category codes
    weights: Floats  # for each column
    seed: int = 0


@dataclass(frozen=True)
class Component:
    """What all four kinds share."""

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
        named = isinstance(self.name, str) and NAME.fullmatch(self.name)
        self._require(named, "a name holds only letters, digits, '_', '.' and '-'")
        self._require(
            self.tasks and set(self.tasks) <= set(get_args(Task)),
            f"`tasks` must be a tuple of one or both of {listing(get_args(Task))}",
        )
        if self.options is not None:
            model = isinstance(self.options, type) and issubclass(self.options, BaseModel)
            self._require(model, "`options` must be a class derived from knnexp.Options")
            self._refuse_option("name")

    def _require(self, holds: object, rule: str) -> None:
        if not holds:
            raise KnnexpError(f"In the {self.kind} {self.name!r}, {rule}.")

    def _refuse_option(self, name: str) -> None:
        taken = self.options is not None and name in self.options.model_fields
        self._require(not taken, f"the option '{name}' is reserved; give it another name")

    def _require_functions(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            self._require(value is None or callable(value), f"`{name}` must be a function")

    def _require_among(self, name: str, value: object, choices: object) -> None:
        allowed = get_args(choices)
        self._require(value in allowed, f"`{name}` cannot be {value!r}; use {listing(allowed)}")


@dataclass(frozen=True, kw_only=True)
class Metric(Component):
    """A distance between two rows, written in plain Python and compiled by knnexp.

    Give `distance(a, b)` on whole rows, or `per_feature(a, b)` on the two values of one column.
    Every function may also ask for `categorical` and `weights`, which have a value per column.

    Attributes:
        per_feature: A column's term, which is then multiplied by the column's weight. An array
            that it asks for by name is indexed by the column first.
        combine: How terms add up. `mean` leaves out the columns whose term is NaN.
        finish: `finish(total)` turns the combined terms into the distance. It must be monotone.
        fallback: `fallback(a, b)` on whole rows, for pairs whose total overflows or underflows.
        fit: `fit(training)` returns a dict of values for the other functions.
        prepare: `prepare(rows)` maps each row of a matrix, once, before any distance is taken.
        categories: `differ` makes a category's term 0 or 1 without calling `per_feature`, and is
            its default. `one_hot` is the default for `distance`. `codes` passes arbitrary codes.
        gaps: Gaps arrive as NaN, not filled. An infinite distance then means "not a neighbour".
        raw: The metric works on unscaled values and ignores the scaler.
        bound: A `Bound`, or a function that returns one or None.
        reorder_sums: The compiler may reorder the arithmetic in `distance`, to vectorise it.
        monotone: The promise that a term never falls as b moves away from a, on either side. The
            search then rules out most rows without measuring them.
        symmetric: False for a divergence, which is called as `distance(query, training row)`.
    """

    kind = "metric"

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
        one_form = (self.distance is None) != (self.per_feature is None)
        self._require(one_form, "give either `distance` or `per_feature`")
        self._require_among("combine", self.combine, Combine)
        if self.categories is not None:
            self._require_among("categories", self.categories, Categories)
        if self.distance is not None:
            combined = self.combine != "sum" or self.finish or self.fallback
            self._require(not combined, "`combine`, `finish` and `fallback` need `per_feature`")
            self._require(self.categories != "differ", "`categories='differ'` needs `per_feature`")
            self._require(not self.monotone, "`monotone` needs `per_feature`")
        if isinstance(self.bound, Bound):
            self._require_among("bound.norm", self.bound.norm, Norm)
            positive = self.bound.factor > 0 and self.bound.power > 0
            self._require(positive, "a bound's factor and power must be above 0")
        else:
            fits = self.bound is None or callable(self.bound)
            self._require(fits, "`bound` must be a knnexp.Bound, such as Bound('l1')")


@dataclass(frozen=True, kw_only=True)
class Scaler(Component):
    """A map of the numeric columns, learnt from the training rows alone.

    Attributes:
        transform: `transform(rows)` returns the scaled matrix, and leaves `rows` as it is.
        fit: `fit(training)` sees the numeric columns, gaps filled, and returns a dict of values.
        mixes_columns: An output column is not one input column. Their number may then change.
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
    """The weight of each of the first k places.

    Attributes:
        weights: `weights(distances)` takes sorted distances, queries × k, and returns weights that
            broadcast to that shape. It may ask for `k`, `beyond` (the distance of place k + 1,
            queries × 1), `dimension` and `class_counts`.
        same_for_every_k: A place's weight does not depend on k, so running totals serve every k.
    """

    kind = "vote"

    weights: Callable[..., Array]
    same_for_every_k: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_functions("weights")
        self._refuse_option(BALANCED)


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
