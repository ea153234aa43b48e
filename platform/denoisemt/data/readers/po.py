"""gettext's `.po` catalogues. Babel, polib and translate-toolkit each misread some valid ones."""

import gettext
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Row
from denoisemt.data.readers.selection import Selection

MAX_BYTES = 20_000_000  # a catalogue is read whole
_TOKEN = re.compile(
    r'(?P<comment>#.*|domain\s*"[^"]*")|"(?P<string>(?:[^"\\\n]|\\[\s\S])*+)"|\n'
    r"|(?P<key>msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d+\s*\])?)|(?P<other>\S)"
)
_ESCAPES = re.compile(r'(?:\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|[abfnrtv"\\\n]))+')


class Message(NamedTuple):
    line: int
    fuzzy: bool
    strings: dict[str, str]  # by keyword, such as `msgid` and `msgstr[0]`


def read_catalogue(selection: Selection) -> Iterator[Row]:
    header: dict[str, str] = {}
    text, charset = _decoded(selection)
    for line, fuzzy, escaped in _messages(text, selection):
        try:
            strings = {key: _unescaped(value, charset) for key, value in escaped.items()}
        except (UnicodeError, LookupError):
            raise selection.error(line, f"the escaped bytes are not {charset}") from None
        if not any(key.startswith("msgstr") for key in strings) or "msgid" not in strings:
            raise selection.error(line, "missing msgstr or msgid")
        if not strings["msgid"]:
            fields = re.findall(r"(?m)^([\w-]+): *(.*)", strings.get("msgstr", ""))
            header |= {name.lower(): value.strip() for name, value in fields}
            continue
        # gettext's convention is that the original is English.
        codes = header.get("x-source-language") or "en", header.get("language")
        labels = selection.labels(codes, ("msgid", "msgstr"))
        keys = {"msgid": "msgstr"}
        if "msgid_plural" in strings:
            one, many = _plural_forms(header.get("plural-forms", ""))
            keys = {"msgid": f"msgstr[{one}]", "msgid_plural": f"msgstr[{many}]"}
        for original, translation in keys.items():
            checked = "" if fuzzy else strings.get(translation, "")
            yield selection.row(labels, (strings[original], checked), line)


def _plural_forms(rule: str) -> tuple[int, int]:
    """Return the forms for one and for many. Like gettext, take English's for a bad rule."""
    with suppress(ValueError, ArithmeticError):
        form = gettext.c2py(rule.rpartition("plural=")[2].partition(";")[0])
        return form(1), form(5)
    return 0, 1


def _messages(text: str, selection: Selection) -> list[Message]:
    """Split a catalogue into messages, whose strings still hold their escapes."""
    messages: list[Message] = []
    line, fuzzy, key = 1, False, ""
    for token in _TOKEN.finditer(text):
        if comment := token["comment"]:  # An obsolete message (`#~`) takes the flags above it.
            fuzzy = bool(re.match(r"#[,!].*\bfuzzy\b", comment)) or (fuzzy and comment[:2] != "#~")
        elif token["key"]:
            previous, key = key, re.sub(r"\s", "", token["key"])
            if not messages or key == "msgctxt" or (key == "msgid" and previous != "msgctxt"):
                messages.append(Message(line, fuzzy, {}))
                fuzzy = False
            if key in messages[-1].strings:
                raise selection.error(line, f"a message has {key} twice")
            messages[-1].strings[key] = ""
        elif token["string"] is not None and messages:
            messages[-1].strings[key] += token["string"]
        elif token["other"] or token["string"]:
            raise selection.error(line, "expected a comment, or a string in quotes")
        line += token[0].count("\n")
    return messages


def _decoded(selection: Selection) -> tuple[str, str]:
    """Return the text, and the character set that its header declares."""
    with selection.source.open() as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        cause = f"a .po file may hold at most {MAX_BYTES:,} bytes; split it, and use a glob"
        raise InputError(f"{selection.source.name}: {cause}")
    declared = re.search(rb"(?i)text/plain; *charset=(?!CHARSET|(?:us-)?ascii)([\w-]+)", content)
    charset = declared[1].decode() if declared else "UTF-8"
    try:  # An editor may have saved it as UTF-8, and left the header as it was.
        return "\n".join(selection.source.lines()), charset
    except InputError:
        with suppress(UnicodeError, LookupError):
            return re.sub("\r\n?", "\n", content.decode(charset)), charset
        raise


def _unescaped(text: str, charset: str) -> str:
    """Octal and hexadecimal escapes stand for bytes, several of which may be one character."""
    return _ESCAPES.sub(
        lambda run: run[0].encode().decode("unicode_escape").encode("latin-1").decode(charset), text
    )
