"""Tables of text: their separator, title, header and rows. Every cell stays text."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from denoisemt.base.errors import InputError
from denoisemt.data.languages import is_language
from denoisemt.data.readers import SAMPLE_ROWS, Labels, Unit
from denoisemt.data.readers.columns import expected_but_found, looks_like_header, text_columns
from denoisemt.data.readers.delimited import DOUBLED, Record, is_quoted, split, table_lines
from denoisemt.data.readers.selection import code_columns, columns_at
from denoisemt.data.settings import BARS, SourceSettings
from denoisemt.data.sources import Source

TITLE_ROWS = 10

log = logging.getLogger(__name__)


class Table:
    def __init__(self, source: Source, languages: Labels, options: SourceSettings) -> None:
        self.source, self.languages, self.options = source, languages, options
        self.chosen = tuple(map(str, options.columns or ()))
        self.numbers = [*map(int, self.chosen)] if all(map(str.isdecimal, self.chosen)) else []

    def units(self, is_csv: bool) -> Iterator[Unit]:
        """Yield each row that is not a title or a header."""
        first, lines, declared = table_lines(self.source)
        separator = self.options.separator or declared or self._separator(first, is_csv)
        quoted = separator != BARS and (is_csv or separator != "\t")
        if watch_quotes := separator == "\t" and not (quoted or self.options.format):
            quoted = is_quoted(first, separator)
        records = split(self.source, lines, separator, quoted)
        if not (head := list(islice(records, SAMPLE_ROWS))):
            return
        header, names = self._layout(head)
        for line, cells in chain(head[head.index(header) + 1 :] if header else head, records):
            if header and cells == header[1]:
                continue
            if watch_quotes and not quoted and any(map(DOUBLED.fullmatch, cells)):
                cause = "a cell has doubled quotes; give format: csv to remove them, or tsv"
                log.warning("%s", self.source.error(line, f"{cause} to keep them"))
                watch_quotes = False
            if len(cells) != len(names):
                if not self.numbers:
                    self._check_width(line, cells, len(names), separator, quoted)
                cells = (cells + [""] * len(names))[: len(names)]
            yield line, names, cells

    def _separator(self, lines: list[str], is_csv: bool) -> str:
        """Return bars or a tab where a TSV is expected. Else choose by a header, or by the rows."""
        barred, tabbed = ([line for line in lines if mark in line] for mark in (BARS, "\t"))
        if not is_csv and len(barred) > max(len(tabbed), sum(map(bool, map(str.strip, lines))) / 2):
            if all("|" in line.replace(BARS, "") for line in barred):
                cause = f"every row has a single | beside its {BARS}; if that is text"
                raise self.source.error(1, f"{cause}, give separator: '{BARS}'")
            return BARS
        if tabbed and not is_csv:
            return "\t"
        counts = {}
        for separator in "\t;,|":
            records: list[Record] = []
            with suppress(InputError):  # the lines may end inside a quoted cell
                records += split(self.source, lines, separator, quoted=True)
            if self.languages[1:] and self._header(records):
                return separator
            if (usual := _usual(records)) and usual[0][1][1:] and 2 * len(usual) >= len(records):
                counts[separator] = len(usual)
        best, *equal = sorted(x for x in counts if counts[x] == max(counts.values())) or [","]
        if equal:
            cause = f"{best!r} and {equal[0]!r} could each separate its columns"
            raise InputError(f"{self.source.name}: {cause}; give it a header, or a separator")
        return best

    def _layout(self, head: list[Record]) -> tuple[Record | None, Labels]:
        """Return the header if there is one, and a label for each column."""
        usual, error, said = _usual(head), self.source.error, self.options.header
        blank = ("",) * len(usual[0][1])
        codes = code_columns(blank, [row for _, row in usual], self.languages) if blank[3:] else []
        coded = [x for x in usual if all(is_language(x[1][n], self.languages) for n in codes)]
        if has_codes := len(codes) == 2 and bool(coded):  # `deu eng Hallo Hello` is no header
            head = head[: head.index(coded[0])]
            if not self.chosen:
                above = usual[: usual.index(coded[0])]
                return (above[-1], tuple(above[-1][1])) if above else (None, blank)
        line, cells = first = (named := self._header(head)) or usual[0]
        if self.chosen and not (self.numbers or named):
            raise error(line, expected_but_found(cells, self.chosen))
        if len(cells) < (needed := max(self.numbers or [len(self.languages)])):
            advice = "separate them by tabs, commas or semicolons, or name a file for each language"
            raise error(line, f"has {len(cells)} of the {needed} columns needed; {advice}")
        if said is None and named:
            if any(len(row) >= len(cells) > 1 and all(row) for _, row in head[: head.index(named)]):
                cause = "is taken for the header; if the rows above it are data, give header: false"
                log.warning("%s", error(line, cause))
        elif said is None and not has_codes:
            self._refuse_unknown_header(head)
        header = first if named or said else None
        if self.numbers:
            return header, tuple(str(n) for n in range(1, len(cells) + 1))
        if not named:
            self._check_running_text([row for _, row in usual], line)
        return header, tuple(cells) if named else self.languages + blank[len(self.languages) :]

    def _header(self, records: list[Record]) -> Record | None:
        """Find the first row that names the columns. The rows above it are a title."""
        chosen = None if self.numbers else self.chosen
        for line, cells in records[: TITLE_ROWS + 1] if self.options.header is not False else ():
            try:
                if None not in columns_at(self.source, line, tuple(cells), self.languages, chosen):
                    return line, cells
            except InputError:
                if not self.numbers:  # numbers settle which of two headings is meant
                    raise
                return line, cells
        return None

    def _refuse_unknown_header(self, records: list[Record]) -> None:
        line, cells = records[0]
        filled = [sum(bool(cell.strip()) for cell in row) for _, row in records]
        if filled[0] == 1 < max(filled) and cells[0].strip() and self.languages[1:]:
            cause = "has one cell, so it may be a title or half a pair; remove it, add a header"
            raise self.source.error(line, f"{cause} below it, or give header: false")
        if looks_like_header(cells, self.languages):
            cause = f"looks like a header: {expected_but_found(cells, self.languages)}"
            raise self.source.error(line, f"{cause}; give columns, or header: false")

    def _check_running_text(self, rows: list[list[str]], line: int) -> None:
        """Refuse a table without a header unless it starts with a column for each language."""
        count, width, text = len(self.languages), len(rows[0]), text_columns(rows)
        unnamed = f"no header names {' and '.join(self.languages)}"
        for n in (n for n in range(count) if n not in text or count == 1 < width):
            example = f", such as {[n + 1 for n in text[:count]]}" if len(text) >= count else ""
            raise self.source.error(
                line,
                f"{unnamed}, and column {n + 1} of {width} may be something else, as it holds "
                f"{rows[-1][n][:40]!r}; if the file has this text, give columns by number{example}",
            )
        if len(text) > count:
            cause = f"{unnamed}, so the first two of {len(text)} columns of text are read"
            log.warning("%s: %s; to choose others, give columns", self.source.name, cause)

    def _check_width(
        self, line: int, cells: list[str], width: int, separator: str, quoted: bool
    ) -> None:
        """Refuse a row that may be split inside a sentence."""
        if "".join(cells[width:]).strip():
            cause = f"has {len(cells)} cells, not {width}: is there a {separator!r} in a sentence?"
            raise self.source.error(
                line, f"{cause} To ignore further cells, give columns by number"
            )
        if not quoted and cells[-1].startswith('"') and cells[-1].count('"') % 2:
            cause = "a quoted cell seems to go on in the next line, which a TSV's cannot"
            raise self.source.error(line, f"{cause}; give format: csv")


def _usual(records: list[Record]) -> list[Record]:
    """Return the rows that have the commonest number of cells."""
    widths = Counter(len(cells) for _, cells in records).most_common(1)
    return [each for each in records if len(each[1]) == widths[0][0]]
