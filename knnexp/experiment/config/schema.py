"""The keys of a config, with their types, defaults and descriptions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    model_validator,
)

from knnexp.data.options import TableOptions, Text
from knnexp.data.validation import Method, Validation
from knnexp.experiment.config.k_values import parse_ks
from knnexp.plugins.components import Component
from knnexp.utils.arrays import TieRule

COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


class DatasetKeys(TableOptions):
    """A table by its `path`, or a plugin's dataset by its `name`, with that dataset's options."""

    model_config = ConfigDict(extra="allow")

    name: str | None = Field(
        None, description="A plugin's dataset; or, beside `path`, what the results call the table."
    )
    path: Path | None = Field(
        None, description="A table, or an array of rows (`.npy`, sparse `.npz`)."
    )
    labels: Path | None = Field(None, description="Beside an array: its targets, as `.npy`.")
    score_copies: bool = Field(False, description="Score test rows that copy a training row.")
    distances: Path | None = Field(
        None, description="A rows × rows matrix (`.npy`), for the metric `precomputed`."
    )
    test: Path | None = Field(
        None, description="A second table, scored once with the chosen model."
    )


@dataclass(frozen=True, eq=False)
class OrWord:
    """Tells editors that one word may stand for a set of keys."""

    word: dict[str, Any]

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [self.word, handler(schema)]}


def dataset_from_word(value: object) -> object:
    """A word alone is a file if it has an extension, and otherwise a plugin's dataset."""
    if isinstance(value, Path) or (isinstance(value, str) and re.search(r"\.\w+$", value)):
        return {"path": value}
    return {"name": value} if isinstance(value, str) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _names_listed(value: object) -> object:
    """`euclidean, manhattan` is a list that was typed without its brackets."""
    if isinstance(value, str):
        return [name.strip() for name in COMMA_OUTSIDE_BRACKETS.split(value)]
    return _listed(value)


def _component(value: object) -> object:
    is_object = isinstance(value, Component) or callable(value) or hasattr(value, "transform")
    if is_object or isinstance(value, str) or (isinstance(value, Mapping) and "name" in value):
        return value
    raise ValueError("give a name, or a name with options, such as {name: minkowski, p: 3}")


def _references(value: object) -> object:
    if value in ("none", False):
        return []
    return value if value == "auto" else _names_listed(value)


def _train_rows(value: object) -> object:
    if value in ("auto", "all") or (type(value) is int and value >= 0):
        return value
    raise ValueError(f"'{value}' is not auto, all, a number of rows, or 0 for none")


def _rows_or_path(value: Any) -> object:
    if isinstance(value, str | Path):
        return Path(value)
    rows = [value] if isinstance(value, Mapping) else value
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        cells = [cell for row in rows for cell in row.values()]
        if not any(isinstance(cell, Mapping | list) for cell in cells):
            return [
                {str(name): "" if cell is None else str(cell) for name, cell in row.items()}
                for row in rows
            ]
    raise ValueError("give the path of a table, or rows such as {dulzura: 6, crujiente: 4}")


Named = str | dict[str, Any]
Span = int | str | dict[Literal["start", "stop", "step"], int]
DatasetEntry = Annotated[
    DatasetKeys, OrWord({"type": "string"}), BeforeValidator(dataset_from_word)
]
Ks = Annotated[
    list[int] | Literal["auto"], PlainValidator(parse_ks, json_schema_input_type=Span | list[Span])
]
Components = Annotated[
    list[Annotated[Any, AfterValidator(_component)]],
    Field(min_length=1),
    BeforeValidator(_names_listed, json_schema_input_type=Named | list[Named]),
]
ReferenceName = Literal["linear", "forest", "boosting"]
References = Annotated[
    Literal["auto"] | list[ReferenceName],
    BeforeValidator(_references, json_schema_input_type=str | list[ReferenceName]),
]
Scheme = Annotated[Validation, OrWord({"type": "string", "enum": list(get_args(Method))})]
TrainRows = Annotated[
    int | Literal["auto", "all"],
    PlainValidator(_train_rows, json_schema_input_type=int | Literal["auto", "all"]),
]
Paths = Annotated[list[Path], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Rows = Annotated[
    Path | list[dict[str, str]],
    PlainValidator(_rows_or_path, json_schema_input_type=Named | list[dict[str, Any]]),
]


class Config(BaseModel):
    """A knnexp experiment. Only `dataset` is required. Paths are relative to the config file."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, title="knnexp config"
    )

    name: str | None = Field(None, description="The run's name; by default the file's stem.")
    dataset: DatasetEntry | None = Field(None, description="The table to learn from.")
    datasets: (
        Annotated[list[DatasetEntry], Field(min_length=1), BeforeValidator(_names_listed)] | None
    ) = Field(None, description="Several tables, in place of `dataset`.")
    k: Ks = Field("auto", description="5, [1, 3, 5], 1..30, {start, stop, step} or auto.")
    metrics: Components | None = Field(None, description="By default, some that suit the table.")
    scalers: Components | None = Field(None, description="By default, some that suit the table.")
    votes: Components | None = Field(None, description="By default, some that suit the table.")
    samplers: Components | None = Field(None, description="Changes to the training rows; `none`.")
    validation: Scheme = Field(
        default_factory=lambda: Validation.model_validate("auto"),
        description="How rows are held out.",
    )
    scores: Components | None = Field(
        None, description="The first chooses the model. By default, those that suit the task."
    )
    select: Literal["auto", "best", "one_se", "blend"] = Field(
        "auto",
        description="`best`; `one_se`, the largest k within one standard error of it; or a `blend` "
        "of up to five settings. `auto` blends where the grid is left to knnexp, above 50 rows.",
    )
    positive: Text | None = Field(
        None, description="The class that precision and recall are about; the rarer of two."
    )
    costs: dict[Text, dict[Text, float]] | None = Field(
        None,
        description="`{actual: {predicted: cost}}`. A mistake that is not listed costs 1. "
        "`predict` then names the class that costs least.",
    )
    references: References = Field(
        "auto",
        description="Other models to score: `auto`, or any of `linear`, `forest`, `boosting`.",
    )
    ties: TieRule = Field(
        "share", description="Tied rows share their places, or the earlier row takes them."
    )
    train_rows: TrainRows = Field("auto", description="Training rows scored for the train curve.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the folds and every sample.")
    plugins: Paths = Field([], description="Python files with plugins, or folders of them.")
    predict: Rows | None = Field(None, description="Rows to predict, or the path of a table.")

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, values: Mapping[str, object]) -> dict[str, object]:
        known = cls.model_fields
        return {k: value for k, value in values.items() if value is not None or k not in known}

    @model_validator(mode="after")
    def _one_way_to_name_tables(self) -> Self:
        if self.dataset is None and self.datasets is None:
            raise ValueError(
                "`dataset` is required. Add `dataset: {path: table.csv, target: label}`"
            )
        if self.dataset is not None and self.datasets is not None:
            raise ValueError("give `dataset` or `datasets`, not both")
        return self
