"""Streaming XML, one translation unit at a time. No entity is expanded or fetched."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from denoisemt.base.errors import InputError
from denoisemt.data.sources import Source

MAX_DEPTH = 100
MAX_UNIT_BYTES = 20_000_000
BLOCK_BYTES = 1 << 16
_DECLARED = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["'](?!utf-?(?:8|16))([\w.-]+)""", re.I)
# An entity may be cut by the end of a block.
_BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;|#?\w*\Z)")


class Unit(NamedTuple):
    line: int
    element: Element
    context: dict[str, str]  # the attributes of the elements around it; "" gives the outer tags


def read_units(source: Source, tags: Collection[str], lenient: bool = False) -> Iterator[Unit]:
    """Yield the outermost elements with these tags. `lenient` takes a bare `&` for text."""
    units = _Units(tags)
    with source.open() as file:
        blocks: Iterator[bytes] = iter(partial(file.read, BLOCK_BYTES), b"")
        try:
            for block in _decoded(_escaped(blocks) if lenient else blocks):
                units.parser.Parse(block)
                units.pending += len(block)
                if units.pending > MAX_UNIT_BYTES:
                    raise InputError(f"an element is over the limit of {MAX_UNIT_BYTES:,} bytes")
                yield from units.found
                units.found.clear()
            units.parser.Parse(b"", True)
            yield from units.found
        except expat.ExpatError as error:
            cause = f"not valid XML: {expat.ErrorString(error.code)}"
            raise InputError(f"{source.name}, line {error.lineno}: {cause}") from error
        except UnicodeDecodeError as error:
            line = units.parser.CurrentLineNumber + error.object.count(b"\n", 0, error.start)
            cause = f"byte 0x{error.object[error.start]:02x} is not {error.encoding}, as declared"
            raise InputError(f"{source.name}, line {line}: {cause}") from error
        except (ValueError, LookupError) as error:  # an InputError, or an unknown encoding
            line = units.parser.CurrentLineNumber
            raise InputError(f"{source.name}, line {line}: {error}") from error


def not_expanded(name: str = "") -> str:
    return f"the entity {name} is not expanded; write out its text"


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise InputError(not_expanded(name))


def _decoded(blocks: Iterator[bytes]) -> Iterable[bytes | str]:
    """Decode what expat cannot: it knows no encoding of several bytes but UTF-8 and UTF-16."""
    first = next(blocks, b"")
    declared, whole = _DECLARED.match(first), chain([first], blocks)
    return codecs.iterdecode(whole, declared[1].decode()) if declared else whole


def _escaped(blocks: Iterator[bytes]) -> Iterator[bytes]:
    for block in blocks:
        if b"<![CDATA[" in block or b"\0" in block:  # a proper writer made this file
            yield from chain([block], blocks)
        else:
            yield _BARE_AMPERSAND.sub(b"&amp;", block)


class _Units:
    def __init__(self, tags: Collection[str]) -> None:
        self.found: list[Unit] = []
        self.pending = 0  # the bytes read since the last tag outside a unit
        self._tags, self._contexts = tags, [{"": ""}]
        self._builder: TreeBuilder | None = None
        self._depth = self._line = 0  # within the unit, and where it starts

        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if len(self._contexts) + self._depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} deep")
        if not self._builder:
            self.pending = 0
            if tag not in self._tags:
                outer = self._contexts[-1]
                self._contexts.append(outer | attributes | {"": f"{outer['']}/{tag}"})
                return
            self._builder, self._line = TreeBuilder(), self.parser.CurrentLineNumber
            self.parser.CharacterDataHandler = self._builder.data
        self._builder.start(tag, attributes)
        self._depth += 1

    def _end(self, name: str) -> None:
        if not self._builder:
            self._contexts.pop()
            return
        element = self._builder.end(name.rpartition(":")[2])
        self._depth -= 1
        if not self._depth:
            self.found.append(Unit(self._line, element, self._contexts[-1]))
            self._builder = self.parser.CharacterDataHandler = None
