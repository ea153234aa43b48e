"""Finding which heading of a table, or which key of a record, names each language."""

import functools
import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from babel import localedata

from denoisemt.base.errors import InputError
from denoisemt.data.language_names import (
    CODE,
    LONGEST_NAME,
    Words,
    runs_of,
    spelled_as,
    standard_code,
    words_of,
)
from denoisemt.data.languages import base_language
from denoisemt.data.normalisation import normalise

# Headings that give the order of the two languages, and not their names.
ROLES = (("source", "src"), ("target", "tgt", "trg", "translation"))
# What a heading may say beside a language, as in `text_de` and `German sentences`.
FILLERS = {*ROLES[0], *ROLES[1], "original", "language", "text", "sentence", "segment", "string"}
FILLERS |= {f"{word}s" for word in FILLERS}
COUNTERS = ("id", "no", "nr")  # these are language codes too


class Mention(NamedTuple):
    code: str = ""
    other_words: Words = ()
    is_clear: bool = False  # it cannot be an ordinary word


@functools.lru_cache(maxsize=1024)
def find_columns(
    names: Words, languages: Words, chosen: tuple[object, ...] | None = None
) -> tuple[int | None, ...]:
    """Return each language's index in `names`, or None. `chosen` is the `columns` option."""
    if chosen:
        plain = [normalise(name) for name in names]
        found = [[n for n, name in enumerate(plain) if name == normalise(str(c))] for c in chosen]
    else:
        found = _matches([_code(name, languages) for name in names], languages)
        sure = [[n for n in each if names[n].strip().lower() not in COUNTERS] for each in found]
        found = [each or rest for each, rest in zip(sure, found, strict=True)]
        if len(found) == 2 and not all(sure):
            by_role = None if any(sure) else find_roles(names)
            found = by_role or _mentioned(names, languages) or found
    for language, indices in zip(languages, found, strict=True):
        if len(indices) > 1:
            both = " and ".join(repr(names[n]) for n in indices[:2])
            raise InputError(f"{both} could each be {language}; name its region, or give columns")
    if len(found) == 2 and found[0] and found[0] == found[1]:
        raise InputError(f"{names[found[0][0]]!r} could be {' or '.join(languages)}; give columns")
    return tuple(indices[0] if indices else None for indices in found)


def find_roles(names: Words) -> list[list[int]] | None:
    """Find `source` and `target`, alone or beside the same words, as in `src_text`, `tgt_text`."""
    found: dict[Words, list[list[int]]] = {}
    for n, words in enumerate(map(words_of, names)):
        for side, role in enumerate(ROLES):
            rest = tuple(word for word in words if word not in role)
            if len(rest) < len(words) and FILLERS.issuperset(rest):
                found.setdefault(rest, [[], []])[side].append(n)
    ranked = sorted(found, key=lambda rest: ("language" in rest, len(rest)))
    return next((found[rest] for rest in ranked if all(found[rest])), None)


def looks_like_header(cells: Sequence[str], languages: Words) -> bool:
    """Return whether a row seems to be headings, though they do not name the right languages."""
    filled = [cell for cell in cells if cell.strip()]
    usual = {*FILLERS, "id", "column", "key", "value", "input", "output"}
    labels = [
        cell
        for cell in filled
        if is_language(_code(cell, languages), languages)
        or ((words := re.findall(r"[^\W\d_]+", cell.lower())) and usual.issuperset(words))
    ]
    # The two sides of a pair would name the same language, if any. `En` is a word, not a code.
    named = [cell for cell in filled if len(cell.strip()) > 3 or not cell.istitle()]
    mentions = [m for cell in named if (m := _mention(cell, languages)) and m.is_clear]
    alone = len(mentions) == 1 and not mentions[0].other_words
    return 2 * len(labels) > len(filled) or alone or len({m.code for m in mentions}) > 1


def is_language(text: str, languages: Words) -> bool:
    code = standard_code(text, languages)
    known = code and localedata.exists(base_language(code))
    return bool(known or any(spelled_as(language, [text], languages) for language in languages))


def expected_but_found(names: Sequence[str], wanted: Sequence[object]) -> str:
    shown = ", ".join(repr(name[:LONGEST_NAME]) for name in names[:12]) or "nothing"
    return f"expected {' and '.join(map(str, wanted))}, but found {shown}"


def _matches(codes: Sequence[str], languages: Words) -> list[list[int]]:
    wanted = [spelled_as(language, codes, languages) for language in languages]
    return [[n for n, code in enumerate(codes) if code in each] for each in wanted]


def _code(name: str, languages: Words) -> str:
    """Return the language that is all that a heading says, apart from a remark in brackets."""
    if name.strip().lower() in languages:
        return name.strip().lower()
    for text in (name, re.split(r"[(\[]", name)[0]) if len(name) <= LONGEST_NAME else ():
        every = words_of(text)
        words = [word for word in every if word not in FILLERS]
        # `No me` is no code, but `no-ME` and `Source [no-ME]` are.
        joint = " " if " " in text.strip() and len(words) == len(every) else "-"
        if code := standard_code(joint.join(words), languages):
            return code
    return ""


def _mention(name: str, languages: Words) -> Mention | None:
    """Find the one language that a heading names among a few other words."""
    words = tuple(word for word in words_of(name[:LONGEST_NAME]) if word not in FILLERS)
    if len(name) > LONGEST_NAME or len(words) > 6 or re.search(r"[.!?。]\s*$", name):
        return None
    own = {base_language(language) for language in languages}
    # Among other words, `de` and `es` may be words themselves, so names are looked for first.
    runs = [("-".join(run), rest) for run, rest in runs_of(words)]
    for run, rest in sorted(runs, key=lambda each: bool(CODE.fullmatch(each[0]))):
        code, is_code = standard_code(run, languages), CODE.fullmatch(run)
        if code and (base_language(code) in own or (not is_code and len(base_language(code)) == 2)):
            if (other := _mention(" ".join(rest), languages)) and other.is_clear:
                return None
            set_apart = re.search(r"[(\[]", name) or " " not in name.strip()
            return Mention(code, rest, bool(set_apart or not is_code))
    return None


def _mentioned(names: Words, languages: Words) -> list[list[int]] | None:
    """Find two headings that differ only in their language, bracket it, or are the only two."""
    mentions = [_mention(name, languages) or Mention() for name in names]
    found = _matches([each.code for each in mentions], languages)
    only_two = sum(bool(name.strip()) for name in names) == 2
    for a, b in product(*found):
        bracketed = all(re.search(r"[)\]]\W*$", names[n]) for n in (a, b))
        clear = mentions[a].is_clear and mentions[b].is_clear and (only_two or bracketed)
        if clear or mentions[a].other_words == mentions[b].other_words:
            return found
    return None
