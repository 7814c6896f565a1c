"""YAML text to values.

PyYAML only builds the tree of nodes. Its own values follow YAML 1.1, where `1:30` is 90, `010`
is 8, `no` is false and a repeated key wins silently, so the values are made here, as in YAML 1.2.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from knnexp.data.read.encoding import as_utf8
from knnexp.experiment.config.document import Document, Keys, Place
from knnexp.messages import KnnexpError

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_VALUES = 50_000  # with every alias written out

SUFFIXES = (".yaml", ".yml", ".json")
WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,30}")
NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
SPECIAL_WORDS = {"true": True, "false": False, ".inf": float("inf")}
NULLS = ("null", "Null", "NULL", "~")
PLAIN_TAGS = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")

# Under these keys a value names a column, a cell or a file, and keeps its spelling: 007, 1.10.
TEXT_KEYS = {"name", "plugins", "predict", "positive"}
TEXT_SUBKEYS = {
    *("name", "path", "test", "target", "id", "ignore", "features", "categorical", "ordered"),
    *("missing", "sheet", "columns", "column", "text", "labels", "distances"),
}
QUOTING_HINT = "Put a value in 'single quotes' if it holds any of , : ? % @ * & ! # [ { or \\."


def read_config(path: Path) -> Document:
    """Read a config file's values, and the line of each."""
    if not path.is_file():
        raise KnnexpError(f"There is no config file {path}. `knnexp init` writes one.")
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise KnnexpError(
            f"{path}: a config may hold {MAX_BYTES:,} bytes at most. "
            "Keep rows to predict in a table, and give its path."
        )
    reader = YamlReader(lambda line: Place(f"{path}:{line}", path.parent))
    utf8 = as_utf8(str(path), raw)[0]
    values = reader.read(utf8.decode(), ())
    if not isinstance(values, dict):
        raise KnnexpError(
            f"{path}: a config is a set of `key: value` lines, with a space after each colon. "
            "The shortest is `dataset: foods`."
        )
    whole_file = Place(str(path), path.parent)
    return Document(values, reader.places | {(): whole_file}, path)


def plain_value(text: str, keys: Keys) -> object:
    """Read an unquoted word as a number, a boolean, None or text, as suits its keys."""
    if _keeps_spelling(keys):
        is_cell = isinstance(keys[-1], int) or len(keys) > 2  # as in `missing: [NULL]`
        if text in NULLS and not is_cell:
            return None
        return text
    if WHOLE_NUMBER.fullmatch(text):
        return int(text)
    if NUMBER.fullmatch(text):
        return float(text)
    if text in NULLS:
        return None
    return SPECIAL_WORDS.get(text.lower(), text)


def _keeps_spelling(keys: Keys) -> bool:
    """Tell whether the value under these keys is text even if it looks like a number."""
    names = [key for key in keys if isinstance(key, str)]
    if not names:
        return False
    if names[0] in ("dataset", "datasets", "validation"):
        return len(names) > 1 and names[1] in TEXT_SUBKEYS
    return names[0] in TEXT_KEYS


