"""Tables whose rows name their own languages, as `deu  eng  Hallo  Hello` does."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from denoisemt.data.language_names import CODE, Words, spelled_as
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import find_roles, is_language
from denoisemt.data.readers.running_text import text_columns

_SIDES = (r"source|src|input|^from|^sl$", r"target|tgt|trg|output|^to(?![a-z])|^to_?lang|^tl$")
_BOTH_SIDES = r"pair|direction|^lp$"


class RowCodes(NamedTuple):
    texts: tuple[int, int]  # the columns of the source and the target
    languages: Callable[[Row], Words]  # gives a row's source and target languages


def code_columns(names: Words, rows: Sequence[Row], languages: Words) -> list[int]:
    """Return the columns in which most cells name a language or a pair of them."""

    def holds_codes(name: str, cells: list[str]) -> bool:
        said = re.search(f"lang|locale|^(from|to|sl|tl)$|{_BOTH_SIDES}", name.lower())
        codes = [
            cell
            for cell in cells
            if is_language(cell, languages)
            or _pair(cell, languages)
            or (said and CODE.fullmatch(cell))
        ]
        # A column that always says `no` is not Norwegian.
        ours = any(_pair(c, languages) or side_of(c, languages) is not None for c in set(codes))
        return 2 * len(codes) > len(cells) and bool(ours or said or not name)

    return [n for n, name in enumerate(names) if holds_codes(name, [row[n] for row in rows])]


def find_row_codes(names: Words, rows: Sequence[Row], languages: Words) -> RowCodes | None:
    """Match the columns of codes with those of text, by their headings or else in order."""
    if len(names) < 3 or not (codes := code_columns(names, rows, languages)):
        return None
    others = [n for n in range(len(names)) if n not in codes]
    if roles := find_roles(tuple(names[n] for n in others)):
        texts = [others[n] for side in roles for n in side]
    else:
        texts = [others[n] for n in text_columns([[row[n] for n in others] for row in rows])]
        texts.sort(key=lambda n: bool(re.search(_SIDES[1], names[n].lower())))
    if len(texts) != 2:
        return None
    sides = [[n for n in codes if re.search(side, names[n].lower())][:1] for side in _SIDES]
    if not any(sides) and len(codes) == 2:
        sides = [codes[:1], codes[1:]]
    if any(sides):
        return RowCodes(
            (texts[0], texts[1]),
            lambda row: _completed(*(row[side[0]] if side else None for side in sides), languages),
        )
    for n in codes:
        if re.search(_BOTH_SIDES, names[n].lower()) or any(_pair(r[n], languages) for r in rows):
            break
    else:
        return None
    return RowCodes((texts[0], texts[1]), lambda row: _pair(row[n], languages) or (row[n], ""))


@functools.lru_cache(maxsize=1024)
def _completed(source: str | None, target: str | None, languages: Words) -> Words:
    """If a table names the language of only one side, the other has the job's other language."""
    if source is None or target is None:
        side = side_of(source or target or "", languages)
        other = "" if side is None or len(languages) == 1 else languages[1 - side]
        source, target = source or other, target or other
    return (source, target) if source != target else (source, "")


@functools.lru_cache(maxsize=1024)
def _pair(text: str, languages: Words) -> Words | None:
    """Split a cell such as `en-de` or `eng>deu`, if it names both of the job's languages."""
    parts = tuple(re.split(r"->|[-_>→2/]", text[:80], maxsplit=1))
    return parts if len(parts) == 2 and {side_of(p, languages) for p in parts} == {0, 1} else None


def side_of(text: str, languages: Words) -> int | None:
    found = (n for n, language in enumerate(languages) if spelled_as(language, [text], languages))
    return next(found, None)
