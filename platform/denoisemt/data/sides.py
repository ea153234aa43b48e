"""Reading aligned files side by side, and checking that they are aligned."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.lines import LONG_SEGMENT, MAX_LINE_BYTES, blank_lines_hint, on_one_line
from denoisemt.data.readers import READER_VERSION, Row
from denoisemt.data.readers.segments import READERS, Segment
from denoisemt.data.sources import Source, remembered

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SideFile:
    """One language's text in one file: plain lines, or the segments of one reference in markup."""

    source: Source
    markup: str = ""
    reference: str | None = None  # if None, the first translation of each document

    def references(self) -> list["SideFile"]:
        """Return a side for each of the references that the file holds."""
        if not self.markup:
            return [self]
        documents: dict[str, dict[str, None]] = {}
        for each in READERS[self.markup](self.source):
            documents.setdefault(each.document, {})[each.reference] = None
        names = max(documents.values(), key=len, default={})
        return (
            [SideFile(self.source, self.markup, name) for name in names]
            if len(names) > 1
            else [self]
        )

    def segments(self) -> Iterator[Segment]:
        if not self.markup:
            yield from (Segment(n, text, "", "") for n, text in enumerate(self.source.lines(), 1))
            return
        first: dict[str, str] = {}
        for each in READERS[self.markup](self.source):
            if len(each.text) > MAX_LINE_BYTES:
                raise InputError(f"{self.source.name}, line {each.line}: {LONG_SEGMENT}")
            usual = first.setdefault(each.document, each.reference) if each.reference else ""
            if each.reference == (usual if self.reference is None else self.reference):
                yield each

    def lines(self) -> Iterator[str]:
        if not self.markup:
            return self.source.lines()
        return (on_one_line(each.text.strip()) for each in self.segments())

    def digest(self, cache: Path) -> str:
        """Hash markup by its text, so that it equals the same text in plain lines."""

        def compute() -> str:
            digest = hashlib.sha256()
            for line in self.lines():
                digest.update(f"{line}\n".encode())
            return digest.hexdigest()

        if not self.markup:
            return self.source.digest(cache)
        return remembered([self.source], (READER_VERSION, self.reference), compute, cache)


def aligned_rows(sides: Sequence[SideFile], languages: Sequence[str]) -> Iterator[Row]:
    if not any(side.markup for side in sides):
        for row in zip_longest(*(side.lines() for side in sides)):
            if None in row:
                raise _unequal(sides)
            yield row
        return
    warned = False
    for number, segments in enumerate(zip_longest(*(side.segments() for side in sides))):
        if None in segments:
            raise _unequal(sides)
        if number == 0:
            _check_languages(sides, segments, languages)
        marked = [(side, each) for side, each in zip(sides, segments, strict=True) if each.number]
        for side, each in marked[1:]:
            first = marked[0][1]
            if side.markup == marked[0][0].markup and each.number != first.number:
                raise InputError(f"the sides are not aligned: {_places(marked[0], (side, each))}")
            if each.document != first.document and not warned:
                log.warning("The sides may not be aligned: %s", _places(marked[0], (side, each)))
                warned = True
        yield [on_one_line(each.text.strip()) for each in segments]


def _check_languages(
    sides: Sequence[SideFile], segments: Sequence[Segment], languages: Sequence[str]
) -> None:
    from denoisemt.data.language_names import spelled_as
    from denoisemt.data.readers.columns import is_language

    for side, first, language in zip(sides, segments, languages, strict=True):
        if not is_language(first.language, ()) or spelled_as(language, [first.language]):
            continue
        cause = f"{side.source.name} says that it is {first.language}, but is given as {language}"
        if any(spelled_as(other, [first.language]) for other in languages):
            raise InputError(f"{cause}; list the files in the order of languages")
        log.warning("%s", cause)


def _places(*places: tuple[SideFile, Segment]) -> str:
    return ", but ".join(
        f"{side.source.name}, line {each.line} is segment {each.number} of document "
        f"{each.document!r}"
        for side, each in places
    )


def _unequal(sides: Sequence[SideFile]) -> InputError:
    counts = {each: sum(1 for _ in each.lines()) for each in sides}
    first = sides[0]
    other = next(each for each in sides if counts[each] != counts[first])
    longer = first if counts[first] > counts[other] else other
    return InputError(
        f"the sides are not aligned: {first.source.name} has {counts[first]} "
        f"{'segments' if first.markup else 'lines'}, but {other.source.name} has {counts[other]}"
        + blank_lines_hint(longer.lines())
    )
