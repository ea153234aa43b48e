"""Running the Python files that a user names, so that they register their classes."""

import hashlib
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from denoisemt.base.errors import InputError

PluginFiles = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Plugin:
    """Unpickling a plug-in runs it, so a worker needs no copy of the file."""

    path: str
    source: bytes = field(repr=False)

    @property
    def module(self) -> str:
        return f"denoisemt_plugin_{hashlib.sha256(self.source).hexdigest()[:16]}"

    def __reduce__(self) -> tuple[object, ...]:
        return Plugin.run, (self.path, self.source)

    @classmethod
    def run(cls, path: str, source: bytes) -> "Plugin":
        """Run the source as a module, unless this process has already done so."""
        plugin = cls(path, source)
        if plugin.module in sys.modules:
            return plugin
        module = sys.modules[plugin.module] = ModuleType(plugin.module)
        module.__file__ = path
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[plugin.module]
            frames = traceback.extract_tb(error.__traceback__)
            lines = [each.lineno for each in frames if each.filename == path]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}") from error
        return plugin


def load_plugins(files: PluginFiles) -> tuple[Plugin, ...]:
    """Run each file, so that jobs and stored models can use the names that it registers."""
    plugins = []
    for file in [files] if isinstance(files, str | Path) else files:
        path = Path(file).expanduser().absolute()
        try:
            plugins.append(Plugin.run(str(path), path.read_bytes()))
        except OSError as error:
            raise InputError(f"the plug-in {path}: {error.strerror}") from error
    return tuple(plugins)
