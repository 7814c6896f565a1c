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
MOST_MEMBERS = 5  # of a blend that a run chooses
ROW_WORDS = {
    "dense": "a table's rows",
    "sparse": "sparse rows",
    "text": "texts",
    "distances": "a matrix of distances",
}


class Space(NamedTuple):
    """The parts of a setting that decide who the neighbours are. None does nothing."""

    scaler: Choice[Scaler] | None
    metric: Choice[Metric]
    sampler: Choice[Sampler] | None

    @classmethod
    def of(
        cls, table: Table, scaler: Choice[Scaler], metric: Choice[Metric], sampler: Choice[Sampler]
    ) -> "Space":
        samples = sampler.component.resample is not None
        numbers = table.kind == "dense" and not table.schema.categorical.all()
        scales = numbers and (samples or not metric.component.raw)
        return cls(scaler if scales else None, metric, sampler if samples else None)


@dataclass(frozen=True)
class Setting:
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
        return cls(parts["scaler"], parts["metric"], parts["vote"], parts["sampler"], k)

    @property
    def parts(self) -> dict[Part, Choice[Any]]:
        return {part: getattr(self, part) for part in PARTS}

    def space(self, table: Table) -> Space:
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
        return needs_content_order([setting.vote for setting in self.settings], self.ties)

    def within(self, rows: int) -> "Model":
        """With no k above so many training rows."""
        return replace(self, settings=tuple(replace(s, k=min(s.k, rows)) for s in self.settings))

    def single(self, setting: Setting) -> "Model":
        return replace(self, settings=(setting,), weights=(1.0,))


def needs_content_order(votes: Sequence[Choice[Vote]], ties: TieRule) -> bool:
    """Whether some vote takes tied rows in an order, which must then not be the table's."""
    return ties == "share" and any(vote.component.decide for vote in votes)


def check_compatible(table: Table, choices: list[Choice[Any]]) -> None:
    """Refuse a component that is for another task, or for another kind of row."""
    schema, rows = table.schema, ROW_WORDS[table.kind]
    for choice in choices:
        component, problem = choice.component, None
        if schema.task not in component.tasks or (choice.balanced and not schema.classes):
            problem = (
                f"is not for {schema.task}, which the target '{schema.target}' was read as. "
                "Choose another, or set the dataset's `task`"
            )
        elif isinstance(component, Metric) and table.kind not in component.row_kinds:
            kinds = joined(ROW_WORDS[kind] for kind in component.row_kinds)
            problem = f"measures {kinds}, and this dataset has {rows}. Choose another metric"
        elif isinstance(component, Scaler) and table.kind != "dense" and component.name != "none":
            problem = f"scales a table's columns, and this dataset has {rows}. Use `none`"
        if problem:
            error = KnnexpError(f"The {choice.title} {problem}.")
            raise error.about(f"{component.kind}s", item=choice.label)
