"""Writes a working plugin file for an author to start from."""

from importlib.resources import files
from pathlib import Path
from string import Template

from knnexp.messages import KnnexpError
from knnexp.plugins.components import NAME, Component
from knnexp.plugins.registry import Registry
from knnexp.utils.atomic_write import write_whole


def write_scaffold(kind: type[Component], name: str, folder: Path, registry: Registry) -> Path:
    """Write a starter plugin to `folder/name.py`, and return its path.

    Raise `KnnexpError` if the name is invalid or taken, or the file exists or cannot be written.
    """
    if not NAME.fullmatch(name) or not name[0].isalpha() or name.endswith(".py"):
        raise KnnexpError(
            f"'{name}' cannot name a {kind.kind}. Start with a letter, and go on with letters, "
            f"digits or '_', as in my_{kind.kind}."
        )
    if any(entry.component.name == name for entry in registry.entries(kind)):
        raise KnnexpError(f"There is already a {kind.kind} '{name}'. Choose another name.")
    template_file = files(__package__) / "templates" / f"{kind.kind}.py.tmpl"
    template = Template(template_file.read_text(encoding="utf-8"))
    source = template.substitute(name=name)
    path = folder / f"{name}.py"
    if path.exists():
        raise KnnexpError(f"'{path}' exists already. Choose another name, or move that file.")
    try:
        write_whole(path, source)
    except OSError as error:
        raise KnnexpError(f"Cannot write '{path}': {error.strerror}. Give another --out.") from None
    return path
