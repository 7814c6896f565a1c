"""Writes and reads labels: a component and its options as one line, such as `minkowski(p=3)`."""

import ast
import keyword
from collections.abc import Mapping
from typing import Any

from knnexp.messages import KnnexpError

_JSON_CONSTANTS = {"true": True, "false": False, "null": None}


def write_label(name: str, options: Mapping[str, Any]) -> str:
    """Write the label for a name and the JSON values of its options."""
    if not options:
        return name
    arguments = ", ".join(f"{key}={write_value(value)}" for key, value in options.items())
    return f"{name}({arguments})"


def write_value(value: Any) -> str:
    """Write an option's value as a label shows it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, list):
        elements = ", ".join(write_value(element) for element in value)
        return f"[{elements}]"
    if isinstance(value, str) and _needs_no_quotes(value):
        return value
    return repr(value)


def _needs_no_quotes(text: str) -> bool:
    if keyword.iskeyword(text) or text in _JSON_CONSTANTS:
        return False
    return text.isascii() and text.isidentifier()


def read_label(label: str) -> dict[str, Any]:
    """Read a label into the mapping `{"name": ..., option: value}`."""
    name, bracket, after_bracket = label.strip().partition("(")
    if not bracket:
        return {"name": name}
    options = _read_options(after_bracket)
    if options is None:
        raise KnnexpError(
            f"Cannot read '{label}'. Write options as in 'minkowski(p=3)', each once."
        )
    return {**options, "name": name.strip()}


def _read_options(after_bracket: str) -> dict[str, Any] | None:
    """Parse a text such as `p=3)` as Python's keyword arguments, or return None if it is not."""
    try:
        call = ast.parse(f"options({after_bracket}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            return None
        options = {pair.arg: _read_value(pair.value) for pair in call.keywords if pair.arg}
    except (SyntaxError, ValueError, TypeError):
        return None
    if len(options) < len(call.keywords):  # an option is repeated, or is written as `**options`
        return None
    return options


def _read_value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _JSON_CONSTANTS.get(node.id, node.id)
    if isinstance(node, ast.List):
        return [_read_value(element) for element in node.elts]
    return ast.literal_eval(node)
