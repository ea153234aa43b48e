"""From a document's text to typed settings, or to one message that names the key."""

import dataclasses
import difflib
import functools
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import pydantic

from denoisemt.base.errors import InputError
from denoisemt.base.settings.document import Document
from denoisemt.base.storage.credentials import without_credentials

T = TypeVar("T")

# A sweep validates thousands of jobs.
_adapter: Callable[[type], Any] = functools.cache(pydantic.TypeAdapter)
_FORM = re.compile(r"|str|int|.*\[.*|[A-Z]\w*Settings")


def refuse_other_sections(document: Document, sections: Mapping[str, type]) -> None:
    for name in document.tree:
        if name not in sections:
            known = [key for section, kind in sections.items() for key in _keys(kind, section)]
            raise InputError(_unknown(document, str(name), [*sections, *known]))


def validate(document: Document, section: str, sections: Mapping[str, type[T]]) -> T:
    content = document.tree.get(section)
    try:
        validated: T = _adapter(sections[section]).validate_python(
            {} if content is None else content
        )
        return validated
    except pydantic.ValidationError as error:
        problems = error.errors()
    problem = min(problems, key=_unlikeliness)
    key = ".".join([section, *_place(problem)])
    if problem["type"] == "unexpected_keyword_argument":
        known = [key for name, kind in sections.items() for key in _keys(kind, name)]
        raise InputError(_unknown(document, key, known))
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


def _place(problem: Mapping[str, Any]) -> list[str]:
    """Without the names that pydantic gives to the forms of a union."""
    *inner, last = ["", *map(str, problem["loc"])]
    if problem["type"] == "unexpected_keyword_argument":
        return [part for part in inner if not _FORM.fullmatch(part)] + [last]
    return [part for part in (*inner, last) if not _FORM.fullmatch(part)]


def _unlikeliness(problem: Mapping[str, Any]) -> tuple[bool, bool, int]:
    """A misspelt key is the likely cause of a missing one. Of a union, the form that fits most."""
    kind = problem["type"]
    return kind != "unexpected_keyword_argument", kind.endswith("_type"), -len(_place(problem))


def _unknown(document: Document, key: str, known: Iterable[str]) -> str:
    def likeness(candidate: str) -> float:
        # The last part counts twice, to find a right name put in the wrong section.
        pairs = [(key, candidate), (key.rpartition(".")[2], candidate.rpartition(".")[2])]
        return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)

    return f"{document.origin(key)}: unknown key {key}; the nearest is {max(known, key=likeness)}"


def _keys(kind: Any, prefix: str) -> Iterator[str]:
    for field in dataclasses.fields(kind):
        yield f"{prefix}.{field.name}"
        for item in typing.get_args(field.type):
            if dataclasses.is_dataclass(item):
                listed = typing.get_origin(field.type) is tuple
                yield from _keys(item, f"{prefix}.{field.name}{'.N' * listed}")
