"""Where components come from: an importable module, or the source of a loose file."""

import linecache
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType

from knnexp.plugins.components import Component
from knnexp.plugins.failures import plugin_error
from knnexp.plugins.hooks import PROJECT, components_of
from knnexp.utils.hashing import digest

_EXECUTION_LOCK = threading.RLock()


@dataclass(frozen=True)
class Provider:
    """A plugin, as plain data from which another process can load it again."""

    name: str
    location: str  # `package.module` or `package.module:object`; for a loose file, its path
    release: str | None = None  # the version of an installed plugin
    source: str | None = None  # the text of a loose file

    @property
    def version(self) -> str:
        """The release, or the hash of a loose file."""
        return self.release or f"sha256:{self.fingerprint}"

    @property
    def origin(self) -> str:
        """The plugin's name and release, or its file's name, for showing to the user."""
        if self.source is None:
            return f"{self.name} {self.release}"
        return Path(self.location).name

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the code, which can change under one release, as in an editable install."""
        if self.source is not None:
            return digest(self.source)
        module = import_module(self._entry_point.module)
        file = Path(str(module.__file__))
        files = sorted(file.parent.rglob("*.py")) if module.__package__ else [file]
        contents = [path.read_bytes() for path in files if path.is_file()]
        return digest(self.release, *contents)

    def components(self) -> list[Component]:
        """Run the plugin's code and return what it offers."""
        try:
            if self.source is None:
                return components_of(self._entry_point.load())
            with _EXECUTION_LOCK:
                return components_of(self._execute_source(self.source))
        except (Exception, SystemExit) as error:
            heading = f"The plugin '{self.name}' ({self.location}) could not be loaded"
            raise plugin_error(heading, error) from None

    @property
    def _entry_point(self) -> EntryPoint:
        return EntryPoint(self.name, self.location, PROJECT)

    def _execute_source(self, source: str) -> ModuleType:
        """Run a loose file's text as a module, unless that has been done already."""
        # Tracebacks and `inspect` then show this text, even where the file is absent or edited.
        lines = source.splitlines(keepends=True)
        linecache.cache[self.location] = (len(source), None, lines, self.location)
        # The name depends on the text, so that an edited file is run again.
        module_name = f"knnexp_plugin_{digest(self.location, source)}"
        if module_name not in sys.modules:
            module = ModuleType(module_name)
            module.__file__ = self.location
            sys.modules[module_name] = module
            try:
                with _own_numba_cache(module_name) if "numba" in source else nullcontext():
                    exec(compile(source, self.location, "exec"), vars(module))
            except BaseException:
                del sys.modules[module_name]
                raise
        return sys.modules[module_name]


@contextmanager
def _own_numba_cache(module_name: str) -> Iterator[None]:
    """Give a loose file's `@njit(cache=True)` functions a cache folder of their own.

    Cached code names its module. Shared with a plain `import` of the file, each would break the
    other.
    """
    from numba import config

    from knnexp.engine.jit.code_cache import cache_folder

    usual_folder = config.CACHE_DIR
    config.CACHE_DIR = str(cache_folder() / module_name)
    try:
        yield
    finally:
        config.CACHE_DIR = usual_folder
