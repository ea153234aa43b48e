"""Tables of text: their title, header and rows. Every cell stays text."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import (
    expected_but_found,
    find_columns,
    is_language,
    looks_like_header,
)
from denoisemt.data.readers.delimited import QUOTE_CHOICE, Dialect, Record, Splitter, usual_width
from denoisemt.data.readers.row_codes import code_columns
from denoisemt.data.readers.running_text import SAMPLE_ROWS, text_columns
from denoisemt.data.readers.selection import Selection
from denoisemt.data.settings import SourceSettings

TITLE_ROWS = 10
QUOTED = re.compile(r'"[^"]*(""[^"]*)+"')  # how a spreadsheet saves a cell that holds quotes

log = logging.getLogger(__name__)


class Table:
    def __init__(self, selection: Selection, options: SourceSettings) -> None:
        self.selection, self.options = selection, options
        self.languages, self.error = selection.languages, selection.error
        chosen = [str(column) for column in options.columns or ()]
        self.numbers = [*map(int, chosen)] if all(map(str.isdecimal, chosen)) else []

    def rows(self, tabs: bool) -> Iterator[Row | None]:
        """Yield the languages' cells of each row that is not a title or a header."""
        splitter = Splitter(
            self.selection.source, self.options, lambda r: self.languages[1:] and self._header(r)
        )
        dialect, records = splitter.records(tabs)
        if not (head := list(islice(records, SAMPLE_ROWS))):
            return
        header, names = self._layout(head)
        head, width = head[head.index(header) + 1 :] if header else head, len(names)
        pick = self.selection.picker(names, _full(head, width), header[0] if header else head[0][0])
        warn_of_quotes = dialect == Dialect("\t", quoted=False) and self.options.format is None
        for number, cells in chain(head, records):
            if header and cells == header[1]:
                continue
            if len(cells) != width:
                self._check_width(number, cells, width, dialect)
                cells += [""] * (width - len(cells))
            found = pick(cells, number) if callable(pick) else pick
            row = ["" if n is None else cells[n] for n in found or ()]
            if warn_of_quotes and any(cell[:1] == '"' and QUOTED.fullmatch(cell) for cell in row):
                log.warning("%s", self.error(number, f"a cell has doubled quotes, {QUOTE_CHOICE}"))
                warn_of_quotes = False
            yield row or None

    def _layout(self, head: list[Record]) -> tuple[Record | None, tuple[str, ...]]:
        """Return the header if there is one, and a name for each column."""
        options, width = self.options, usual_width(head)[0]
        coded = self._first_with_codes(head, width)
        if coded and not options.columns:
            above = [each for each in head[: head.index(coded)] if len(each[1]) == width]
            return (above[-1], tuple(above[-1][1])) if above else (None, ("",) * width)
        named = self._header(head[: head.index(coded)] if coded else head)
        width = len(named[1]) if named else width
        number, cells = first = named or next(each for each in head if len(each[1]) == width)
        if options.columns and not (self.numbers or named):
            raise self.error(number, expected_but_found(cells, options.columns))
        if width < (needed := max(self.numbers or [len(self.languages)])):
            raise self.error(
                head[0][0],
                f"has {width} of the {needed} columns needed; separate them by tabs, "
                "commas or semicolons, or name a file for each language",
            )
        header = first if named or options.header else None
        if named and options.header is None:
            self._warn_of_pairs_above(head[: head.index(named)], named)
        if not header and options.header is None and not coded:
            self._refuse_unknown_header(head)
        if self.numbers:
            return header, tuple(str(n) for n in range(1, width + 1))
        if named:
            return header, tuple(cells)
        self._check_running_text(_full(head, width), number)
        return header, self.languages + ("",) * (width - len(self.languages))

    def _header(self, records: list[Record]) -> Record | None:
        """Find the first row that names the columns. The rows above it are a title."""
        if self.options.header is False:
            return None
        chosen = None if self.numbers else self.options.columns
        for number, cells in records[: TITLE_ROWS + 1]:
            try:
                if None not in find_columns(tuple(cells), self.languages, chosen):
                    return number, cells
            except InputError as error:
                if not self.numbers:
                    raise self.error(number, error) from None
                return number, cells
        return None

    def _first_with_codes(self, records: list[Record], width: int) -> Record | None:
        """Return the first row of data, if two columns name each row's languages."""
        rows, languages = [each for each in records if len(each[1]) == width], self.languages
        codes = code_columns(("",) * width, _full(rows, width), languages) if width > 3 else []
        coded = (row for row in rows if all(is_language(row[1][n], languages) for n in codes))
        return next(coded, None) if len(codes) == 2 else None

    def _warn_of_pairs_above(self, title: list[Record], header: Record) -> None:
        if any(len(cells) >= len(header[1]) > 1 and all(cells) for _, cells in title):
            log.warning(
                "%s: line %d is taken for the header, and the %d rows above it for a title; "
                "if they are data, give header: false",
                *(self.selection.source.name, header[0], len(title)),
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

    def _check_running_text(self, rows: list[list[str]], line: int) -> None:
        """Refuse a table without a header unless it starts with a column for each language."""
        count, width, text = len(self.languages), len(rows[0]), text_columns(rows)
        doubtful = [n for n in range(count) if n not in text or count == 1 < width]
        if doubtful:
            example = f", such as {[n + 1 for n in text[:count]]}" if len(text) >= count else ""
            raise self.error(
                line,
                f"no header names {' and '.join(self.languages)}, and column {doubtful[0] + 1} of "
                f"{width} may be something else, as it holds {rows[-1][doubtful[0]][:40]!r}; "
                f"if the file has this text, give columns by number{example}",
            )
        if len(text) > count:
            log.warning(
                "%s has no header and %d columns of text; the first two are read as %s and %s. "
                "To choose others, give columns",
                *(self.selection.source.name, len(text), *self.languages),
            )

    def _check_width(self, number: int, cells: list[str], width: int, dialect: Dialect) -> None:
        """Refuse a row whose extra cells may be the rest of a sentence."""
        if self.numbers:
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


def _full(records: list[Record], width: int) -> list[list[str]]:
    return [cells for _, cells in records if len(cells) == width]
