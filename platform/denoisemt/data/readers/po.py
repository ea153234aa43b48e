"""gettext's `.po` catalogues. Babel, polib and translate-toolkit each misread some valid ones."""

import gettext
import re
from collections.abc import Iterator
from contextlib import suppress

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Labels, Unit
from denoisemt.data.readers.markup import bilingual
from denoisemt.data.sources import Source

MAX_BYTES = 20_000_000  # a catalogue is read whole
_TOKEN = re.compile(
    r'(?P<comment>#.*|domain\s*"[^"]*")|(?P<string>"(?:[^"\\\n]|\\[\s\S])*+")|\n'
    r"|(?P<key>msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d+\s*\])?)|(?P<other>\S)"
)
# Octal and hexadecimal escapes stand for bytes, several of which may be one character.
_ESCAPES = re.compile(r'(?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|[abfnrtv"\\\n]))+')


def read_catalogue(source: Source, chosen: Labels | None) -> Iterator[Unit]:
    header: dict[str, str] = {}
    text, charset = _decoded(source)

    def unescaped(run: re.Match[str]) -> str:
        return run[0].encode().decode("unicode_escape").encode("latin-1").decode(charset)

    for line, fuzzy, escaped in _messages(text, source):
        try:
            strings = {key: _ESCAPES.sub(unescaped, value) for key, value in escaped.items()}
        except (UnicodeError, LookupError):
            raise source.error(line, f"the escaped bytes are not {charset}") from None
        if not any(key.startswith("msgstr") for key in strings) or "msgid" not in strings:
            raise source.error(line, "missing msgstr or msgid")
        if not strings["msgid"]:
            fields = re.findall(r"(?m)^([\w-]+): *(.*)", strings.get("msgstr", ""))
            header |= {name.lower(): value.strip() for name, value in fields}
            continue
        # gettext's convention is that the original is English.
        codes = header.get("x-source-language") or "en", header.get("language")
        keys = {"msgid": "msgstr"}
        if "msgid_plural" in strings:
            one, many = 0, 1  # Like gettext, take English's forms if the rule is bad.
            with suppress(ValueError, ArithmeticError):
                rule = header.get("plural-forms", "").rpartition("plural=")[2].partition(";")[0]
                one, many = map(gettext.c2py(rule), (1, 5))
            keys = {"msgid": f"msgstr[{one}]", "msgid_plural": f"msgstr[{many}]"}
        for original, translation in keys.items():
            cells = strings[original], "" if fuzzy else strings.get(translation, "")
            yield line, bilingual(codes, ("msgid", "msgstr"), chosen), cells


def _messages(text: str, source: Source) -> list[tuple[int, bool, dict[str, str]]]:
    """Return each message's line, whether it is fuzzy, and its escaped strings by keyword."""
    messages: list[tuple[int, bool, dict[str, str]]] = []
    line, fuzzy, key = 1, False, ""
    for token in _TOKEN.finditer(text):
        if comment := token["comment"]:  # An obsolete message (`#~`) takes the flags above it.
            fuzzy = bool(re.match(r"#[,!].*\bfuzzy\b", comment)) or (fuzzy and comment[:2] != "#~")
        elif token["key"]:
            previous, key = key, re.sub(r"\s", "", token["key"])
            if not messages or key == "msgctxt" or (key == "msgid" and previous != "msgctxt"):
                messages.append((line, fuzzy, {}))
                fuzzy = False
            if key in messages[-1][2]:
                raise source.error(line, f"a message has {key} twice")
            messages[-1][2][key] = ""
        elif token["string"] and messages:
            messages[-1][2][key] += token["string"][1:-1]
        elif token[0] != "\n":
            raise source.error(line, "expected a comment, or a string in quotes")
        line += token[0].count("\n")
    return messages


def _decoded(source: Source) -> tuple[str, str]:
    """Return the text, and the character set that its header declares."""
    content = source.whole(MAX_BYTES, "split it, and use a glob")
    declared = re.search(rb"(?i)text/plain; *charset=(?!CHARSET|(?:us-)?ascii)([\w-]+)", content)
    charset = declared[1].decode() if declared else "UTF-8"
    try:  # An editor may have saved it as UTF-8, and left the header as it was.
        return "\n".join(source.lines()), charset
    except InputError:
        with suppress(UnicodeError, LookupError):
            return re.sub("\r\n?", "\n", content.decode(charset)), charset
        raise
