"""Finding the column of each language by its heading, and telling text from keys and labels."""

import functools
import re
from collections.abc import Sequence
from itertools import product
from statistics import median
from typing import NamedTuple

from denoisemt.base.errors import InputError
from denoisemt.data.languages import (
    CODE,
    LONGEST_NAME,
    base_language,
    is_language,
    runs_of,
    spelled_as,
    standard_code,
    words_of,
)
from denoisemt.data.normalisation import normalise
from denoisemt.data.readers import Labels, Row

# Headings that give the order of the two languages, and not their names.
ROLES = (("source", "src"), ("target", "tgt", "trg", "translation"))
# What a heading may say beside a language, as in `text_de` and `German sentences`.
FILLERS = {*ROLES[0], *ROLES[1], "original", "language", "text", "sentence", "segment", "string"}
FILLERS |= {f"{word}s" for word in FILLERS}
COUNTERS = ("id", "no", "nr")  # these are language codes too
_TOKEN = re.compile(r"[!-~]+|\w+://\S+|[\W\d_]+")  # it has no spaces, or no letters
_KEY = re.compile(r"\d|\w[._/:@]+\w|[a-z][A-Z]|^\W+$")


class Mention(NamedTuple):
    code: str = ""
    other_words: Labels = ()
    is_clear: bool = False  # it cannot be an ordinary word, as `es` and `Ja` can


@functools.lru_cache(maxsize=1024)
def find_columns(
    names: Labels, languages: Labels, chosen: Labels | None = None
) -> tuple[int | None, ...]:
    """Return each language's index in `names`, or None. `chosen` is the `columns` option."""
    if chosen:
        found = [[n for n, x in enumerate(names) if normalise(x) == normalise(c)] for c in chosen]
    else:
        found = _named(names, languages)
    for language, indices in zip(languages, found, strict=True):
        if len(indices) > 1:
            both = " and ".join(repr(names[n]) for n in indices[:2])
            raise InputError(f"{both} could each be {language}; name its region, or give columns")
    if len(found) == 2 and found[0] and found[0] == found[1]:
        raise InputError(f"{names[found[0][0]]!r} could be {' or '.join(languages)}; give columns")
    return tuple(indices[0] if indices else None for indices in found)


def _named(names: Labels, languages: Labels) -> list[list[int]]:
    """Prefer headings that are a language, then roles, then those that only mention one."""

    def matches(codes: list[str]) -> list[list[int]]:
        wanted = [spelled_as(language, codes, languages) for language in languages]
        return [[n for n, code in enumerate(codes) if code in each] for each in wanted]

    mentions = [_mention(name, languages) for name in names]
    alone = matches(["" if each.other_words else each.code for each in mentions])
    sure = [[n for n in each if names[n].strip().lower() not in COUNTERS] for each in alone]
    if len(languages) == 2 and not all(sure):
        if not any(sure) and (roles := find_roles(names)):
            return roles
        only_two = sum(bool(name.strip()) for name in names) == 2
        found = matches([each.code for each in mentions])
        for a, b in ((mentions[first], mentions[second]) for first, second in product(*found)):
            if a.other_words == b.other_words != () or (only_two and a.is_clear and b.is_clear):
                return found
    return [each or rest for each, rest in zip(sure, alone, strict=True)]


def find_roles(names: Labels) -> list[list[int]] | None:
    """Find `source` and `target`, alone or beside the same words, as in `src_text`, `tgt_text`."""
    found: dict[Labels, list[list[int]]] = {}
    for (n, words), (side, role) in product(enumerate(map(words_of, names)), enumerate(ROLES)):
        rest = tuple(word for word in words if word not in role)
        if len(rest) < len(words) and FILLERS.issuperset(rest):
            found.setdefault(rest, [[], []])[side].append(n)
    ranked = sorted(found, key=lambda rest: ("language" in rest, len(rest)))
    return next((found[rest] for rest in ranked if all(found[rest])), None)


