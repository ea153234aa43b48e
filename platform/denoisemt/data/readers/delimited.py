"""TSV, in which quotes are text, and CSV as spreadsheets save it. Every cell stays text."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from denoisemt.base.errors import InputError
from denoisemt.data.lines import MAX_LINE_BYTES
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import expected_but_found, find_columns, looks_like_header
from denoisemt.data.settings import SourceSettings
from denoisemt.data.sources import Source

SEPARATORS = {"\t": "a tab", ";": "a semicolon", ",": "a comma", "|": "a bar", " ": "a space"}
HEAD_LINES = 200  # the separator and the header are detected in these
TITLE_ROWS = 10
QUOTED = re.compile(r'"[^"]*(""[^"]*)+"')  # how a spreadsheet saves a cell that holds quotes
QUOTE_CHOICE = "which in a TSV are text; give format: csv to remove them, or tsv to keep them"

Record = tuple[int, list[str]]  # the line that it starts on, and its cells

log = logging.getLogger(__name__)


class Dialect(NamedTuple):
    separator: str
    quoted: bool


class Layout(NamedTuple):
    columns: tuple[int, ...]
    width: int
    header: Record | None


@dataclass(frozen=True)
class Table:
    source: Source
    languages: tuple[str, ...]
    options: SourceSettings
    word_list: bool = False  # then spaces may separate cells too, and blank cells are skipped

    def records(self, tabs: bool) -> tuple[Dialect, Iterator[Record]]:
        """Detect the separator and split the lines. `tabs` says that a TSV is expected."""
        lines = self.source.lines()
        head = list(islice(lines, HEAD_LINES))
        separator = self.options.separator
        if head and (declared := re.fullmatch(r'"?sep=(.)"?', head[0], re.IGNORECASE)):
            head[0], separator = "", separator or declared[1]  # Excel's own first line
        if tabs and (separator or "\t") == "\t" and any("\t" in line for line in head):
            dialect = Dialect("\t", quoted=False)
        else:
            dialect = self._dialect(separator or self._separator(head))
        first = [] if dialect.quoted or self.options.format else list(self._split(head, dialect))
        if len(first) > 1 and all(c[0] == c[-1] == '"' for _, row in first for c in row if c):
            if not self.word_list:  # a word list has no `format` option
                raise self.error(first[0][0], f"every cell is in quotes, {QUOTE_CHOICE}")
            dialect = dialect._replace(quoted=True)
        return dialect, self._split(chain(head, lines), dialect)

    def rows(self, tabs: bool) -> Iterator[Row]:
        """Yield the languages' cells of each row that is not a title or a header."""
        dialect, records = self.records(tabs)
        if not (first := list(islice(records, HEAD_LINES))):
            return
        warn_of_quotes = not dialect.quoted and self.options.format is None
        columns, width, header = self._layout(first)
        if max(columns) >= width:
            raise self.error(
                first[0][0],
                f"has {width} of the {max(columns) + 1} columns needed; separate them by tabs, "
                "commas or semicolons, or name a file for each language",
            )
        for number, cells in chain(first, records):
            if header and (number < header[0] or cells == header[1]):
                continue
            if len(cells) != width:
                self._check_width(number, cells, width, dialect)
                cells += [""] * (max(columns) + 1 - len(cells))
            row = [cells[column] for column in columns]
            if warn_of_quotes and any(cell[:1] == '"' and QUOTED.fullmatch(cell) for cell in row):
                log.warning("%s", self.error(number, f"a cell has doubled quotes, {QUOTE_CHOICE}"))
                warn_of_quotes = False
            yield row

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.source.name}, line {line}: {cause}")

    def _dialect(self, separator: str) -> Dialect:
        return Dialect(separator, quoted=not (self.word_list and separator.isspace()))

    def _split(self, lines: Iterable[str], dialect: Dialect) -> Iterator[Record]:
        """Yield the rows that are not blank."""
        rows: Iterator[Record]
        if dialect.quoted:
            rows = self._split_csv(lines, dialect.separator)
        else:
            rows = enumerate((line.split(dialect.separator) for line in lines), 1)
        for number, cells in rows:
            if any(map(str.strip, cells)):
                yield number, list(filter(str.strip, cells)) if self.word_list else cells

    def _split_csv(self, lines: Iterable[str], separator: str) -> Iterator[Record]:
        csv.field_size_limit(max(MAX_LINE_BYTES, csv.field_size_limit()))
        # The csv module would end a row at a lone CR. No line holds a NUL, so one reindices it.
        ended = (line.replace("\r", "\0") + "\n" for line in lines)
        strict = not self.word_list  # a typed list may have spaces after a closing quote
        reader = csv.reader(ended, delimiter=separator, strict=strict, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                yield number, [cell.replace("\0", "\r") for cell in cells]
                number = reader.line_num + 1
        except csv.Error as error:
            raise self.error(
                number, f'a quoted cell does not end as CSV needs ({error}); write "" for a quote'
            ) from error

    def _separator(self, head: list[str]) -> str:
        """Return the separator that splits a header, or else that splits most rows alike."""
        fitting = []
        for separator in (each for each in SEPARATORS if each != " " or self.word_list):
            records: list[Record] = []
            with suppress(InputError):  # the head may end inside a quoted cell
                records += self._split(head, self._dialect(separator))
            if not records:
                continue
            if len(self.languages) > 1 and self._header(records):
                return separator
            width, count = Counter(len(cells) for _, cells in records).most_common(1)[0]
            if width > 1 and 2 * count >= len(records):
                fitting.append((count, separator))
        best = [separator for count, separator in fitting if count == max(fitting)[0]]
        if len(best) > 1 and not self.word_list:  # `dog, Hund` fits a comma and a space
            raise InputError(
                f"{self.source.name}: {min(best)!r} and {max(best)!r} could each separate its "
                "columns; give it a header, or a separator"
            )
        return best[0] if best else ","

    def _column_numbers(self) -> tuple[int, ...] | None:
        chosen = [str(column) for column in self.options.columns or ()]
        numbered = chosen and all(map(str.isdecimal, chosen))
        return tuple(int(column) - 1 for column in chosen) if numbered else None

    def _header(self, records: list[Record]) -> Layout | None:
        """Find the first row that names the columns. The rows above it are a title."""
        if self.options.header is False:
            return None
        chosen = None if self._column_numbers() else self.options.columns
        for number, cells in records[: TITLE_ROWS + 1]:
            try:
                indices = find_columns(tuple(cells), self.languages, chosen)
            except InputError as error:
                if self._column_numbers():
                    return Layout((), len(cells), (number, cells))
                raise self.error(number, str(error)) from None
            if None not in indices:
                return Layout(
                    tuple(p for p in indices if p is not None), len(cells), (number, cells)
                )
        return None

    def _layout(self, records: list[Record]) -> Layout:
        options, numbers = self.options, self._column_numbers()
        if layout := self._header(records):
            assert layout.header
            if (above := records.index(layout.header)) and options.header is None:
                self._warn_of_pairs_above(records[:above], layout)
            return layout._replace(columns=numbers or layout.columns)

        width = Counter(len(cells) for _, cells in records).most_common(1)[0][0]
        start = next(record for record in records if len(record[1]) == width)
        number, cells = start
        if options.columns and not numbers:
            raise self.error(number, expected_but_found(cells, options.columns))
        columns = numbers or tuple(range(len(self.languages)))
        if options.header or max(columns) >= width:
            return Layout(columns, width, start)
        if options.header is None:
            self._refuse_unknown_header(records)
        if not numbers and width > len(columns):
            self._check_first_columns(records, width)
        return Layout(columns, width, None)

    def _warn_of_pairs_above(self, records: list[Record], layout: Layout) -> None:
        assert layout.header
        full = [n for n, cells in records if len(cells) >= layout.width > 1 and all(cells)]
        if full:
            log.warning(
                "%s: line %d is taken for the header, and the %d rows above it for a title; "
                "if they are data, give header: false",
                *(self.source.name, layout.header[0], len(records)),
            )

    def _refuse_unknown_header(self, records: list[Record]) -> None:
        number, cells = records[0]
        filled = [sum(bool(cell.strip()) for cell in row) for _, row in records]
        if filled[0] == 1 < max(filled) and (cells[0].strip() and len(self.languages) > 1):
            raise self.error(
                number,
                "has one cell, so it may be a title or half a pair; "
                "remove it, put a header below it, or give header: false",
            )
        if looks_like_header(cells, self.languages):
            raise self.error(
                number,
                f"looks like a header: {expected_but_found(cells, self.languages)}; "
                "give columns, or header: false",
            )

    def _check_first_columns(self, records: list[Record], width: int) -> None:
        """Refuse a table without a header whose first columns look like ids or labels."""
        rows = [cells for _, cells in records[1:] or records if len(cells) == width]
        for column in range(len(self.languages)):
            values = [cells[column].strip() for cells in rows]
            ids = all(re.fullmatch(r"\S*\d\S*|", value) for value in values)
            labels = len(values) >= 4 and len(set(values)) <= max(1, len(values) // 40)
            if ids or labels or len(self.languages) == 1:
                raise self.error(
                    records[0][0],
                    f"no header names {' and '.join(self.languages)}, and column {column + 1} of "
                    f"{width} may be something else; give columns, such as columns: "
                    f"{list(range(2, 2 + len(self.languages)))}",
                )

    def _check_width(self, number: int, cells: list[str], width: int, dialect: Dialect) -> None:
        """Refuse a row whose extra cells may be the rest of a sentence."""
        if self._column_numbers():
            return
        if "".join(cells[width:]).strip():
            raise self.error(
                number,
                f"has {len(cells)} cells, not {width}: is there a {dialect.separator!r} inside a "
                "sentence? To ignore surplus cells, give columns by number",
            )
        if not dialect.quoted and cells[-1].startswith('"') and cells[-1].count('"') % 2:
            raise self.error(
                number,
                "a quoted cell seems to go on in the next line, which a TSV's cannot; "
                "give format: csv",
            )
