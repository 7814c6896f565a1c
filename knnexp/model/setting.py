"""What a model is made of: one setting, or a weighted mean of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple

from knnexp.data.table import Table
from knnexp.messages import KnnexpError, joined
from knnexp.plugins.choice import Choice
from knnexp.plugins.components import Component, Metric, Sampler, Scaler, Vote
from knnexp.utils.arrays import Floats, TieRule

Part = Literal["scaler", "metric", "vote", "sampler"]
PARTS: dict[Part, type[Component]] = {
    "scaler": Scaler,
    "metric": Metric,
    "vote": Vote,
    "sampler": Sampler,
}
MAX_BLEND_MEMBERS = 5  # the most settings in a blend that a run chooses
# What a message calls each kind of row.
ROW_WORDS = {
    "dense": "a table's rows",
    "sparse": "sparse rows",
    "text": "texts",
    "distances": "a matrix of distances",
}


class Space(NamedTuple):
    """The parts of a setting that decide who the neighbours are. None is a step left out."""

    scaler: Choice[Scaler] | None
    metric: Choice[Metric]
    sampler: Choice[Sampler] | None

    @classmethod
    def of(
        cls, table: Table, scaler: Choice[Scaler], metric: Choice[Metric], sampler: Choice[Sampler]
    ) -> "Space":
        """Make the space, leaving out a scaler or a sampler that would change nothing."""
        samples = sampler.component.resample is not None
        has_numbers = table.has_columns and not table.schema.categorical.all()
        # A sampler gets scaled rows even if the metric wants raw ones.
        scales = has_numbers and (samples or not metric.component.raw)
        return cls(
            scaler=scaler if scales else None,
            metric=metric,
            sampler=sampler if samples else None,
        )


@dataclass(frozen=True)
class Setting:
    """One choice of each part, with one k."""

    scaler: Choice[Scaler]
    metric: Choice[Metric]
    vote: Choice[Vote]
    sampler: Choice[Sampler]
    k: int

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral):
            raise KnnexpError(f"To predict, k is one whole number, not {self.k!r}.")

    @classmethod
    def of(cls, parts: Mapping[Any, Choice[Any]], k: int) -> "Setting":
        """Make a setting from its parts, keyed as in `PARTS`."""
        return cls(parts["scaler"], parts["metric"], parts["vote"], parts["sampler"], k)

    @property
    def parts(self) -> dict[Part, Choice[Any]]:
        """The scaler, the metric, the vote and the sampler, by those names."""
        return {part: getattr(self, part) for part in PARTS}

    def space(self, table: Table) -> Space:
        """Return the parts that decide who the neighbours are in this table."""
        return Space.of(table, self.scaler, self.metric, self.sampler)


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to fit a model, apart from the rows."""

    settings: tuple[Setting, ...]  # the heaviest first
    weights: tuple[float, ...] = (1.0,)
    ties: TieRule = "share"
    seed: int = 0
    costs: Floats | None = None  # actual × predicted: the answer is then the class that costs least

    @property
    def by_content(self) -> bool:
        """Whether the training rows must be put in an order drawn from their content."""
        return needs_content_order([setting.vote for setting in self.settings], self.ties)

    def within(self, rows: int) -> "Model":
        """Return the model with no k above this number of training rows."""
        settings = tuple(replace(setting, k=min(setting.k, rows)) for setting in self.settings)
        return replace(self, settings=settings)

    def single(self, setting: Setting) -> "Model":
        """Return the model with this one setting in place of its own."""
        return replace(self, settings=(setting,), weights=(1.0,))


def needs_content_order(votes: Sequence[Choice[Vote]], ties: TieRule) -> bool:
    """Say whether a vote sees tied rows in an order, which must then not be the table's."""
    return ties == "share" and any(vote.component.decide for vote in votes)


def check_compatible(table: Table, choices: list[Choice[Any]]) -> None:
    """Refuse a component that is for another task, or for another kind of row."""
    for choice in choices:
        if problem := _incompatibility(table, choice):
            error = KnnexpError(f"The {choice.title} {problem}.")
            raise error.about(f"{choice.component.kind}s", item=choice.label)


def _incompatibility(table: Table, choice: Choice[Any]) -> str | None:
    """Say why a component does not suit the table, as the rest of a sentence about it."""
    schema = table.schema
    component = choice.component
    table_rows = ROW_WORDS[table.kind]
    if schema.task not in component.tasks or (choice.balanced and not schema.classes):
        return (
            f"is not for {schema.task}, which the target '{schema.target}' was read as. "
            "Choose another, or set the dataset's `task`"
        )
    if isinstance(component, Metric) and table.kind not in component.row_kinds:
        metric_rows = joined(ROW_WORDS[kind] for kind in component.row_kinds)
        return f"measures {metric_rows}, and this dataset has {table_rows}. Choose another metric"
    if isinstance(component, Scaler) and not table.has_columns and component.name != "none":
        return f"scales a table's columns, and this dataset has {table_rows}. Use `none`"
    return None