class _NotAllowedError(yaml.MarkedYAMLError):
    """The text is valid YAML, but a config does not allow it."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


def _check_size(depth: int, count: int, mark: Any) -> None:
    if depth > MAX_DEPTH:
        raise _NotAllowedError(
            f"a config may nest {MAX_DEPTH} levels deep at most. Flatten it.", mark
        )
    if count > MAX_VALUES:
        raise _NotAllowedError(
            f"a config may hold {MAX_VALUES:,} values at most, with its aliases written out. "
            "Use fewer aliases or shorter lists.",
            mark,
        )


class _BoundedLoader(yaml.BaseLoader):
    """Stops composing at the limits, before deep nesting can exhaust the stack."""

    depth = 0
    count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.count += 1
        _check_size(self.depth, self.count, self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class YamlReader:
    """Reads one text, and notes the place of each value."""

    def __init__(self, place_of_line: Callable[[int], Place]) -> None:
        self.place_of_line = place_of_line
        self.places: dict[Keys, Place] = {}
        self.count = 0

    def read(self, text: str, keys: Keys) -> object:
        # Text copied from a web page is often indented with no-break spaces.
        """Parse a YAML text, whose place in the config is `keys`."""
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        try:
            node = yaml.compose(text, _BoundedLoader)
            return None if node is None else self._value(node, keys, 1)
        except yaml.MarkedYAMLError as error:
            line, problem = _explain(error)
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            problem = f"remove the control character U+{error.character:04X}."
        raise KnnexpError(f"{self.place_of_line(line).label}: {problem}")

    def _value(self, node: yaml.Node, keys: Keys, depth: int) -> object:
        """Convert a node, and all the nodes below it, to Python values."""
        self.count += 1
        _check_size(depth, self.count, node.start_mark)
        if node.tag not in PLAIN_TAGS:
            raise _NotAllowedError(
                f"a config takes no tags, such as {node.tag}. {QUOTING_HINT}", node.start_mark
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, keys)
        return self._sequence(node, keys, depth)

    def _sequence(self, node: yaml.Node, keys: Keys, depth: int) -> list[object]:
        entries = []
        for index, child in enumerate(node.value):
            self._record_place((*keys, index), child)
            entries.append(self._value(child, (*keys, index), depth + 1))
        return entries

    def _scalar(self, node: yaml.ScalarNode, keys: Keys) -> object:
        if node.style is not None:  # quoted, or a block of text
            return node.value
        is_cell = len(keys) > 1 and keys[0] == "predict"
        if keys and not node.value and not is_cell:
            subject = f"'{keys[-1]}'" if isinstance(keys[-1], str) else "this item"
            hint = "Put a space after the colon" if ":" in subject else "Give one, or remove it"
            raise _NotAllowedError(f"{subject} has no value. {hint}.", node.start_mark)
        return plain_value(node.value, keys)

    def _mapping(self, node: yaml.MappingNode, keys: Keys, depth: int) -> dict[str, object]:
        explicit: dict[str, object] = {}
        merged: dict[str, object] = {}
        line_of_key: dict[str, int] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            mark = key_node.start_mark
            if not isinstance(key, str) or not (key or key_node.style):
                raise _NotAllowedError(f"a key must be a name. {QUOTING_HINT}", mark)
            if key in line_of_key:
                raise _NotAllowedError(
                    f"'{key}' is already on line {line_of_key[key]}. Keep one.", mark
                )
            line_of_key[key] = mark.line + 1
            if key == "<<" and key_node.style is None:
                merged = self._merged(value_node, keys, depth)
            else:
                explicit[key] = self._value(value_node, (*keys, key), depth + 1)
                self._record_place((*keys, key), key_node)
        return merged | explicit

    def _merged(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, object]:
        """Collect the keys that `<<: *defaults` brings in. Of several mappings, the first wins."""
        merged: dict[str, object] = {}
        sources = node.value if isinstance(node, yaml.SequenceNode) else [node]
        for source in sources:
            values = self._value(source, keys, depth + 1)
            if not isinstance(values, dict):
                raise _NotAllowedError("`<<` takes an alias of a set of keys.", source.start_mark)
            merged = values | merged
        return merged

    def _record_place(self, keys: Keys, node: yaml.Node) -> None:
        self.places[keys] = self.place_of_line(node.start_mark.line + 1)


def _explain(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    """Return the line of a YAML error, and a message that says what to do about it."""
    problem = str(error.problem)
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if isinstance(error, _NotAllowedError):
        return line, problem
    if "'\\t'" in problem:
        return line, "YAML takes no tabs. Use spaces."
    if "another document" in problem:
        return line, "a config is one document. Remove this `---` line."
    context = error.context or ""
    if error.context_mark and re.search("flow (seq|map)|quoted|simple key", context):
        line = error.context_mark.line + 1  # where the bracket or quote was opened
    return line, (
        f"this is not valid YAML ({problem}). Check the indentation, the closing brackets and "
        f"quotes, and the space after each colon. {QUOTING_HINT}"
    )
