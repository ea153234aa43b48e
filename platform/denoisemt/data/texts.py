"""Finding the files of one split of one corpus, and choosing the reader for them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice, product
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.hub import locate_named_set, locate_split
from denoisemt.data.progress import with_progress
from denoisemt.data.readers import SAMPLE_ROWS, Labels, Row
from denoisemt.data.readers.formats import ONE_LANGUAGE, format_of
from denoisemt.data.readers.markup import read_tmx, read_wmt, read_xliff, spread_references
from denoisemt.data.readers.po import read_catalogue
from denoisemt.data.readers.records import read_columnar, read_json
from denoisemt.data.readers.segments import SideFile, aligned_rows
from denoisemt.data.readers.selection import Picked, as_text, pick, refuse_keys
from denoisemt.data.readers.tables import Table
from denoisemt.data.settings import Entry, SourceSettings, Split
from denoisemt.data.sources import Source, cache_key, locate_files, remembered


@dataclass(frozen=True)
class AlignedText:
    """Aligned files. A language that is listed again has one more reference."""

    languages: Labels
    names: Labels
    files: list[list[SideFile]]  # for each of `languages`, the files to read in order

    @property
    def sources(self) -> list[Source]:
        return [file.source for side in self.files for file in side]

    def rows(self) -> Iterator[Row]:
        for sides in zip(*self.files, strict=True):
            yield from aligned_rows(sides, self.languages)

    def fingerprints(self, cache: Path) -> list[str]:
        """Hash markup by its text, so that it equals the same text in plain lines."""

        def digest(file: SideFile) -> str:
            if not file.markup:
                return file.source.digest(cache)
            rows = ([line] for line in file.lines())
            return _digests(rows, 1, [file.source], file.reference, cache)[0]

        digests = [[*map(digest, side)] for side in self.files]
        return [side[0] if len(side) == 1 else cache_key(*side) for side in digests]


@dataclass(frozen=True)
class TableText:
    """Files that each hold every language. One that is listed again has one more reference."""

    languages: Labels
    names: Labels
    sources: list[Source]
    formats: list[str]
    options: SourceSettings

    def rows(self) -> Iterator[Row]:
        for source, kind in zip(self.sources, self.formats, strict=True):
            picked = self.picked(source, kind)
            picked = spread_references(picked, self.languages) if kind == "wmt" else picked
            rows = as_text(source, picked, self.languages)
            head = list(islice(rows, SAMPLE_ROWS))
            if not self.options.columns:
                refuse_keys(source, head, self.languages)
            yield from chain(head, rows)

    def picked(self, source: Source, kind: str) -> Picked:
        languages = tuple(dict.fromkeys(self.languages))
        chosen = tuple(map(str, self.options.columns or ()))
        match kind:
            case "parquet" | "arrow":
                units = read_columnar(source, kind)
            case "po" | "xliff":
                units = (read_catalogue if kind == "po" else read_xliff)(source, chosen)
            case "json" | "tmx" | "wmt":
                units = {"json": read_json, "tmx": read_tmx, "wmt": read_wmt}[kind](source)
            case _:
                units = Table(source, languages, self.options).units(is_csv=kind == "csv")
        return pick(source, units, languages, chosen)

    def fingerprints(self, cache: Path) -> list[str]:
        """Hash the text and not the bytes, so that a table may be saved in another format."""
        purpose = self.languages, asdict(self.options)
        return _digests(self.rows(), len(self.languages), self.sources, purpose, cache)


Text = AlignedText | TableText


def locate_texts(entry: Entry, split: Split, root: str, cache: Path) -> list[Text]:
    """Return no text, one for both directions, or one for each direction."""
    given = entry.source(split)
    if not (isinstance(given, SourceSettings) and given.sacrebleu):
        return [locate_text(entry, split, root, cache)] if given else []
    return [
        AlignedText(languages, files, [[SideFile(Source(file, Path(file)))] for file in files])
        for languages, files in locate_named_set(given.sacrebleu, entry.languages)
    ]


def locate_text(entry: Entry, split: Split, root: str, cache: Path) -> Text:
    """Locate any source but a sacreBLEU set, which may have a text for each direction."""
    given = entry.source(split)
    languages: Labels = entry.languages
    assert given
    scored = split != "train" and len(languages) > 1  # only then are further references of use
    if isinstance(given, tuple):
        sides = [(side,) if isinstance(side, str) else side for side in given]
        patterns = [
            (x, pattern) for x, side in zip(languages, sides, strict=True) for pattern in side
        ]
        return _aligned(patterns, root, cache, scored)
    options = SourceSettings(given) if isinstance(given, str) else given
    if options.hub:
        files = locate_split(options, split, root, cache)
        name = " ".join(filter(None, (options.hub, options.config, options.split or split)))
    else:
        files = list(locate_files(root, str(options.file), cache).values())
        name = files[0].name if len(files) == 1 else str(options.file)
    kinds = [options.format or format_of(source, cache) for source in files]
    if len(languages) == 1 and not options.columns and set(kinds) <= {"", *ONE_LANGUAGE}:
        return AlignedText(languages, (name,), [[*map(SideFile, files, kinds)]])
    for kind in ONE_LANGUAGE.keys() & kinds:
        cause = f"{ONE_LANGUAGE[kind]} holds one language; give a list with a file for each"
        raise InputError(f"{files[kinds.index(kind)].name}: {cause}")
    table = TableText(languages, (name,) * len(languages), files, kinds, options)
    if scored and set(kinds) == {"wmt"}:
        rows = [cells for source in files for _, cells in table.picked(source, "wmt")]
        for language, cells in zip(languages, zip(*rows, strict=True), strict=False):
            languages += (language,) * (max(map(len, cells)) - 1)
    return replace(table, languages=languages, names=(name,) * len(languages))


def read_rows(text: Text) -> Iterator[Row]:
    row = None
    for row in text.rows():
        yield row
    if row is None:
        raise InputError(f"{name_of(text)}: has no lines")


def name_of(text: Text) -> str:
    return " and ".join(dict.fromkeys(text.names))


def batched(rows: Iterator[Row], size: int = 10_000) -> Iterator[list[Row]]:
    while batch := list(islice(rows, size)):
        yield batch


def _digests(
    rows: Iterator[Row], width: int, sources: Sequence[Source], purpose: object, cache: Path
) -> list[str]:
    """Hash each column as a file of its lines would be."""

    def compute() -> str:
        digests = [hashlib.sha256() for _ in range(width)]
        for batch in with_progress(batched(rows), sources[0].name, "rows checked", len):
            for digest, side in zip(digests, zip(*batch, strict=True), strict=True):
                digest.update(("\n".join(side) + "\n").encode())
        return " ".join(digest.hexdigest() for digest in digests)

    return remembered(sources, purpose, compute, cache).split()


def _aligned(patterns: list[tuple[str, str]], root: str, cache: Path, scored: bool) -> AlignedText:
    """Locate each language's file or glob. If `scored`, list it once for each reference."""
    found = {pattern: locate_files(root, pattern, cache) for _, pattern in patterns}
    if any(len(side) > 1 for side in found.values()):
        for side, (pattern, other) in product(found.values(), found.items()):
            for wildcards in side.keys() - other.keys():
                raise InputError(f"{side[wildcards].name} has no partner in {pattern}")
    columns = []
    for language, pattern in patterns:
        files = [_side_file(found[pattern][key], cache) for key in sorted(found[pattern])]
        counts = {file: file.count_references() if scored else 1 for file in files}
        name = files[0].source.name if len(files) == 1 else pattern
        # A file of a glob that has fewer references repeats its last, which changes no score.
        for n in range(max(counts.values())):
            own = [replace(file, reference=min(n, counts[file] - 1)) for file in files]
            columns.append((language, name, own))
    languages, names, sides = zip(*columns, strict=True)
    return AlignedText(languages, names, list(sides))


def _side_file(source: Source, cache: Path) -> SideFile:
    if (kind := format_of(source, cache)) not in ("", "tsv", "csv", *ONE_LANGUAGE):
        advice = "give a table alone, or several by a glob"
        raise InputError(f"{source.name}: a list names a file of lines for each language; {advice}")
    return SideFile(source, kind if kind in ONE_LANGUAGE else "")
