"""Hashes of the code that a plan runs, so that results of other code are never reused."""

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
_first_seen: dict[str, str] = {}  # each module's hash when this process first looked at it


def code_versions(plan: Plan) -> dict[str, str]:
    """Hash each piece of code that does not travel with the plan, as this process has it."""
    versions = {PROJECT: _own_code()}
    origins = {choice.origin for choice in plan.choices() if choice.origin}
    for origin in origins:
        if origin.source is not None:  # a plugin file travels, but what it imports does not
            _follow_imports(origin.source, versions)
        elif not origin.location.startswith(f"{PROJECT}."):
            installed = Provider(origin.name, origin.location, origin.release)
            versions[origin.name] = _with_first_seen(origin.location, installed.fingerprint)
    return dict(sorted(versions.items()))


def plugin_constants(plan: Plan) -> list[str]:
    """Hash the global constants of plugin files, since a plugin may have read them from a file."""
    hashes = []
    for namespace in _plugin_namespaces(plan):
        for name, constant in namespace.items():
            is_code = callable(constant) or isinstance(constant, ModuleType)
            if not name.startswith("__") and not is_code:
                hashes.append(_hash_constant(constant))
    return hashes


def _plugin_namespaces(plan: Plan) -> list[dict[str, object]]:
    """Collect the globals of each module that defines a function of a plugin file's component."""
    namespaces = {}
    for choice in plan.choices():
        if not choice.origin or choice.origin.source is None:
            continue
        attributes = vars(choice.component)
        for attribute in attributes.values():
            if isinstance(attribute, FunctionType):
                namespaces[attribute.__module__] = attribute.__globals__
    return list(namespaces.values())


def _hash_constant(constant: object) -> str:
    import joblib  # its hash, unlike a pickle, does not depend on the order within a set

    try:
        return str(joblib.hash(constant))
    except Exception:  # such as a lock or an open file
        return type(constant).__name__


@cache
def _own_code() -> str:
    """Hash knnexp's own source."""
    return Provider(PROJECT, PROJECT, VERSION).fingerprint


def _with_first_seen(name: str, hash_on_disk: str) -> str:
    """Combine a module's present hash with the one that this process first saw.

    A process goes on running the code that it first imported, whatever the file says now.
    """
    first_hash = _first_seen.setdefault(name, hash_on_disk)
    return digest(first_hash, hash_on_disk)


def _follow_imports(source: str | bytes, versions: dict[str, str]) -> None:
    """Add to `versions` a hash of each module that the source imports.

    An installed package is hashed by its version number. The user's own modules are hashed by
    their source, and their imports are followed in turn.
    """
    for name in _imported_modules(source):
        if name in versions or name in _NOT_FOLLOWED:
            continue
        path = _module_path(name)
        if path is None:
            continue
        if _is_in_site_packages(path):
            distributions = packages_distributions().get(name, [])
            versions[name] = digest(*map(version, distributions))
        elif not _is_standard_library(name, path):
            files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
            sources = [file.read_bytes() for file in files]
            versions[name] = _with_first_seen(name, digest(*sources))
            for module_source in sources:
                _follow_imports(module_source, versions)


def _is_in_site_packages(path: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(folder) for folder in folders)


def _is_standard_library(name: str, path: Path) -> bool:
    return name in sys.stdlib_module_names and path.is_relative_to(sys.base_prefix)


def _imported_modules(source: str | bytes) -> Iterator[str]:
    """Yield the top-level modules that a file imports anywhere, inside its functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # an extension module, or a broken file that nothing loads
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _module_path(name: str) -> Path | None:
    """Find a module's file or a package's folder, without importing it."""
    try:
        spec = find_spec(name)
    except ValueError:  # made in memory
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    if spec.origin and Path(spec.origin).is_file():
        return Path(spec.origin)
    return None
