"""Settings are plain dataclasses, so that a stored model opens without pydantic."""

from collections.abc import Mapping
from copy import copy
from dataclasses import field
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
