"""Language codes, which match in any letter case and with or without a region."""

import re
from collections.abc import Iterable

_CODE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")


def language_code(text: str) -> str:
    """Return a job's name for a language: as it is given, unless it cannot be in a file's name."""
    if _CODE.fullmatch(text):
        return text.lower()
    from denoisemt.data.language_names import standard_code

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
    from denoisemt.data.language_names import standard_code  # Babel's tables are slow to load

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
