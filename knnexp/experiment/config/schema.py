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
    labels: Path | None = Field(
        None, description="Beside an array: its targets, as `.npy` or in a table."
    )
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


def dataset_from_word(written: object) -> object:
    """Expand a dataset given as one word: a file if it has an extension, or else a plugin's."""
    if isinstance(written, Path):
        return {"path": written}
    if not isinstance(written, str):
        return written
    has_extension = re.search(r"\.\w+$", written)
    return {"path": written} if has_extension else {"name": written}


def _as_list(written: object) -> object:
    return written if isinstance(written, list | tuple) else [written]


def _as_name_list(written: object) -> object:
    """Make a list of names, also from one typed without brackets: `euclidean, manhattan`."""
    if isinstance(written, str):
        return [name.strip() for name in COMMA_OUTSIDE_BRACKETS.split(written)]
    return _as_list(written)


def _check_component(written: object) -> object:
    """Accept a name, a name with options, or an object that was passed in from Python."""
    is_object = isinstance(written, Component) or callable(written) or hasattr(written, "transform")
    is_name_with_options = isinstance(written, Mapping) and "name" in written
    if is_object or isinstance(written, str) or is_name_with_options:
        return written
    raise ValueError("give a name, or a name with options, such as {name: minkowski, p: 3}")


def _parse_references(written: object) -> object:
    if written in ("none", False):
        return []
    return written if written == "auto" else _as_name_list(written)


def _check_train_rows(written: object) -> object:
    if written in ("auto", "all") or (type(written) is int and written >= 0):
        return written
    raise ValueError(f"'{written}' is not auto, all, a number of rows, or 0 for none")


def _parse_rows_or_path(written: Any) -> object:
    """Read `predict` as a path, or as a list of rows whose cells are text."""
    if isinstance(written, str | Path):
        return Path(written)
    rows = [written] if isinstance(written, Mapping) else written
    if not isinstance(rows, list | tuple) or not all(_is_flat_row(row) for row in rows):
        raise ValueError("give the path of a table, or rows such as {dulzura: 6, crujiente: 4}")
    return [_cells_as_text(row) for row in rows]


def _is_flat_row(row: object) -> bool:
    if not isinstance(row, Mapping):
        return False
    return not any(isinstance(cell, Mapping | list) for cell in row.values())


def _cells_as_text(row: Mapping[object, object]) -> dict[str, str]:
    return {str(name): "" if cell is None else str(cell) for name, cell in row.items()}


NameOrKeys = str | dict[str, Any]
KEntry = int | str | dict[Literal["start", "stop", "step"], int]
DatasetEntry = Annotated[
    DatasetKeys, OrWord({"type": "string"}), BeforeValidator(dataset_from_word)
]
Ks = Annotated[
    list[int] | Literal["auto"],
    PlainValidator(parse_ks, json_schema_input_type=KEntry | list[KEntry]),
]
Components = Annotated[
    list[Annotated[Any, AfterValidator(_check_component)]],
    Field(min_length=1),
    BeforeValidator(_as_name_list, json_schema_input_type=NameOrKeys | list[NameOrKeys]),
]
ReferenceName = Literal["linear", "forest", "boosting"]
References = Annotated[
    Literal["auto"] | list[ReferenceName],
    BeforeValidator(_parse_references, json_schema_input_type=str | list[ReferenceName]),
]
ValidationEntry = Annotated[Validation, OrWord({"type": "string", "enum": list(get_args(Method))})]
TrainRows = Annotated[
    int | Literal["auto", "all"],
    PlainValidator(_check_train_rows, json_schema_input_type=int | Literal["auto", "all"]),
]
Paths = Annotated[list[Path], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
Rows = Annotated[
    Path | list[dict[str, str]],
    PlainValidator(_parse_rows_or_path, json_schema_input_type=NameOrKeys | list[dict[str, Any]]),
]


class Config(BaseModel):
    """A knnexp experiment. Only `dataset` is required. Paths are relative to the config file."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, title="knnexp config"
    )

    name: str | None = Field(None, description="The run's name; by default the file's stem.")
    dataset: DatasetEntry | None = Field(None, description="The table to learn from.")
    datasets: (
        Annotated[list[DatasetEntry], Field(min_length=1), BeforeValidator(_as_name_list)] | None
    ) = Field(None, description="Several tables, in place of `dataset`.")
    k: Ks = Field("auto", description="5, [1, 3, 5], 1..30, {start, stop, step} or auto.")
    metrics: Components | None = Field(None, description="By default, some that suit the table.")
    scalers: Components | None = Field(None, description="By default, some that suit the table.")
    votes: Components | None = Field(None, description="By default, some that suit the table.")
    samplers: Components | None = Field(None, description="Changes to the training rows; `none`.")
    validation: ValidationEntry = Field(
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
        """Drop the known keys that are null. An unknown key stays, so that it is refused."""
        return {
            key: written
            for key, written in values.items()
            if written is not None or key not in cls.model_fields
        }

    @model_validator(mode="after")
    def _one_way_to_name_tables(self) -> Self:
        if self.dataset is None and self.datasets is None:
            raise ValueError(
                "`dataset` is required. Add `dataset: {path: table.csv, target: label}`"
            )
        if self.dataset is not None and self.datasets is not None:
            raise ValueError("give `dataset` or `datasets`, not both")
        return self
