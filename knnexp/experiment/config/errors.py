"""Checking a document's keys, and putting pydantic's errors into plain words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from knnexp.data.validation import Validation
from knnexp.experiment.config.document import Document, Keys
from knnexp.experiment.config.schema import Config, DatasetKeys
from knnexp.messages import KnnexpError, suggestion

MAX_SHOWN_PROBLEMS = 5
KEYS_BY_SECTION = {
    "at the top level, not indented": Config.model_fields,
    "under `dataset`": DatasetKeys.model_fields,
    "under `validation`": Validation.model_fields,
}
MESSAGE_BY_ERROR_TYPE = {
    "model_type": "give a name, or `key: value` pairs",
    "path_type": "give the path of a file",
    "too_short": "the list is empty. Give a value, or remove the key",
}


def check_keys(document: Document) -> Config:
    """Check the types of a config's values, and fill in the defaults."""
    try:
        return Config.model_validate(document.values)
    except ValidationError as error:
        problems: dict[Keys, str] = {}
        for details in error.errors():
            keys = _written_keys(document.values, details["loc"])
            # A union reports an error for each of its forms, and the first is enough.
            problems.setdefault(keys, _explain(details))
        lines = [document.describe(keys, problem) for keys, problem in problems.items()]
        raise KnnexpError("\n".join(lines[:MAX_SHOWN_PROBLEMS])) from None


def unknown_key(key: str, known: Iterable[str]) -> str:
    """Say where a misplaced key belongs, or suggest a known key for an unknown one."""
    for section, keys in KEYS_BY_SECTION.items():
        if key in keys:
            return f"this key belongs {section}."
    return f"unknown key. {suggestion(key, known)}"


def _written_keys(values: Any, location: Keys) -> Keys:
    """Remove from an error's location the steps that pydantic adds and the user did not write."""
    keys = []
    for key in location:
        in_list = isinstance(values, list) and isinstance(key, int) and key < len(values)
        if in_list or (isinstance(values, Mapping) and key in values):
            keys.append(key)
            values = values[key]
    return tuple(keys)


def _explain(details: ErrorDetails) -> str:
    """Turn one of pydantic's errors into a sentence."""
    error_type = details["type"]
    written = details["input"]
    location = details["loc"]
    if error_type == "extra_forbidden":
        model = Config if len(location) == 1 else Validation
        return unknown_key(str(location[-1]), model.model_fields)
    if error_type == "literal_error":
        choices = re.findall("'([^']*)'", details["ctx"]["expected"])
        return f"unknown value '{written}'. {suggestion(str(written), choices)}"
    if error_type == "value_error":
        text = str(details["ctx"]["error"])
    elif error_type in MESSAGE_BY_ERROR_TYPE:
        text = MESSAGE_BY_ERROR_TYPE[error_type]
    else:
        # "Input should be a valid integer, unable to ..." becomes "'x' should be a valid integer".
        text = details["msg"].removeprefix("Input ").partition(", unable")[0]
        if text.startswith("should"):
            text = f"{written!r:.60} {text}"
    return text if text.endswith((".", "?")) else f"{text}."
