"""Turning a document into typed settings, or into one error that names the faulty key."""

import dataclasses
import difflib
import functools
import re
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import pydantic

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.settings.document import Document

T = TypeVar("T")
Sections = Mapping[str, type]
Choices = Callable[[], Iterable[tuple[str, Sections]]]  # what to set, and the sections it gives

MIN_SIMILARITY = 0.75  # of a name that is suggested, by difflib: one slip in four letters
# Cached, because a sweep validates thousands of jobs.
_adapter: Callable[[type], Any] = functools.cache(pydantic.TypeAdapter)
_UNION_MEMBER = re.compile(r"|str|int|.*\[.*|[A-Z]\w*Settings")


def refuse_other_sections(document: Document, sections: Sections) -> None:
    for name in map(str, document.tree):
        if name not in sections:
            raise _unknown_key(document, name, sections, tuple)


def validate(
    document: Document,
    section: str,
    sections: Mapping[str, type[T]],
    choices: Choices = tuple,
) -> T:
    """Return a section's settings. `choices` are the other methods, for error messages."""
    content = document.tree.get(section)
    try:
        validated: T = _adapter(sections[section]).validate_python(
            {} if content is None else content
        )
        return validated
    except pydantic.ValidationError as error:
        problem = min(error.errors(), key=_rank)
    key = ".".join([section, *_key_parts(problem)])
    if problem["type"] == "unexpected_keyword_argument":
        raise _unknown_key(document, key, sections, choices)
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        listed = isinstance(problem["loc"][-1], int)
        cause = "is required: the list needs one for each language" if listed else "is required"
    elif problem["type"] == "dataclass_type":
        cause = f"expected keys with values, not {problem['input']!r}"
    else:
        expected = problem["msg"].replace("tuple", "list").replace("Tuple", "list")
        cause = f"{expected}; got {problem['input']!r}"
    raise InputError(without_credentials(f"{document.origin(key)}: {key}: {cause}"))


def _key_parts(problem: Mapping[str, Any]) -> list[str]:
    """Return the error's location, without the names that pydantic gives to a union's members."""
    *inner, last = ["", *map(str, problem["loc"])]
    if problem["type"] == "unexpected_keyword_argument":
        return [part for part in inner if not _UNION_MEMBER.fullmatch(part)] + [last]
    return [part for part in (*inner, last) if not _UNION_MEMBER.fullmatch(part)]


def _rank(problem: Mapping[str, Any]) -> tuple[bool, bool, int]:
    """Put a misspelt key first, as it explains a missing one, and then a union's best member."""
    kind = problem["type"]
    return kind != "unexpected_keyword_argument", kind.endswith("_type"), -len(_key_parts(problem))


def _unknown_key(document: Document, key: str, sections: Sections, choices: Choices) -> InputError:
    parent, _, name = re.sub(r"\.\d+(?=\.)", ".N", key).rpartition(".")
    name, groups = name.lower().replace("-", "_"), defaultdict(list)
    for known in _keys(sections):
        groups[known.rpartition(".")[0]].append(known.rpartition(".")[2])
    group = parent
    while group not in groups:  # the user names a mapping's entries, such as a sweep's axes
        group = group.rpartition(".")[0]
    near = difflib.get_close_matches(name, groups[group], 1, MIN_SIMILARITY)
    near = near or [each for each in groups[group] if each.startswith(f"{name}_")]
    near = [f"{parent}.{each}".lstrip(".") for each in near]
    near = near or [f"{section}.{name}" for section in sections if name in groups[section]]

    hint = f"the keys of {parent} are " if parent else "the sections are "
    hint += ", ".join(groups[group])
    if choice := next((text for text, theirs in choices() if key in _keys(theirs)), None):
        hint = f"it belongs to another model, so set {choice}, or leave the key out"
    elif near:
        hint = f"the nearest is {' or '.join(near)}"
    return InputError(f"{document.origin(key)}: unknown key {key}; {hint}")


def _keys(sections: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield every dotted key, with N for an index into a list."""
    for name, annotation in sections.items():
        yield prefix + name
        index = ".N" if typing.get_origin(annotation) is tuple else ""
        for kind in filter(dataclasses.is_dataclass, (annotation, *typing.get_args(annotation))):
            fields = {field.name: field.type for field in dataclasses.fields(kind)}
            yield from _keys(fields, f"{prefix}{name}{index}.")
