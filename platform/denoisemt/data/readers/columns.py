"""Finding which column of a table, or which key of a record, holds each language."""

import functools
import re
from collections.abc import Sequence

from babel import Locale, UnknownLocaleError, localedata

from denoisemt.base.errors import InputError
from denoisemt.data.languages import base_language, matching, shortest
from denoisemt.data.normalisation import normalise

# Columns that give the order of the two languages, and not their names.
ROLES = (("source", "src"), ("target", "tgt", "trg", "translation"))
# What a header may say beside a language, as in `text_de` and `German sentence`.
FILLERS = {*ROLES[0], *ROLES[1], "text", "sentence", "segment"}
# A region or a script, as in `pt-BR`, `es-419` and `zho_Hans`.
REGION = re.compile(r"[a-z]{2}|[a-z]{4}|\d{3}")
LONGEST_NAME = 40


@functools.lru_cache(maxsize=1024)
def find_columns(
    names: tuple[str, ...], languages: tuple[str, ...], chosen: tuple[object, ...] | None = None
) -> tuple[int | None, ...]:
    """Return each language's index in `names`, or None. `chosen` is the `columns` option."""
    if chosen:
        plain = [normalise(name) for name in names]
        found = [[n for n, name in enumerate(plain) if name == normalise(str(c))] for c in chosen]
    else:
        codes = [_code(name, languages) for name in names]
        wanted = [matching(shortest(language), filter(None, codes)) for language in languages]
        found = [[n for n, code in enumerate(codes) if code in each] for each in wanted]
        if len(found) == 2 and not any(found):
            plain = [name.strip().lower() for name in names]
            found = [[n for n, name in enumerate(plain) if name in role] for role in ROLES]
    for language, indices in zip(languages, found, strict=True):
        if len(indices) > 1:
            both = " and ".join(repr(names[n]) for n in indices[:2])
            raise InputError(f"{both} could each be {language}; name its region, or give columns")
    if len(found) == 2 and found[0] and found[0] == found[1]:
        raise InputError(f"{names[found[0][0]]!r} could be {' or '.join(languages)}; give columns")
    return tuple(indices[0] if indices else None for indices in found)


def expected_but_found(names: Sequence[str], wanted: Sequence[object]) -> str:
    shown = ", ".join(repr(name[:LONGEST_NAME]) for name in names[:12]) or "nothing"
    return f"expected {' and '.join(map(str, wanted))}, but found {shown}"


def looks_like_header(cells: Sequence[str], languages: tuple[str, ...]) -> bool:
    """Return whether most cells are language names or usual headings, such as `id`."""

    def label(cell: str) -> bool:
        words = re.findall(r"[^\W\d_]+", cell.lower())
        code = _code(cell, languages)
        known = bool(code and localedata.exists(base_language(code)))
        return known or bool(words and set(words) <= {*FILLERS, "id", "column", "original"})

    filled = [cell for cell in cells if cell.strip()]
    return 2 * sum(map(label, filled)) > len(filled)


def _code(name: str, languages: tuple[str, ...]) -> str | None:
    """Return the code that a heading names: `de` for `deu`, `German`, `Deutsch` or `text_de`."""
    if len(name) > LONGEST_NAME:
        return None
    if name.strip().lower() in languages:
        return shortest(name)
    words = [word for word in re.split(r"[-_ ()]+", normalise(name)) if word]
    words = [word for word in words if word not in FILLERS]
    for code, spellings in _names(languages).items():
        if " ".join(words) in spellings or (words and words[0] in spellings and "(" in name):
            return code
    if words and " " not in name.strip() and all(map(REGION.fullmatch, words[1:])):
        return shortest("-".join(words))
    return None


@functools.cache
def _names(languages: tuple[str, ...]) -> dict[str, set[str]]:
    """Return each language's names, in English and in the corpus's languages."""
    names: dict[str, set[str]] = {}
    for speaker in ("en", *languages):
        try:
            spoken = Locale.parse(base_language(speaker)).languages
        except (UnknownLocaleError, ValueError):
            continue  # a job may make up its codes
        for code, name in spoken.items():
            names.setdefault(code.lower(), set()).add(normalise(name))
    return names
