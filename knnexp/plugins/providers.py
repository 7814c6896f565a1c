"""Where components come from: an importable module, or the source of a loose file."""

import linecache
import sys
import threading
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

_EXECUTING = threading.RLock()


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
        """Where to tell the user that it comes from."""
        return f"{self.name} {self.release}" if self.source is None else Path(self.location).name

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the code, even under one release, as in an editable install."""
        if self.source is not None:
            return digest(self.source)
        module = import_module(self._entry.module)
        file = Path(str(module.__file__))
        files = sorted(file.parent.rglob("*.py")) if module.__package__ else [file]
        return digest(self.release, *(path.read_bytes() for path in files if path.is_file()))

    def components(self) -> list[Component]:
        """Run the plugin's code and return what it offers."""
        try:
            if self.source is None:
                return components_of(self._entry.load())
            with _EXECUTING:
                return components_of(self._executed(self.source))
        except (Exception, SystemExit) as error:
            heading = f"The plugin '{self.name}' ({self.location}) could not be loaded"
            raise plugin_error(heading, error) from None

    @property
    def _entry(self) -> EntryPoint:
        return EntryPoint(self.name, self.location, PROJECT)

    def _executed(self, source: str) -> ModuleType:
        """The module is named after its text, so an edited file is never served from a cache."""
        # Tracebacks and `inspect` then show this text, even where the file is absent or edited.
        lines = source.splitlines(keepends=True)
        linecache.cache[self.location] = (len(source), None, lines, self.location)
        name = f"knnexp_plugin_{digest(self.location, source)}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = self.location
            try:
                exec(compile(source, self.location, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]
