"""The config keys that say how a table is read."""

import codecs
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, field_validator

from knnexp.data.schema import Extensible
from knnexp.utils.arrays import Task

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _as_list(written: object) -> object:
    """Let a single value stand for a list of one."""
    return [written] if isinstance(written, str | int | float) else written


def _as_text(written: object) -> object:
    """Turn a boolean back into text, since YAML reads the category `true` as one."""
    return str(written).lower() if isinstance(written, bool) else written


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Texts = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=list[Text] | Text)]


class TableOptions(Extensible):
    """How to read a table. Column names match whatever their case or spacing."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    target: Text | None = Field(None, description="The column to predict.")
    id: Text | None = Field(
        None,
        description="The column that names the rows; never a feature. Without it, a row goes by"
        " its line number.",
    )
    show: Texts = Field([], description="Columns to show beside a row's name; never features.")
    image: Annotated[list[PositiveInt], Field(min_length=2, max_length=3)] | None = Field(
        None,
        description="The rows are pictures of this height and width, as in `[28, 28]`, or with"
        " colours `[32, 32, 3]`.",
    )
    ignore: Texts = Field([], description="Columns to leave out.")
    features: Texts | None = Field(
        None, description="The only columns to use, even if they look like identifiers."
    )
    text: Text | None = Field(
        None,
        description="A column of free text, which is then the only feature. By default, free"
        " text counts beside the other columns.",
    )
    categorical: Texts = Field(
        [], description="Columns of codes: each different spelling is a category."
    )
    ordered: dict[Text, Texts] = Field(
        {},
        description="By column, categories from lowest to highest, as in `{size: [S, M, L]}`."
        " They become the numbers 0, 1, 2 and so on.",
    )
    weights: dict[Text, Annotated[float, Field(ge=0)]] = Field(
        {},
        description="By column, what its term in the distance is multiplied by, as in `{ph: 2}`;"
        " 1 if not listed.",
    )
    task: Task | None = Field(
        None, description="`classification` or `regression`. By default it is read from the target."
    )
    missing: Texts | dict[Text, Texts] = Field(
        [],
        description="More values that mean missing: in every column, as in `[-200, unknown]`, or by"
        " column, as in `{glucose: [0]}`. A column's empty list means only the usual ones.",
    )
    separator: str | None = Field(
        None,
        description="The character between cells, or `tab` or `space`. By default it is read from"
        " the file.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description='The decimal mark, `"."` or `","`, for cells such as `1,234`.'
    )
    encoding: str | None = Field(
        None,
        description="Any text encoding that Python knows, such as `cp1250`. By default, UTF-8,"
        " UTF-16 with a BOM, or Windows-1252.",
    )
    sheet: Text | None = Field(
        None,
        description="A workbook's sheet: its name, or its number from 1. By default, the visible"
        " one whose header has the target.",
    )
    header: bool | int | None = Field(
        None,
        description="The line that holds the column names, from 1. With `false` there is none, and"
        " the columns are `column1`, `column2` and so on.",
    )
    columns: Texts | None = Field(
        None, description="Names for the columns of a file with no header, or in place of its own."
    )
    date_format: str | dict[Text, str] | None = Field(
        None,
        description='A `strptime` format: for all dates, as in `"%d/%m/%Y"`, or by column, as in'
        ' `{start: "%H:%M"}`, which also makes that column a date.',
    )

    @field_validator("missing", mode="before")
    @classmethod
    def _check_brackets(cls, missing: object) -> object:
        """Refuse `-200, -999` with no brackets, which would silently match no cell."""
        entries = missing.values() if isinstance(missing, dict) else [missing]
        for entry in entries:
            if isinstance(entry, str) and "," in entry:
                raise ValueError(f"write a list, [{entry}], or for one value ['{entry}']")
        return missing

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        mark = SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
            raise ValueError("give one character, such as ';', or `tab` or `space`")
        return mark

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            codecs.lookup(encoding or "utf-8")
            "a".encode(encoding or "utf-8")  # refuses codecs such as zip, which are not for text
        except LookupError:
            raise ValueError("give a text encoding, such as utf-8, cp1250 or shift_jis") from None
        return encoding

    @field_validator("header")
    @classmethod
    def _check_header_line(cls, header: bool | int | None) -> bool | int | None:
        if header is not None and not isinstance(header, bool) and header < 1:
            raise ValueError("lines are counted from 1; for a file with no header write false")
        return header
