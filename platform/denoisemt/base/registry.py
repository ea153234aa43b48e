"""The classes that a job can choose by name: models, noise processes and recipes."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from denoisemt.base.errors import InputError

T = TypeVar("T")
C = TypeVar("C", bound=type[Any])


class NotRegistered(InputError):
    """No class has the name, perhaps because its plug-in was not loaded."""


class Registry(Mapping[str, type[T]]):
    """The built-in `modules` register their classes when the registry is first used."""

    def __init__(self, noun: str, *modules: str) -> None:
        self._noun, self._modules, self._classes = noun, modules, dict[str, type[T]]()

    def add(self, name: str, added: type[T]) -> None:
        """A plug-in may replace another, as when its file is edited, but no built-in class."""
        if not is_built_in(added) and name in self and is_built_in(self[name]):
            raise InputError(f"{name} is a built-in {self._noun}; register another name")
        self._classes[name] = added

    def find(self, name: object) -> type[T]:
        if not isinstance(name, str) or name not in self:
            raise NotRegistered(
                f"there is no {self._noun} {name!r}, only {', '.join(self)}. If a plug-in has it, "
                "name its file: in a job's run.plugins, with --plugin or plugins=, or for an "
                "MLflow model in the environment variable DENOISEMT_PLUGINS"
            )
        return self[name]

    def __getitem__(self, name: str) -> type[T]:
        return self._loaded()[name]

    def __iter__(self) -> Iterator[str]:
        """A name with a slash is a variant, which other settings choose."""
        return iter(sorted(name for name in self._loaded() if "/" not in name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _loaded(self) -> dict[str, type[T]]:
        for module in self._modules:
            importlib.import_module(module)
        return self._classes


def register(name: str) -> Callable[[C], C]:
    """Return a class decorator that names a `Model`, a `Noise` or a `Recipe` for jobs."""

    def add(added: C) -> C:
        if not isinstance(getattr(added, "registry", None), Registry):
            raise InputError(f"{added.__name__} must be a subclass of Model, Noise or Recipe")
        added.registry.add(name, added)
        return added

    if not isinstance(name, str):
        raise InputError('register needs a name, as in @register("mine")')
    return add


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("denoisemt.")
