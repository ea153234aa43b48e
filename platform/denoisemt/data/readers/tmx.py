"""TMX, the exchange format of translation memories. No entity is expanded or fetched."""

from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

from denoisemt.base.errors import InputError
from denoisemt.data.lines import MAX_LINE_BYTES
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import expected_but_found, find_columns
from denoisemt.data.sources import Source

# These hold the original document's formatting codes, not its text.
CODES = {"bpt", "ept", "ph", "it", "ut"}
MAX_DEPTH = 100


def read_tmx(
    source: Source, languages: tuple[str, ...], chosen: tuple[object, ...] | None
) -> Iterator[Row]:
    units = _Units(languages, chosen)
    with source.open() as file:
        try:
            while block := file.read(1 << 16):
                units.parser.Parse(block)
                yield from units.rows
                units.rows.clear()
            units.parser.Parse(b"", True)
            yield from units.rows
        except expat.ExpatError as error:
            cause = f"not valid XML: {expat.ErrorString(error.code)}"
            raise InputError(f"{source.name}, line {error.lineno}: {cause}") from error
        except (ValueError, LookupError) as error:  # an InputError, or an unknown encoding
            line = units.parser.CurrentLineNumber
            raise InputError(f"{source.name}, line {line}: {error}") from error
    if len(units.found) < len(languages):
        raise InputError(
            f"{source.name}: {expected_but_found(sorted(units.codes), chosen or languages)}"
        )


class _Units:
    def __init__(self, languages: tuple[str, ...], chosen: tuple[object, ...] | None) -> None:
        self.languages, self.chosen = languages, chosen
        self.rows: list[Row] = []
        self.codes: set[str] = set()  # every language code in the file
        self.found: set[int] = set()  # the indices of the languages that were found
        self._open: list[str] = []
        self._variants: dict[str, str] = {}
        self._code = self._text = ""

        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        raise InputError(f"the entity {name} is not expanded; write out its text")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag)
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} deep")
        if tag == "tuv":
            # TMX 1.1 has `lang`.
            self._code, self._text = attributes.get("xml:lang") or attributes.get("lang", ""), ""

    def _characters(self, text: str) -> None:
        if "seg" in self._open and CODES.isdisjoint(self._open):
            self._text += text
            if len(self._text) > MAX_LINE_BYTES:
                raise InputError(f"a segment is longer than the limit of {MAX_LINE_BYTES:,} bytes")

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag == "tuv":
            self._variants.setdefault(self._code, self._text)  # later ones are alternatives
        elif tag == "tu":
            texts = list(self._variants.values())
            indices = find_columns(tuple(self._variants), self.languages, self.chosen)
            self.rows.append(["" if index is None else texts[index] for index in indices])
            self.found.update(side for side, index in enumerate(indices) if index is not None)
            self.codes.update(self._variants)
            self._variants.clear()
