"""Validation and test text. No line of it is dropped, cut or passed through the vocabulary."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import read_versioned, write_json
from denoisemt.base.storage.locations import Location
from denoisemt.data.readers import Row
from denoisemt.data.settings import DataSettings, Split
from denoisemt.data.sources import cache_key
from denoisemt.data.texts import Text, locate_texts, name_of, read_rows

FORMAT_VERSION = 1
# These sets are held in memory, and translated whole.
MAX_LINES = 1_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Direction:
    source: str
    target: str
    source_file: str
    sources: list[str]
    references: list[str]
    more_references: list[list[str]] = field(default_factory=list)
    tokenized: bool = False

    @property
    def name(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def all_references(self) -> list[list[str]]:
        return [self.references, *self.more_references]

    def digest(self) -> str:
        """Hash the sources and references, whatever files they were read from."""
        return cache_key(self.sources, *self.all_references)

    def without_halves(self) -> "Direction":
        """Blank each line that lacks its source or all references, so that it changes no score."""
        columns = self.sources, *self.all_references
        whole = [bool(source and any(rest)) for source, *rest in zip(*columns, strict=True)]
        sources, first, *more = (
            [line if keep else "" for line, keep in zip(column, whole, strict=True)]
            for column in columns
        )
        return replace(self, sources=sources, references=first, more_references=more)

    def first(self, lines: int | None) -> "Direction":
        first, *more = (each[:lines] for each in self.all_references)
        return replace(self, sources=self.sources[:lines], references=first, more_references=more)


def save_directions(path: Location, directions: Sequence[Direction]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "directions": [*map(asdict, directions)]})


def load_directions(path: Location) -> list[Direction]:
    return [Direction(**each) for each in read_versioned(path, FORMAT_VERSION)["directions"]]


def read_directions(data: DataSettings, split: Split, cache: Path) -> list[Direction]:
    """Return both directions of every corpus that has this split."""
    directions = []
    for entry in data.parallel:
        found: dict[str, Direction] = {}
        for text in locate_texts(entry, split, data.root, cache):
            forward, backward = both_directions(text.languages, text.names, read_whole(text))
            found = {backward.source: backward} | found | {forward.source: forward}
        directions += [found[language] for language in entry.languages if found]
    return directions


def scored(directions: Sequence[Direction], data: DataSettings, split: Split) -> list[Direction]:
    """Leave out the reverse directions of `one_way` corpora, and mark the `tokenized` ones."""
    tested = [way for entry in data.parallel if entry.test for way in entry.directions]
    wanted = tested if split == "test" else data.validated_directions
    # Validation pairs may come from a training corpus. An entry that names the split comes last.
    entries = sorted(
        data.parallel, key=lambda entry: (bool(entry.source(split)), bool(entry.train))
    )
    tokenized = {frozenset(entry.languages): entry.tokenized for entry in entries}
    return [
        replace(each.without_halves(), tokenized=tokenized[frozenset((each.source, each.target))])
        for each in directions
        if (each.source, each.target) in wanted
    ]


def both_directions(
    languages: Sequence[str], names: Sequence[str], rows: Sequence[Row]
) -> list[Direction]:
    """A language's first column is its source text, and all of its columns are references."""
    columns = list(zip(languages, names, map(list, zip(*rows, strict=True)), strict=True))
    directions = []
    for source in dict.fromkeys(languages):
        _, name, sources = columns[languages.index(source)]
        if len(set(names)) == 1:  # a table
            name = f"{name} ({source})"
        (target,) = set(languages) - {source}
        first, *more = (lines for language, _, lines in columns if language == target)
        directions.append(
            Direction(source, target, without_credentials(name), sources, first, more)
        )
    return directions


def read_whole(text: Text) -> list[Row]:
    rows: list[Row] = [*map(composed, islice(read_rows(text), MAX_LINES + 1))]
    if len(rows) > MAX_LINES:
        cause = f"a validation or test set may have at most {MAX_LINES:,} lines"
        raise InputError(f"{name_of(text)}: {cause}")
    if not any(map(any, rows)):
        raise InputError(f"{name_of(text)} is empty")
    if halves := [number for number, row in enumerate(rows, 1) if any(row) and not all(row)]:
        log.warning(
            "%s: %d rows have an empty side, from row %d; without a source and a reference, "
            "a row is not scored",
            *(name_of(text), len(halves), halves[0]),
        )
    return rows


def composed(row: Row) -> list[str]:
    """Normalise to NFC. Models write composed accents, which never match decomposed ones."""
    return [normalize("NFC", line).strip() for line in row]
