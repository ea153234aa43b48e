"""Telling a file's prose from its code and structure, one line at a time.

HTML and Markdown are recognised by their content, because a pipe has no file name. What opens and
closes within a line is left to `spans`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from denoisemt.data.languages import subtags
from denoisemt.translation.spans import ATTRIBUTE, CODE_SPAN, RAW_ELEMENTS
from denoisemt.translation.typography import INVISIBLE

_QUOTE = rf"[\s{INVISIBLE}]*+(?:>\s*+)*+"
_BULLET = r"(?:[-*+•◦▪‣–—]|\d{1,3}(?:\.\d{1,2})*+[.)]|\(?[a-z]\)|\(\d{1,3}\)|\[\^[^\]\s]++\]:)\s++"
_PREFIX = re.compile(
    rf"{_QUOTE}(?P<item>(?:{_BULLET}){{1,3}}(?:\[[ xX]\]\s++)?)?{_QUOTE}(?P<heading>#{{1,6}}\s++)?"
)
# A list starts at 1, so outside one this is an ordinal, as in `31. Oktober`.
_ORDINAL = re.compile(r"(?![01]\.)\d++\.\s++")
_DAY = re.compile(r"(?<![\d.])[0-3]?\d\.\s++$")
# A longer row of tildes underlines a heading.
_FENCE = re.compile(r"(?:`{3,}+(?!.*`)|~{3,4}+(?!~|.*~~)|\$\$(?=\s*$))")
_NOT_PROSE = re.compile(
    r"""(?::{3,}+\s*+\w*+|\[![A-Z]++\]|\[[^\]]++\]:\s*+\S*?[/#.]\w\S*+(?:\s++["'(].*)?)\s*$"""
)
_FRONT_MATTER = re.compile(r"[\w-]++\s*+[:=](?!\S)")
_HTML = re.compile(r"(?i)<(?:!doctype|\?xml|html|head|body|div|section|table|p|h[1-6]|[ou]l)\b")
_OPENING = re.compile(
    rf"{CODE_SPAN}|(?P<comment><!--)|(?P<instruction><\?[a-z])|<(?P<raw>{RAW_ELEMENTS})(?![^\s>])"
    rf"""(?![^<>]*/>)|(?P<tag><[a-z][\w:-]*+(?:{ATTRIBUTE})*+\s*+(?:=\s*+["'][^"']*+)?$)""",
    re.IGNORECASE,
)
_CLOSINGS = {"comment": "-->", "instruction": r"\?>", "tag": r"""^(?:"[^"]*+"|[^>])*+>"""}
CODE_INDENT = 4


class Document:
    """A document remembers which block is open, so it must be given its lines in order."""

    def __init__(self, language: str) -> None:
        self._language = language
        self.unclosed = ""  # the text that opened the block that is being copied
        self._closing: re.Pattern[str] | None = None
        self._html = self._markdown = self._in_list = self._in_paragraph = False
        self._lines, self._first = 0, ""

    def split(self, text: str) -> Iterator[tuple[str, bool]]:
        """Yield the parts of the next line, or lines, and for each whether it is prose."""
        lines = re.split(r"(\r?\n)", text)
        for index, line in enumerate(lines):
            start, end = (0, 0) if index % 2 else self._prose(line)
            before = line[:start].lstrip(INVISIBLE)
            yield from ((before, False), (line[start:end], True), (line[end:], False))

    @property
    def is_plain(self) -> bool:
        """Say whether the lines so far show no structure in which indentation could matter."""
        return not (self._html or self._markdown or self._in_list or self._closing)

    def _prose(self, line: str) -> tuple[int, int]:
        """Return where a line's prose starts and ends."""
        self._lines += 1
        if self._lines == 1:
            self._first = line.strip()
        elif self._lines == 2 and self._first in ("---", "+++") and _FRONT_MATTER.match(line):
            self._open(self._first, rf"^{re.escape(self._first)}\s*$")
        if self._closing:
            if not (closed := self._closing.search(line)):
                return 0, 0
            self._closing, self.unclosed = None, ""
            return closed.end(), self._html_end(line, closed.end())

        prefix = _PREFIX.match(line)
        assert prefix, "every part of it is optional"
        if (day := _DAY.search(prefix[0])) and _months(self._language).match(line, day.end()):
            prefix = _PREFIX.match(line, 0, day.start()) or prefix
        if _ORDINAL.fullmatch(prefix[0]) and self.is_plain:
            self._in_paragraph = True
            return 0, self._html_end(line, 0)
        start, indent = prefix.end(), len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        may_be_code = self._markdown and not (self._in_paragraph or self._in_list or self._html)
        if may_be_code and indent >= CODE_INDENT:
            return 0, 0
        self._in_paragraph = bool(line.strip()) and not prefix["heading"]
        if line.strip() and (prefix["item"] or not indent):
            self._in_list = bool(prefix["item"])
        self._html |= bool(not self._markdown and _HTML.match(line, start))
        self._markdown |= bool(prefix["heading"])
        if fence := _FENCE.match(line, start):
            self._markdown, self._in_paragraph = True, False
            self._open(fence[0], rf"^{_QUOTE}{re.escape(fence[0])}+\s*$")
            return 0, 0
        if _NOT_PROSE.match(line, start):
            return 0, 0
        end = self._html_end(line, start)
        if prefix["heading"] and (bare := line[:end].rstrip().rstrip("#")).endswith(" "):
            end = max(start, len(bare))
        return start if prefix[0].strip(f" \t{INVISIBLE}") else 0, end

    def _html_end(self, line: str, start: int) -> int:
        """Return where a comment, a tag or code opens that goes on in the next line."""
        position = start
        while found := _OPENING.search(line, position):
            position, kind = found.end(), found.lastgroup or ""
            if closing := rf"</{found['raw']}\s*>" if found["raw"] else _CLOSINGS.get(kind):
                if kind != "tag" and (
                    closed := re.compile(f"(?i){closing}").search(line, position)
                ):
                    position = closed.end()
                    continue
                # In other text, a tag in the middle of a sentence is only being mentioned.
                is_markup = self._html or line[start:].lstrip().startswith("<")
                if not (is_markup or (kind == "tag" and "=" in found[0])):
                    break
                self._open(found[0], closing)
                return found.start()
        return len(line)

    def _open(self, opening: str, closing: str) -> None:
        self.unclosed, self._closing = opening, re.compile(closing, re.IGNORECASE)


@cache
def _months(language: str) -> re.Pattern[str]:
    """Match the names of the months, if the language writes a date as in `1. Mai`."""
    names = ["(?!)"]
    with suppress(ModuleNotFoundError):  # Translating works without Babel.
        from babel import Locale, UnknownLocaleError

        with suppress(UnknownLocaleError, ValueError):
            locale = Locale.parse(subtags(language)[0])
            if "d." in locale.date_formats["long"].pattern:
                months = locale.months["format"]
                names = [
                    *map(re.escape, [*months["wide"].values(), *months["abbreviated"].values()])
                ]
    return re.compile(rf"(?i)(?:{'|'.join(names)})(?!\w)")
