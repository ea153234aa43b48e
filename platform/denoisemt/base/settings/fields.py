"""Settings are plain dataclasses, so that a stored model opens without pydantic."""

from collections.abc import Mapping
from copy import copy
from dataclasses import field, make_dataclass
from functools import cache
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")


class Section:
    """Every group of settings derives from this class."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


def setting(default: T, description: str, **limits: Any) -> T:
    """Declare a field, with its description for the manual and pydantic's limits (`ge`, `lt`)."""
    metadata = {"description": description, **limits}
    if isinstance(default, dict):
        return field(default_factory=lambda: copy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


@cache
def combined(*parts: type) -> type[Any]:
    """Return one class with the settings and the checks of all parts."""

    def check_parts(self: Any) -> None:
        for part in parts:
            getattr(part, "__post_init__", lambda _: None)(self)

    # pickle cannot find a generated class by name, and settings are sent to the workers.
    methods = {"__post_init__": check_parts, "__reduce__": lambda x: (_unpickle, (parts, vars(x)))}
    bases = tuple(each for each in parts if each is not Section)
    return make_dataclass("MethodSettings", [], bases=bases, namespace=methods, frozen=True)


def _unpickle(parts: tuple[type, ...], values: dict[str, Any]) -> Any:
    return combined(*parts)(**values)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings by dotted key. A section in a list is named by its index."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
