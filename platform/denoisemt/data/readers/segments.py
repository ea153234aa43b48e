"""Files of one language, read side by side: lines, WMT's SGML, IWSLT's XML and `train.tags`."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html.entities import name2codepoint
from itertools import combinations, zip_longest
from typing import Any, NamedTuple

from denoisemt.base.errors import InputError
from denoisemt.data.languages import spelled_as
from denoisemt.data.lines import MAX_LINE_BYTES, TOO_LONG, blank_lines_hint, on_one_line
from denoisemt.data.readers import Row
from denoisemt.data.readers.markup import inherited, not_expanded, read_elements
from denoisemt.data.sources import Source

_TAG = re.compile(r"<(/?(?:srcset|refset|tstset|doc|seg)|!ENTITY)(?![\w-])([^<>]*)>", re.I)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)\s*=\s*("[^"]*"|'[^']*'|\S+)""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_ABOUT_TALK = "doc|url|keywords|speaker|talkid|title|description|reviewer|translator"
_TALK_START = re.compile(rf"\s*</?({_ABOUT_TALK})[\s>/]")
_TALK_END = tuple(f"</{tag}>" for tag in _ABOUT_TALK.split("|"))


class Segment(NamedTuple):
    line: int
    text: str
    number: str = ""  # within its document
    document: str = ""
    translator: str = ""  # tells apart the references of one document
    language: str = ""  # as the file declares it


@dataclass(frozen=True)
class SideFile:
    """One language's text in one file: plain lines, or the segments of one reference in markup."""

    source: Source
    markup: str = ""
    reference: int = 0

    def count_references(self) -> int:
        return 1 + max((n for n, _ in self._all_segments()), default=0) if self.markup else 1

    def segments(self) -> Iterator[Segment]:
        return (each for n, each in self._all_segments() if n == self.reference)

    def lines(self) -> Iterator[str]:
        return map(_one_line, self.segments()) if self.markup else self.source.lines()

    def _all_segments(self) -> Iterator[tuple[int, Segment]]:
        """Yield each segment after the number of its reference."""
        read = {"mteval": _read_xml, "sgml": _read_sgml, "tags": _read_tags, "": _read_lines}
        documents: dict[str, dict[str, int]] = {}
        for each in read[self.markup](self.source):
            if len(each.text) > MAX_LINE_BYTES:
                raise self.source.error(each.line, TOO_LONG)
            known = documents.setdefault(each.document, {}) if each.translator else {}
            yield known.setdefault(each.translator, len(known)), each


def aligned_rows(sides: Sequence[SideFile], languages: Sequence[str]) -> Iterator[Row]:
    marked = any(side.markup for side in sides)
    pairs = combinations(range(len(sides)), 2)
    alike = [(a, b) for a, b in pairs if sides[a].markup == sides[b].markup]
    rows: Iterator[Any] = zip_longest(
        *(side.segments() if marked else side.lines() for side in sides)
    )
    for number, row in enumerate(rows):
        if None in row:
            raise _unequal(sides)
        if not marked:
            yield row
            continue
        for side, first, own in zip(sides, row, languages, strict=True) if number == 0 else ():
            named = [each for each in languages if spelled_as(each, [first.language])]
            if named and own not in named:
                cause = f"says that it is {first.language}, but is given as {own}"
                raise InputError(
                    f"{side.source.name} {cause}; list files in the order of languages"
                )
        for a, b in alike:
            if "" != row[a].number != row[b].number != "":
                other = f"line {row[b].line} of {sides[b].source.name} is segment {row[b].number}"
                cause = f"the sides are not aligned: this is segment {row[a].number}, but {other}"
                raise sides[a].source.error(row[a].line, cause)
        yield [*map(_one_line, row)]


def _unequal(sides: Sequence[SideFile]) -> InputError:
    counts, first = {each: sum(1 for _ in each.lines()) for each in sides}, sides[0]
    other = next(each for each in sides if counts[each] != counts[first])
    return InputError(
        f"the sides are not aligned: {first.source.name} has {counts[first]} "
        f"{'segments' if first.markup else 'lines'}, but {other.source.name} has {counts[other]}"
        + blank_lines_hint(max(first, other, key=counts.__getitem__).lines())
    )


def _one_line(segment: Segment) -> str:
    return on_one_line(segment.text.strip())


def _read_lines(source: Source) -> Iterator[Segment]:
    return (Segment(*each) for each in enumerate(source.lines(), 1))


def _read_xml(source: Source) -> Iterator[Segment]:
    # IWSLT's files are not all well formed: some leave `&` unescaped.
    for element in read_elements(source, "seg", lenient=True):
        is_source = any(True for _ in element.iterancestors("{*}srcset"))
        text = "".join(element.itertext())
        yield _segment(element.sourceline, text, inherited(element), is_source)


def _read_sgml(source: Source) -> Iterator[Segment]:
    """Read SGML as WMT wrote it, with `&` and `<` as text, which no XML parser would accept."""
    context: dict[str, str] = {}
    is_source, opened, text = False, 0, ""  # the line and the text of an open <seg>
    for line, content in enumerate(source.lines(), 1):
        parts = ["", "", *_TAG.split(f"{content}\n")]
        for tag, rest, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if (tag := tag.lower()) == "!entity":
                raise source.error(line, not_expanded("".join(rest.split()[:1])))
            if opened and tag not in ("", "/seg"):
                raise source.error(opened, "a <seg> is not closed")
            if rest:
                given = {key.lower(): x.strip("\"'") for key, x in _ATTRIBUTE.findall(rest)}
                context = given if tag.endswith("set") else context | given
            is_source = tag == "srcset" or (is_source and not tag.endswith("set"))
            if tag == "seg":
                opened, text = line, ""
            if opened and (tag == "/seg" or rest.endswith("/")):
                yield _segment(opened, _unescaped(text, source, opened), context, is_source)
                opened = 0
            text += after if opened else ""
            if len(text) > MAX_LINE_BYTES:
                raise source.error(opened, TOO_LONG)
    if opened:
        raise source.error(opened, "a <seg> is not closed")


def _unescaped(text: str, source: Source, line: int) -> str:
    """Write out XML's standard entities. `R&D;` is text, and HTML's entities are refused."""
    for name in re.findall(r"&(\w+);", text):
        if name in name2codepoint and not _ENTITY.match(f"&{name};"):
            raise source.error(line, not_expanded(name))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _read_tags(source: Source) -> Iterator[Segment]:
    """Read the lines of `train.tags`, without those that describe a talk."""
    count = 0
    for number, line in enumerate(source.lines(), 1):
        if _TALK_START.match(line) or line.rstrip().endswith(_TALK_END):
            count = 0 if "<talkid>" in line else count
        elif (text := re.sub(r"</?transcript>", "", line)).strip() or text == line:
            count += 1
            yield Segment(number, text, str(count))


def _segment(line: int, text: str, attributes: dict[str, str], is_source: bool) -> Segment:
    names = "id", "docid", "refid", "sysid", "srclang" if is_source else "trglang"
    number, document, reference, system, language = (attributes.get(name, "") for name in names)
    return Segment(line, text, number, document, "" if is_source else reference + system, language)
