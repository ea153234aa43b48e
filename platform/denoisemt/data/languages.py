"""The spellings of a language: `de`, `deu_Latn`, `German (Austria)` or `Deutsch`.

Babel is imported only where its tables are needed, so a model's own codes work without it.
"""

import functools
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from denoisemt.data.normalisation import normalise

# A code with any script and region, as in `pt-BR`, `es-419` and `zho_Hans`.
CODE = re.compile(r"[a-z]{2,3}([-_]([a-z]{2}|[a-z]{4}|\d{3}))*", re.IGNORECASE)
# The region, encoding and modifier of a POSIX locale, as in `de_DE.UTF-8` and `sr_RS@latin`.
_POSIX = re.compile(r"([-_][A-Z]{2})?(?=[.@])(?:\.(?i:utf|iso)-?\d[\w-]*)?(?:@(\w++)(?!\.))?")
LONGEST_NAME = 60
# The commoner languages are known by their names in these too, whatever the job's own are.
WIDELY_SPOKEN = ("de", "es", "fr", "it", "ja", "nl", "pl", "pt", "ru", "zh")

Words = tuple[str, ...]


def language_code(text: str) -> str:
    """Return a job's name for a language: as it is given, unless it cannot be in a file's name."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,31}", text):
        return text.lower()
    if not (code := standard_code(text)):
        raise ValueError(f"{text!r} is not a language code such as de or pt-br")
    return code


def subtags(code: str) -> list[str]:
    """Split a code into lower-case parts: `pt_BR` gives `pt` and `br`."""
    return re.split("[-_]", code.strip().lower())


def base_language(language: str) -> str:
    """Return a language's shortest code, without a region: `de` for `deu_Latn` and `German`."""
    if len(first := subtags(language)[0]) <= 2:
        return first
    return subtags(standard_code(language) or standard_code(first) or first)[0]


def matching(language: str, codes: Iterable[str]) -> list[str]:
    """Return the codes that equal `language`, or else those that only add or omit a region.

    `pt` matches `pt-BR`, but `pt-PT` does not.
    """
    wanted = subtags(language)
    near = [
        code for code in codes if all(a == b for a, b in zip(wanted, subtags(code), strict=False))
    ]
    return [code for code in near if subtags(code) == wanted] or near


def words_of(text: str) -> Words:
    """Split text into lower-case words without accents, also at the capital of `sourceText`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", _without_posix(text))
    return tuple(word for word in re.split("[ _]", normalise(spaced)) if word[:1].isalnum())


@functools.lru_cache(maxsize=4096)
def standard_code(text: str, languages: Words = ()) -> str | None:
    """Return the shortest code for a code or a name, which may be in one of `languages`."""
    if len(text := unicodedata.normalize("NFKC", text).strip()) > LONGEST_NAME:
        return None
    if CODE.fullmatch(text := _without_posix(text)):
        first, *tags = subtags(text)
        return "-".join([_alias(first) if len(first) == 3 else first, *tags])
    words, (names, variants) = words_of(text), _names(languages)
    for run, rest in runs_of(words):
        if code := names.get(tuple(sorted(run))):
            rest = tuple(word for word in rest if word != code)  # as in `English (en-US)`
            if not rest or rest in variants:
                return f"{code}-{variants[rest]}" if rest else code
    return None


def is_language(text: str, languages: Words) -> bool:
    """Return whether a text spells a known language, or one that a job has made up."""
    from babel import localedata

    code = standard_code(text, languages)
    known = code and localedata.exists(subtags(code)[0])
    return bool(known or any(spelled_as(language, [text], languages) for language in languages))


def runs_of(words: Words) -> list[tuple[Words, Words]]:
    """Return each run of neighbouring words, the longest first, with the words around it."""
    return [
        (words[start : start + size], words[:start] + words[start + size :])
        for size in range(len(words), 0, -1)
        for start in range(len(words) - size + 1)
    ]


def spelled_as(language: str, spellings: Iterable[str], languages: Words = ()) -> list[str]:
    """Return the spellings of `language`, or else those that only add or omit a region or script.

    `Portuguese` is a spelling of `pt-br`, but `Portuguese (Portugal)` is not.
    """

    def tags(text: str) -> list[str]:
        first, *rest = subtags(standard_code(text, languages) or text)
        return [_alias(first), *rest]

    wanted = tags(language)
    near = [each for each in spellings if _agree(wanted, tags(each))]
    same = [each for each in near if subtags(each) == subtags(language)]
    return same or [each for each in near if tags(each) == wanted] or near


def _without_posix(text: str) -> str:
    """Write `sr_RS@latin` as `sr-Latn_RS`. A modifier that names no script, as `@euro`, goes."""
    from babel import Locale

    def tags(found: re.Match[str]) -> str:
        modifier = (found[2] or "").lower().replace("iqtelif", "latin")  # Tatar's Latin alphabet
        scripts = Locale("en").scripts.items() if modifier else ()
        named = [x for x, name in scripts if modifier.endswith((x.lower(), name.lower()))]
        return "".join(f"-{script}" for script in named[:1]) + (found[1] or "")

    return _POSIX.sub(tags, text)


def _alias(code: str) -> str:
    from babel.core import get_global

    return subtags(get_global("language_aliases").get(code, code))[0]


def _agree(first: list[str], second: list[str]) -> bool:
    if all(a == b for a, b in zip(first, second, strict=False)):
        return True
    regions = {tag for tag in first[1:] + second[1:] if len(tag) != 4}
    return first[0] == second[0] and len(regions) < 2 and _script(first) == _script(second)


def _script(tags: list[str]) -> list[str]:
    """Return the script that a code gives, or else the one that its region implies."""
    from babel.core import get_global

    likely = get_global("likely_subtags")
    implied = likely.get(f"{tags[0]}_{tags[-1].upper()}") or likely.get(tags[0], "")
    return [tag for tag in tags[1:] if len(tag) == 4] or subtags(implied)[1:2]


@functools.cache
def _names(languages: Words) -> tuple[dict[Words, str], dict[Words, str]]:
    """Return the codes of languages by their sorted words, and those of regions and scripts."""
    from babel import Locale, UnknownLocaleError

    names: dict[Words, str] = {}
    variants: dict[Words, str] = {("uk",): "gb", ("usa",): "us"}
    own = ["en", *(_alias(subtags(language)[0]) for language in languages)]
    for speaker in dict.fromkeys([*own, *WIDELY_SPOKEN]):
        with suppress(UnknownLocaleError, ValueError):  # a job may make up its codes
            locale = Locale.parse(speaker)
            for code, name in locale.languages.items():
                if speaker in own or len(code) == 2:
                    names.setdefault(tuple(sorted(words_of(name))), "-".join(subtags(code)))
            for code, name in [*locale.territories.items(), *locale.scripts.items()]:
                if speaker in own:
                    variants[words_of(name)] = variants[(code.lower(),)] = code.lower()
    return names, variants
