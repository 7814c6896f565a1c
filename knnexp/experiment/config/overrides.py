"""Changes to a config from the command line."""

from pathlib import Path
from typing import Any

from knnexp.experiment.config.document import Document, Keys, Place
from knnexp.experiment.config.schema import dataset_from_word
from knnexp.experiment.config.yaml_reader import MAX_DEPTH, YamlReader, plain_value
from knnexp.messages import KnnexpError

# A config has one of these two keys, so setting either removes the other.
OTHER_DATASET_KEY = {"dataset": "datasets", "datasets": "dataset"}


def apply_assignment(document: Document, assignment: str) -> None:
    """Apply one `--set KEY=VALUE`. A dotted key reaches inside: `metrics.0.p=3`."""
    dotted_key, _, text = assignment.partition("=")
    text = text.strip()
    parts = dotted_key.strip().split(".")
    if not text or not all(parts) or len(parts) > MAX_DEPTH:
        raise KnnexpError(f"--set {assignment}: write KEY=VALUE, such as --set k=1..20.")
    keys: Keys = tuple(int(part) if part.isdecimal() else part for part in parts)
    label = f"--set {assignment}"
    # Only brackets and quotes are YAML here, so that `separator=,` and `missing=?` need no quotes.
    if text.startswith(("[", "{", "'", '"')):
        reader = YamlReader(lambda _line: Place(label))
        new_value = reader.read(text, keys)
    else:
        new_value = plain_value(text, keys)
    override(document, keys, new_value, label)


def override(document: Document, keys: Keys, value: object, label: str) -> None:
    """Replace what the config has at `keys`. A path in the value starts at the current folder."""
    if len(keys) == 1 and keys[0] in OTHER_DATASET_KEY:
        document.values.pop(OTHER_DATASET_KEY[str(keys[0])], None)

    container: Any = document.values
    for depth in range(1, len(keys)):
        keys_so_far = keys[:depth]
        key = _key_into(container, keys_so_far, label)
        child = container.get(key) if isinstance(container, dict) else container[key]
        container[key] = _long_form(child, keys_so_far)
        container = container[key]
    container[_key_into(container, keys, label)] = value

    # Whatever was written at or below these keys is gone, and so are its places.
    document.places = {
        place_keys: place
        for place_keys, place in document.places.items()
        if place_keys[: len(keys)] != keys
    }
    document.places[keys] = Place(label, Path())


def _key_into(container: object, keys: Keys, label: str) -> str | int:
    """Return the last of `keys` as a mapping's key, or as a checked index if this is a list."""
    key = keys[-1]
    if not isinstance(container, list):
        return str(key)
    if isinstance(key, int) and key < len(container):
        return key
    raise KnnexpError(
        f"{label}: '{keys[-2]}' is a list. "
        f"Give the number of an item, from 0 to {len(container) - 1}, in place of '{key}'."
    )


def _long_form(written: object, keys: Keys) -> object:
    """Expand a value that was left out or given as one word, so that a key can be set in it."""
    if isinstance(written, dict | list):
        return written
    if not isinstance(written, str):
        return {}
    if keys[0] in OTHER_DATASET_KEY:
        return dataset_from_word(written)
    if keys == ("validation",):
        return {"method": written}
    return {"name": written}
