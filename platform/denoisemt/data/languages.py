"""Language codes, which match in any letter case and with or without a region."""

import re
from collections.abc import Iterable

_CODE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")


def language_code(text: str) -> str:
    if not _CODE.fullmatch(text):
        raise ValueError(f"{text!r} is not a language code such as de or pt-br")
    return text.lower()


def subtags(code: str) -> list[str]:
    """Split a code into lower-case parts: `pt_BR` gives `pt` and `br`."""
    return re.split("[-_]", code.strip().lower())


def shortest(code: str) -> str:
    """Return a code's shortest form: `de` for `deu`, and `zh-hans` for `zho_Hans`."""
    first, *rest = subtags(code)
    if len(first) == 3:
        from babel.core import get_global

        first = subtags(get_global("language_aliases").get(first, first))[0]
    return "-".join([first, *rest])


def base_language(code: str) -> str:
    return subtags(shortest(code))[0]


def matching(language: str, codes: Iterable[str]) -> list[str]:
    """Return the codes that equal `language`, or else those that only add or omit a region.

    `pt` matches `pt-BR`, but `pt-PT` does not.
    """
    wanted = subtags(language)
    near = [
        code for code in codes if all(a == b for a, b in zip(wanted, subtags(code), strict=False))
    ]
    return [code for code in near if subtags(code) == wanted] or near
