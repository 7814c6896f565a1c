"""A component and its options as one line of text, such as `minkowski(p=3)`, and back."""

import ast
import keyword
from collections.abc import Mapping
from typing import Any

from knnexp.messages import KnnexpError

_WORDS = {"true": True, "false": False, "null": None}


def write_label(name: str, options: Mapping[str, Any]) -> str:
    """The label for a name and the JSON values of its options."""
    listed = ", ".join(f"{key}={write_value(value)}" for key, value in options.items())
    return f"{name}({listed})" if options else name


def read_label(label: str) -> dict[str, Any]:
    """The mapping `{"name": ..., option: value}` that a label stands for."""
    name, bracket, rest = label.strip().partition("(")
    if not bracket:
        return {"name": name}
    try:
        match ast.parse(f"options({rest}", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=pairs):
                options = {pair.arg: _read(pair.value) for pair in pairs if pair.arg}
                if len(options) == len(pairs):
                    return {**options, "name": name.strip()}
    except (SyntaxError, ValueError, TypeError):
        pass
    raise KnnexpError(f"Cannot read '{label}'. Write options as in 'minkowski(p=3)', each once.")


def write_value(value: Any) -> str:
    """An option's value as a label shows it."""
    if value is None or isinstance(value, bool):
        return next(word for word, meaning in _WORDS.items() if meaning is value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, list):
        return f"[{', '.join(map(write_value, value))}]"
    plain = isinstance(value, str) and value.isascii() and value.isidentifier()
    return value if plain and not (keyword.iskeyword(value) or value in _WORDS) else repr(value)


def _read(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id, node.id)
    if isinstance(node, ast.List):
        return [_read(item) for item in node.elts]
    return ast.literal_eval(node)
