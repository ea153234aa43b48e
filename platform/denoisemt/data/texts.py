"""Finding the files of one split of one corpus, and choosing the reader for them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice, zip_longest
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.hub import locate_split
from denoisemt.data.lines import MAX_LINE_BYTES, blank_lines_hint
from denoisemt.data.progress import with_progress
from denoisemt.data.readers import Row
from denoisemt.data.settings import Entry, Format, SourceSettings, Split
from denoisemt.data.sources import Source, cache_key, locate_files, remembered

FORMATS: dict[str, Format] = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".tmx": "tmx",
}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_BREAK = re.compile(r"\s*[\n\0]\s*")


@dataclass(frozen=True)
class AlignedText:
    """Line-aligned files. A language that is listed again has one more reference."""

    languages: tuple[str, ...]
    files: list[list[Source]]  # for each of `languages`, the files to read in order
    names: tuple[str, ...]

    def rows(self) -> Iterator[Row]:
        for sources in zip(*self.files, strict=True):
            sides = [source.lines() for source in sources]
            for row in zip_longest(*sides):
                if None in row:
                    raise _not_aligned(sources)
                yield row

    def fingerprints(self, cache: Path) -> list[str]:
        digests = [[source.digest(cache) for source in side] for side in self.files]
        return [side[0] if len(side) == 1 else cache_key(*side) for side in digests]


@dataclass(frozen=True)
class TableText:
    """Files that each hold every language."""

    languages: tuple[str, ...]
    files: list[Source]
    names: tuple[str, ...]
    options: SourceSettings

    def rows(self) -> Iterator[Row]:
        for source in self.files:
            for number, row in enumerate(self._read(source), 1):
                joined = "".join(row)
                if len(joined) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{source.name}, row {number}: "
                        f"longer than the limit of {MAX_LINE_BYTES:,} bytes"
                    )
                broken = "\n" in joined or "\0" in joined
                yield [_BREAK.sub(" ", cell) for cell in row] if broken else row

    def fingerprints(self, cache: Path) -> list[str]:
        """Hash the text and not the bytes, so that a table may be saved in another format."""

        def compute() -> str:
            digests = [hashlib.sha256() for _ in self.languages]
            for rows in with_progress(batched(self.rows()), self.names[0], "rows checked", len):
                for digest, side in zip(digests, zip(*rows, strict=True), strict=True):
                    digest.update("".join(f"{line}\n" for line in side).encode())
            return " ".join(digest.hexdigest() for digest in digests)

        purpose = self.languages, asdict(self.options)
        return remembered(self.files, purpose, compute, cache).split()

    def _read(self, source: Source) -> Iterator[Row]:
        # The readers are imported only when used, as their libraries are slow to load.
        suffix, languages, columns = source.suffix, self.languages, self.options.columns
        match self.options.format or FORMATS.get(suffix, "tsv"):
            case "parquet":
                from denoisemt.data.readers.parquet import read_parquet

                return read_parquet(source, languages, columns)
            case "json":
                from denoisemt.data.readers.records import read_records

                return read_records(source, languages, columns, suffix in (".jsonl", ".ndjson"))
            case "tmx":
                from denoisemt.data.readers.tmx import read_tmx

                return read_tmx(source, languages, columns)
            case kind:
                from denoisemt.data.readers.delimited import Table

                return Table(source, languages, self.options).rows(tabs=kind == "tsv")


Text = AlignedText | TableText


def locate_text(entry: Entry, split: Split, root: str, cache: Path) -> Text:
    """Locate any source but a sacreBLEU set, which may have a text for each direction."""
    given, languages = entry.source(split), entry.languages
    assert given
    if isinstance(given, tuple):
        sides = [(side,) if isinstance(side, str) else side for side in given]
        repeated = [lang for lang, side in zip(languages, sides, strict=True) for _ in side]
        return _aligned(repeated, [file for side in sides for file in side], root, cache)
    options = SourceSettings(given) if isinstance(given, str) else given
    if options.hub:
        files = locate_split(options, split, root, cache)
        name = " ".join(filter(None, (options.hub, options.config, options.split or split)))
    else:
        files = list(locate_files(root, str(options.file), cache).values())
        name = _name(files, str(options.file))
    for source in files:
        if source.suffix in WORKBOOKS:
            raise InputError(f"{source.name}: workbooks are not read; save the sheet as CSV UTF-8")
    tabular = options.format or options.columns or files[0].suffix in FORMATS
    if len(languages) == 1 and not tabular:
        return AlignedText(languages, [files], (name,))
    return TableText(languages, files, (name,) * len(languages), options)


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
    files = [[side[wildcards] for wildcards in sorted(side)] for side in found]
    for source in (side[0] for side in files):
        if len(languages) > 1 and FORMATS.get(source.suffix) in ("json", "parquet", "tmx"):
            raise InputError(
                f"{source.name}: a list names a file of lines for each language; "
                "give a table alone, or several by a glob"
            )
    return AlignedText(tuple(languages), files, tuple(map(_name, files, patterns)))


def _not_aligned(sources: Sequence[Source]) -> InputError:
    counts = {each: sum(1 for _ in each.lines()) for each in sources}
    first = sources[0]
    other = next(each for each in sources if counts[each] != counts[first])
    longer = first if counts[first] > counts[other] else other
    return InputError(
        f"the sides are not aligned: {first.name} has {counts[first]} lines, "
        f"but {other.name} has {counts[other]}" + blank_lines_hint(longer.lines())
    )


def _name(files: Sequence[Source], pattern: str) -> str:
    return files[0].name if len(files) == 1 else pattern
