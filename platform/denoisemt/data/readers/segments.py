"""Marked-up files of one language: WMT's SGML, and IWSLT's XML and `train.tags`."""

import html
import io
import re
from collections.abc import Callable, Iterator
from html.entities import name2codepoint
from typing import NamedTuple

from denoisemt.base.errors import InputError
from denoisemt.data.lines import LONG_SEGMENT, MAX_LINE_BYTES
from denoisemt.data.readers.markup import not_expanded, read_units
from denoisemt.data.sources import Source

_TAG = re.compile(r"<(/?(?:srcset|refset|tstset|doc|seg)|!ENTITY)(?![\w-])([^<>]*)>", re.I)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)\s*=\s*("[^"]*"|'[^']*'|\S+)""")
_ENTITY = re.compile(r"&(#\d{1,7}|#x[0-9a-fA-F]{1,6}|\w+);")
_ABOUT_TALK = "doc|url|keywords|speaker|talkid|title|description|reviewer|translator"
_TALK_START = re.compile(rf"\s*</?({_ABOUT_TALK})[\s>/]")
_TALK_END = tuple(f"</{tag}>" for tag in _ABOUT_TALK.split("|"))


class Segment(NamedTuple):
    line: int
    text: str
    document: str
    number: str
    reference: str = ""  # tells apart the translations of one document
    language: str = ""  # as the file declares it


def read_xml(source: Source) -> Iterator[Segment]:
    # IWSLT's files are not all well formed: some leave `&` unescaped.
    for line, element, context in read_units(source, ["seg"], lenient=True):
        text, is_source = "".join(element.itertext()), "/srcset" in context[""]
        yield _segment(line, text, context | element.attrib, is_source)


def read_sgml(source: Source) -> Iterator[Segment]:
    """Read SGML as WMT wrote it, with `&` and `<` as text, which no XML parser would accept."""
    context: dict[str, str] = {}
    is_source, tokens = False, _tokens(source)
    for line, tag, rest in tokens:
        if tag == "!entity":
            raise InputError(f"{source.name}, line {line}: {not_expanded(*rest.split()[:1])}")
        if not tag:
            continue
        given = {key.lower(): value.strip("\"'") for key, value in _ATTRIBUTE.findall(rest)}
        if tag == "seg":
            text = "" if rest.endswith("/") else _content(tokens, f"{source.name}, line {line}")
            yield _segment(line, text, context | given, is_source)
        elif tag.endswith("set"):
            context, is_source = given, tag == "srcset"
        else:
            context |= given


def _tokens(source: Source) -> Iterator[tuple[int, str, str]]:
    """Yield the line, and either a tag and its attributes, or "" and the text between tags."""
    for number, line in enumerate(source.lines(), 1):
        first, *parts = _TAG.split(f"{line}\n")
        yield number, "", first
        for tag, attributes, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            yield number, tag.lower(), attributes
            yield number, "", text


def _content(tokens: Iterator[tuple[int, str, str]], place: str) -> str:
    """Return the text up to `</seg>`, with XML's standard entities written out."""

    def character(entity: re.Match[str]) -> str:
        if entity[1] in ("amp", "lt", "gt", "quot", "apos") or entity[1].startswith("#"):
            return html.unescape(entity[0])
        if entity[1] in name2codepoint:
            raise InputError(f"{place}: {not_expanded(entity[1])}")
        return entity[0]  # text such as `R&D;`

    text = io.StringIO()
    for _, tag, piece in tokens:
        if tag == "/seg":
            return _ENTITY.sub(character, text.getvalue())
        if tag:
            break
        text.write(piece)
        if text.tell() > MAX_LINE_BYTES:
            raise InputError(f"{place}: {LONG_SEGMENT}")
    raise InputError(f"{place}: a <seg> is not closed")


def read_tags(source: Source) -> Iterator[Segment]:
    """Read the lines of `train.tags`, without those that describe a talk."""
    talk, count = "", 0
    for number, line in enumerate(source.lines(), 1):
        if _TALK_START.match(line) or line.rstrip().endswith(_TALK_END):
            if found := re.search(r"<talkid>\s*(\w+)", line):
                talk, count = found[1], 0
        elif (text := re.sub(r"</?transcript>", "", line)).strip() or text == line:
            count += 1
            yield Segment(number, text, talk, str(count))


READERS: dict[str, Callable[[Source], Iterator[Segment]]] = {
    "mteval": read_xml,
    "sgml": read_sgml,
    "tags": read_tags,
}


def _segment(line: int, text: str, attributes: dict[str, str], is_source: bool) -> Segment:
    document, number, reference, system, language = (
        attributes.get(name, "")
        for name in ("docid", "id", "refid", "sysid", "srclang" if is_source else "trglang")
    )
    return Segment(line, text, document, number, "" if is_source else reference + system, language)
