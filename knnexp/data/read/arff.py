"""Weka's ARFF files, read as Weka reads them. No well-kept library reads all of that format."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.data.read.limits import check_shape
from knnexp.messages import KnnexpError

# Commas and spaces both part the words of a line. A word may be quoted, and % starts a comment.
TOKEN = re.compile(r"""%.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|[^\s,{}%]+""")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
MISSING = "?"
NUMERIC_TYPES = ("numeric", "real", "integer")
DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"
JAVA_DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*")
# By a letter of a Java date pattern: the strptime code for 1 or 2, for 3, and for more of them.
STRPTIME_CODES = {
    "y": ("%y", "%Y", "%Y"),
    "M": ("%m", "%b", "%B"),
    "E": ("%a", "%a", "%A"),
    **{java: (f"%{code}",) * 3 for java, code in zip("dDHhmsSaZXz", "djHIMSfpzzZ", strict=True)},
}


class Attribute(NamedTuple):
    """One declared column."""

    name: str
    type: str  # in lower case; "nominal" for a list of values
    details: list[str]  # the nominal values, or a date's format


def read_arff(source: str, text: str, follows_declarations: bool) -> pd.DataFrame:
    """Read the text of a Weka file. See `FileRules` for `follows_declarations`."""
    attributes: list[Attribute] = []
    rows: list[list[str | None]] = []
    is_data = False
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        tokens = [token for token in TOKEN.findall(line) if not token.startswith("%")]
        if not tokens:
            continue
        place = f"{source}, line {number}"
        if is_data:
            check_shape(source, len(rows) + 1, len(attributes))
            rows.append(_read_row(place, tokens, attributes))
        elif tokens[0].lower() == "@attribute":
            attributes.append(_read_attribute(place, tokens))
        elif tokens[0].lower() == "@data":
            is_data = True
    cells = np.array(rows, dtype=object).reshape(len(rows), len(attributes))
    columns = [
        _typed_column(source, attribute, pd.Series(column), follows_declarations)
        for attribute, column in zip(attributes, cells.T, strict=True)
    ]
    return pd.concat(columns, axis=1, keys=[attribute.name for attribute in attributes])


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _read_attribute(place: str, tokens: list[str]) -> Attribute:
    if len(tokens) < 3:
        raise KnnexpError(f"{place}: an @attribute needs a name and a type.")
    _, name, type_name, *details = map(_unquoted, tokens)
    if type_name == "{":
        return Attribute(name, "nominal", details[:-1])
    if type_name.lower() not in (*NUMERIC_TYPES, "string", "date"):
        raise KnnexpError(f"{place}: '{name}' is of the type {type_name}, which cannot be read.")
    return Attribute(name, type_name.lower(), details)


def _read_row(place: str, tokens: list[str], attributes: list[Attribute]) -> list[str | None]:
    """Return a row's cells as text, with None for a missing one."""
    has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
    if has_weight:
        if not re.fullmatch(r"1(\.0*)?", tokens[-2]):
            raise KnnexpError(
                f"{place} has the weight {tokens[-2]}, but knnexp counts every row once. "
                "Remove the weights from the file."
            )
        tokens = tokens[:-3]
    if tokens[0] == "{":  # a sparse row lists positions and values, and the rest are zero
        pairs = tokens[1:-1]
        tokens = [_zero_of(attribute) for attribute in attributes]
        for position, token in zip(pairs[::2], pairs[1::2], strict=True):
            tokens[int(position)] = token
    if len(tokens) != len(attributes):
        raise KnnexpError(f"{place} has {len(tokens)} values for {len(attributes)} attributes.")
    return [None if token == MISSING else _unquoted(token) for token in tokens]


def _zero_of(attribute: Attribute) -> str:
    return attribute.details[0] if attribute.type == "nominal" else "0"


def _typed_column(
    source: str, attribute: Attribute, texts: pd.Series, follows_declarations: bool
) -> pd.Series:
    """Convert a column's texts to the type that the file declares for it."""
    column: pd.Series
    if attribute.type == "nominal":
        column = texts.where(texts.isin(attribute.details)).astype("category")
    elif attribute.type in NUMERIC_TYPES:
        is_number = pd.to_numeric(texts, errors="coerce").notna()
        column = texts.where(is_number).astype(float)  # which rounds correctly, unlike to_numeric
        if attribute.type == "integer" and not follows_declarations:
            column = pd.Series(np.trunc(column))
    elif attribute.type == "date" and follows_declarations:
        java_format = attribute.details[0] if attribute.details else DEFAULT_DATE_FORMAT
        date_format = JAVA_DATE_PART.sub(_strptime_code, java_format)
        column = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    else:
        return texts
    misfits = texts[texts.notna() & column.isna()]
    if len(misfits):
        raise KnnexpError(
            f"{source}: {misfits.iloc[0]!r} does not fit the declaration of '{attribute.name}'."
        )
    return column


def _strptime_code(part: re.Match[str]) -> str:
    """Translate one part of a Java date pattern: a quoted text, or a run of one letter."""
    if part[2] not in STRPTIME_CODES:
        return part[1] or part[0]
    short, middle, long = STRPTIME_CODES[part[2]]
    return {1: short, 2: short, 3: middle}.get(len(part[0]), long)
