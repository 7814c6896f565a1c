"""Which code a plan would run, so that results of other code are never taken for its own."""

import ast
import site
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType

from knnexp.experiment.sweep.plan import Plan
from knnexp.plugins.hooks import PROJECT
from knnexp.plugins.providers import Provider
from knnexp.utils.hashing import digest
from knnexp.utils.version import VERSION

_NOT_FOLLOWED = {PROJECT, "numpy", "__main__"}
_first_seen: dict[str, str] = {}


def code_versions(plan: Plan) -> dict[str, str]:
    """A hash of each piece of code that does not travel with the plan, as this process has it."""
    versions = {PROJECT: _own_code()}
    for origin in {choice.origin for choice in plan.choices() if choice.origin}:
        if origin.source is not None:
            _follow_imports(origin.source, versions)
        elif not origin.location.startswith(f"{PROJECT}."):
            here = Provider(origin.name, origin.location, origin.release)
            versions[origin.name] = _remembering(origin.location, here.fingerprint)
    return dict(sorted(versions.items()))


def plugin_constants(plan: Plan) -> list[str]:
    """Hashes of the values that loose plugins hold, which may have come from a file."""
    spaces = {
        function.__module__: function.__globals__
        for choice in plan.choices()
        if choice.origin and choice.origin.source is not None
        for function in vars(choice.component).values()
        if isinstance(function, FunctionType)
    }
    return [
        _hashed(value)
        for space in spaces.values()
        for name, value in space.items()
        if not (name.startswith("__") or callable(value) or isinstance(value, ModuleType))
    ]


def _hashed(value: object) -> str:
    import joblib  # its hash, unlike a pickle, does not depend on the order within a set

    try:
        return str(joblib.hash(value))
    except Exception:  # such as a lock or an open file
        return type(value).__name__


@cache
def _own_code() -> str:
    return Provider(PROJECT, PROJECT, VERSION).fingerprint


def _remembering(name: str, on_disk: str) -> str:
    """A process goes on running the code that it first imported, whatever the file says now."""
    return digest(_first_seen.setdefault(name, on_disk), on_disk)


def _follow_imports(source: str | bytes, versions: dict[str, str]) -> None:
    for name in _imported(source):
        if name in versions or name in _NOT_FOLLOWED or not (place := _place(name)):
            continue
        if any(map(place.is_relative_to, [*site.getsitepackages(), site.getusersitepackages()])):
            versions[name] = digest(*map(version, packages_distributions().get(name, [])))
        elif not (name in sys.stdlib_module_names and place.is_relative_to(sys.base_prefix)):
            files = sorted(place.rglob("*.py")) if place.is_dir() else [place]
            sources = [file.read_bytes() for file in files]
            versions[name] = _remembering(name, digest(*sources))
            for text in sources:
                _follow_imports(text, versions)


def _imported(source: str | bytes) -> Iterator[str]:
    """The top-level modules that a file imports anywhere, inside its functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # an extension module, or a broken file that nothing loads
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _place(name: str) -> Path | None:
    """A module's file, or a package's folder."""
    try:
        spec = find_spec(name)
    except ValueError:  # made in memory
        return None
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None
