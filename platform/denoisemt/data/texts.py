"""Finding the files of one split of one corpus, and choosing the reader for them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.hub import locate_split
from denoisemt.data.lines import MAX_LINE_BYTES, on_one_line
from denoisemt.data.progress import with_progress
from denoisemt.data.readers import READER_VERSION, Row
from denoisemt.data.readers.formats import ONE_LANGUAGE, format_of
from denoisemt.data.readers.memories import read_tmx, read_xliff
from denoisemt.data.readers.po import read_catalogue
from denoisemt.data.readers.records import read_records
from denoisemt.data.readers.selection import Selection
from denoisemt.data.readers.tables import Table
from denoisemt.data.readers.wmt import further_references, read_wmt
from denoisemt.data.settings import Entry, SourceSettings, Split
from denoisemt.data.sides import SideFile, aligned_rows
from denoisemt.data.sources import Source, cache_key, locate_files, remembered


@dataclass(frozen=True)
class AlignedText:
    """Aligned files. A language that is listed again has one more reference."""

    languages: tuple[str, ...]
    files: list[list[SideFile]]  # for each of `languages`, the files to read in order
    names: tuple[str, ...]

    @property
    def sources(self) -> list[Source]:
        return [file.source for side in self.files for file in side]

    def rows(self) -> Iterator[Row]:
        for sides in zip(*self.files, strict=True):
            yield from aligned_rows(sides, self.languages)

    def fingerprints(self, cache: Path) -> list[str]:
        digests = [[file.digest(cache) for file in side] for side in self.files]
        return [side[0] if len(side) == 1 else cache_key(*side) for side in digests]


@dataclass(frozen=True)
class TableText:
    """Files that each hold every language. One that is listed again has one more reference."""

    languages: tuple[str, ...]
    files: dict[Source, str]  # with their formats
    names: tuple[str, ...]
    options: SourceSettings

    @property
    def sources(self) -> list[Source]:
        return [*self.files]

    def rows(self) -> Iterator[Row]:
        for source, kind in self.files.items():
            selection = self.selection(source)
            for number, row in enumerate(selection.checked(self._read(selection, kind)), 1):
                joined = "".join(row)
                if len(joined) > MAX_LINE_BYTES:
                    cause = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"
                    raise selection.error(f"row {number}", cause)
                yield [*map(on_one_line, row)] if "\n" in joined or "\0" in joined else row

    def fingerprints(self, cache: Path) -> list[str]:
        """Hash the text and not the bytes, so that a table may be saved in another format."""

        def compute() -> str:
            digests = [hashlib.sha256() for _ in self.languages]
            for rows in with_progress(batched(self.rows()), self.names[0], "rows checked", len):
                for digest, side in zip(digests, zip(*rows, strict=True), strict=True):
                    digest.update("".join(f"{line}\n" for line in side).encode())
            return " ".join(digest.hexdigest() for digest in digests)

        purpose = READER_VERSION, self.languages, asdict(self.options)
        return remembered(self.sources, purpose, compute, cache).split()

    def selection(self, source: Source) -> Selection:
        return Selection(source, tuple(dict.fromkeys(self.languages)), self.options.columns)

    def _read(self, selection: Selection, kind: str) -> Iterable[Row | None]:
        match kind:
            case "parquet" | "arrow":
                from denoisemt.data.readers.columnar import read_columnar  # slow to import

                return read_columnar(selection, kind)
            case "po":
                return read_catalogue(selection)
            case "json":
                return read_records(selection)
            case "tmx":
                return read_tmx(selection)
            case "xliff":
                return read_xliff(selection)
            case "wmt":
                return read_wmt(selection, self.languages[len(selection.languages) :])
            case _:
                return Table(selection, self.options).rows(tabs=kind != "csv")


Text = AlignedText | TableText


def locate_text(entry: Entry, split: Split, root: str, cache: Path) -> Text:
    """Locate any source but a sacreBLEU set, which may have a text for each direction."""
    given, languages = entry.source(split), entry.languages
    assert given
    scored = split != "train" and len(languages) > 1  # only then are further references of use
    if isinstance(given, tuple):
        sides = [(side,) if isinstance(side, str) else side for side in given]
        repeated = [lang for lang, side in zip(languages, sides, strict=True) for _ in side]
        text = _aligned(repeated, [file for side in sides for file in side], root, cache)
        return _with_references(text) if scored else text
    options = SourceSettings(given) if isinstance(given, str) else given
    if options.hub:
        files = locate_split(options, split, root, cache)
        name = " ".join(filter(None, (options.hub, options.config, options.split or split)))
    else:
        files = list(locate_files(root, str(options.file), cache).values())
        name = _name(files, str(options.file))
    kinds = {source: options.format or format_of(source, cache) for source in files}
    if len(languages) == 1 and not options.columns and set(kinds.values()) <= {"", *ONE_LANGUAGE}:
        return AlignedText(languages, [[SideFile(*each) for each in kinds.items()]], (name,))
    for source, kind in kinds.items():
        if kind in ONE_LANGUAGE:
            raise InputError(
                f"{source.name}: {ONE_LANGUAGE[kind]} holds one language; "
                "give a list with a file for each language"
            )
    table = TableText(languages, kinds, (name,) * len(languages), options)
    if scored and set(kinds.values()) == {"wmt"}:
        more = max((further_references(table.selection(each)) for each in files), key=len)
        return replace(table, languages=languages + more, names=table.names + (name,) * len(more))
    return table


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


def _aligned(
    languages: Sequence[str], patterns: Sequence[str], root: str, cache: Path
) -> AlignedText:
    found = [locate_files(root, pattern, cache) for pattern in patterns]
    if any(len(side) > 1 for side in found):
        for side in found:
            for pattern, other in zip(patterns, found, strict=True):
                for wildcards in side.keys() - other.keys():
                    raise InputError(f"{side[wildcards].name} has no partner in {pattern}")
    sources = [[side[wildcards] for wildcards in sorted(side)] for side in found]
    files = [[_side_file(source, cache) for source in side] for side in sources]
    return AlignedText(tuple(languages), files, tuple(map(_name, sources, patterns)))


def _side_file(source: Source, cache: Path) -> SideFile:
    kind = format_of(source, cache)
    if kind not in ("", "tsv", "csv", *ONE_LANGUAGE):
        raise InputError(
            f"{source.name}: a list names a file of lines for each language; "
            "give a table alone, or several by a glob"
        )
    return SideFile(source, kind if kind in ONE_LANGUAGE else "")


def _with_references(text: AlignedText) -> AlignedText:
    """List a file's language again for each further reference that the file holds."""
    columns = []
    for language, side, name in zip(text.languages, text.files, text.names, strict=True):
        references = [file.references() for file in side]
        # A file of a glob that has fewer references repeats its last, which changes no score.
        for n in range(max(map(len, references))):
            columns.append((language, [each[min(n, len(each) - 1)] for each in references], name))
    languages, files, names = zip(*columns, strict=True)
    return AlignedText(languages, list(files), names)


def _name(files: Sequence[Source], pattern: str) -> str:
    return files[0].name if len(files) == 1 else pattern