def _mention(heading: str, languages: Labels) -> Mention:
    """Find the one language that a heading names: as a whole, beside a bracket or among words."""
    if heading.strip().lower() in languages:
        return Mention(heading.strip().lower(), (), not heading.istitle())
    if len(heading) > LONGEST_NAME:
        return Mention()
    for part, text in enumerate([heading, *re.split(r"[(\[]", heading)]):
        words = tuple(word for word in words_of(text) if word not in FILLERS)
        # `No me` is no code, but `no-ME` and `Source [no-ME]` are.
        spelled = (" " if " " in text.strip() and words == words_of(text) else "-").join(words)
        if is_language(spelled, languages):
            code, is_name = standard_code(spelled, languages), not CODE.fullmatch(spelled)
            return Mention(code or spelled, ("()",) * (part > 1), is_name)
    words = tuple(word for word in words_of(heading) if word not in FILLERS)
    own, found = {*map(base_language, languages)}, []
    for run, rest in runs_of(words) if len(words) <= 6 and heading[-1:] not in ".!?。" else ():
        code, is_name = standard_code("-".join(run), languages), not CODE.fullmatch("-".join(run))
        if code and (base_language(code) in own or (is_name and len(base_language(code)) == 2)):
            found.append(Mention(code, rest, is_name))
    found = [each for each in found if each.is_clear] or found
    return found[0] if len({base_language(each.code) for each in found}) == 1 else Mention()


def looks_like_header(cells: Row, languages: Labels) -> bool:
    """Return whether a row seems to be headings, though they do not name the right languages."""
    usual = {*FILLERS, "id", "column", "key", "value", "input", "output"}
    mentions = [(cell, _mention(cell, languages)) for cell in cells if cell.strip()]
    labels = sum(
        bool(each.code and not each.other_words)
        or usual.issuperset(re.findall(r"[^\W\d_]+", cell.lower()) or [cell])
        for cell, each in mentions
    )
    # The two sides of a pair would name the same language, if any.
    clear = [each for _, each in mentions if each.is_clear]
    alone = len(clear) == 1 and not clear[0].other_words
    return 2 * labels > len(mentions) or alone or len({each.code for each in clear}) > 1


def expected_but_found(names: Sequence[str], wanted: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:LONGEST_NAME]) for name in names[:12] if name) or "nothing"
    return f"expected {' and '.join(wanted)}, but found {shown}"


def filled_columns(rows: Sequence[Row]) -> list[list[str]]:
    """Return each column's filled cells. A number that translates itself is left out."""
    telling = [row for row in rows if len(row) == 1 or len(set(row)) > 1]
    width = len(rows[0]) if rows else 0
    return [[row[n].strip() for row in telling if row[n].strip()] for n in range(width)]


def holds_keys(cells: Sequence[str]) -> bool:
    """Return whether the cells are numbers, URLs or keys such as `menu.open`."""
    return _single_tokens(cells) and 2 * sum(bool(_KEY.search(c)) for c in cells) > len(cells)


def text_columns(rows: Sequence[Row]) -> list[int]:
    """Return the columns that could be sides of pairs, when no header says what they are."""
    columns = filled_columns(rows[1:] if len(rows) > 2 else rows)  # the first may be headings
    variety = [len({re.sub(r"\d+", "", cell) for cell in cells}) for cells in columns]
    words = max(median([len(cell.split()) for cell in cells] or [0]) for cells in columns[:2])

    def is_text(n: int, cells: list[str]) -> bool:
        uniform = variety[n] <= max(1, len(cells) // 40) and max(variety) >= 3 * variety[n]
        # A few rows may be several translations of one sentence.
        labels = uniform and (len(columns) > 2 or len(cells) >= 40 or len(set(cells)) > 1)
        names = len(cells) >= 3 and _single_tokens(cells) and words >= 4
        return bool(cells) and not (labels or names or holds_keys(cells))

    return [n for n, cells in enumerate(columns) if is_text(n, cells) or not any(columns)]


def _single_tokens(cells: Sequence[str]) -> bool:
    return sum(bool(_TOKEN.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)
