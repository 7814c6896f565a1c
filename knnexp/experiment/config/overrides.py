"""Changes to a config from the command line."""

from pathlib import Path
from typing import Any

from knnexp.experiment.config.document import Document, Keys, Place
from knnexp.experiment.config.schema import dataset_from_word
from knnexp.experiment.config.yaml_reader import MAX_DEPTH, YamlReader, plain_value
from knnexp.messages import KnnexpError

RIVALS = {"dataset": "datasets", "datasets": "dataset"}


def apply_assignment(document: Document, assignment: str) -> None:
    """Apply one `--set KEY=VALUE`. A dotted key reaches inside: `metrics.0.p=3`."""
    dotted, _, text = (part.strip() for part in assignment.partition("="))
    parts = dotted.split(".")
    if not text or not all(parts) or len(parts) > MAX_DEPTH:
        raise KnnexpError(f"--set {assignment}: write KEY=VALUE, such as --set k=1..20.")
    keys: Keys = tuple(int(part) if part.isdecimal() else part for part in parts)
    label = f"--set {assignment}"
    # Only brackets and quotes are YAML here, so that `separator=,` and `missing=?` need no quotes.
    is_yaml = text[0] in "[{'\""
    value = (
        YamlReader(lambda _: Place(label)).read(text, keys) if is_yaml else plain_value(text, keys)
    )
    override(document, keys, value, label)


def override(document: Document, keys: Keys, value: object, label: str) -> None:
    """Replace whatever the config has there. A path in the value starts at the current folder."""
    if len(keys) == 1 and keys[0] in RIVALS:
        document.values.pop(RIVALS[str(keys[0])], None)
    holder: Any = document.values
    for depth, key in enumerate(keys, start=1):
        if not isinstance(holder, list):
            key = str(key)
        elif not (isinstance(key, int) and key < len(holder)):
            raise KnnexpError(
                f"{label}: '{keys[depth - 2]}' is a list. "
                f"Give the number of an item, from 0 to {len(holder) - 1}, in place of '{key}'."
            )
        if depth == len(keys):
            holder[key] = value
        else:
            inner = holder.get(key) if isinstance(holder, dict) else holder[key]
            holder[key] = _opened(inner, keys[:depth])
            holder = holder[key]
    kept = {at: place for at, place in document.places.items() if at[: len(keys)] != keys}
    document.places = kept | {keys: Place(label, Path())}


def _opened(value: object, keys: Keys) -> object:
    """The long form of a value that was left out, or given as one word."""
    if isinstance(value, dict | list):
        return value
    if not isinstance(value, str):
        return {}
    if keys[0] in RIVALS:
        return dataset_from_word(value)
    return {"method" if keys == ("validation",) else "name": value}
