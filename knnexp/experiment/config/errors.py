"""Checks a document's keys, and words what pydantic finds."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from knnexp.data.validation import Validation
from knnexp.experiment.config.document import Document, Keys
from knnexp.experiment.config.schema import Config, DatasetKeys
from knnexp.messages import KnnexpError, suggestion

SHOWN_AT_MOST = 5
HOMES = {
    "at the top level, not indented": Config.model_fields,
    "under `dataset`": DatasetKeys.model_fields,
    "under `validation`": Validation.model_fields,
}
REWORDED = {
    "model_type": "give a name, or `key: value` pairs",
    "path_type": "give the path of a file",
    "too_short": "the list is empty. Give a value, or remove the key",
}


def check_keys(document: Document) -> Config:
    """The config with its types checked and its defaults filled in."""
    try:
        return Config.model_validate(document.values)
    except ValidationError as error:
        problems: dict[Keys, str] = {}
        for details in error.errors():  # a union reports once for each of its forms
            problems.setdefault(_written_keys(document.values, details["loc"]), _word(details))
        lines = [document.describe(keys, problem) for keys, problem in problems.items()]
        raise KnnexpError("\n".join(lines[:SHOWN_AT_MOST])) from None


def unknown_key(key: str, known: Iterable[str]) -> str:
    """What to say of a key that does not belong where it is."""
    for home, keys in HOMES.items():
        if key in keys:
            return f"this key belongs {home}."
    return f"unknown key. {suggestion(key, known)}"


def _written_keys(values: Any, location: Keys) -> Keys:
    """An error's location, without the steps that pydantic adds and the user did not write."""
    keys = []
    for key in location:
        in_list = isinstance(values, list) and isinstance(key, int) and key < len(values)
        if in_list or (isinstance(values, Mapping) and key in values):
            keys.append(key)
            values = values[key]
    return tuple(keys)


def _word(details: ErrorDetails) -> str:
    kind, given, location = details["type"], details["input"], details["loc"]
    if kind == "extra_forbidden":
        model = Config if len(location) == 1 else Validation
        return unknown_key(str(location[-1]), model.model_fields)
    if kind == "literal_error":
        choices = re.findall("'([^']*)'", details["ctx"]["expected"])
        return f"unknown value '{given}'. {suggestion(str(given), choices)}"
    if kind == "value_error":
        text = str(details["ctx"]["error"])
    elif kind in REWORDED:
        text = REWORDED[kind]
    else:
        expected = details["msg"].removeprefix("Input ").partition(", unable")[0]
        text = f"{given!r:.60} {expected}" if expected.startswith("should") else expected
    return text if text.endswith((".", "?")) else f"{text}."
