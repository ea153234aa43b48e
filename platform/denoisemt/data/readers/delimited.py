"""Splitting lines into cells: TSV, where quotes are text, `a ||| b`, and a spreadsheet's CSV."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from denoisemt.base.errors import InputError
from denoisemt.data.lines import MAX_LINE_BYTES
from denoisemt.data.readers.running_text import SAMPLE_ROWS
from denoisemt.data.settings import BARS, SourceSettings
from denoisemt.data.sources import Source

SEPARATORS = {"\t": "a tab", ";": "a semicolon", ",": "a comma", "|": "a bar", " ": "a space"}
QUOTE_CHOICE = "which in a TSV are text; give format: csv to remove them, or tsv to keep them"
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Record = tuple[int, list[str]]  # the line that it starts on, and its cells


class Dialect(NamedTuple):
    separator: str
    quoted: bool


@dataclass(frozen=True)
class Splitter:
    source: Source
    options: SourceSettings
    has_header: Callable[[list[Record]], object] = lambda _: False
    word_list: bool = False  # then spaces may separate cells too, and blank cells are skipped

    def records(self, tabs: bool) -> tuple[Dialect, Iterator[Record]]:
        """Detect the separator and split the lines. `tabs` says that a TSV is expected."""
        lines = self.source.lines()
        head = list(islice(lines, SAMPLE_ROWS))
        separator = self.options.separator
        if head and (declared := re.fullmatch(r'"?sep=(.)"?', head[0], re.IGNORECASE)):
            head[0], separator = "", separator or declared[1]  # Excel's own first line
        barred, tabbed = (sum(mark in line for line in head) for mark in (BARS, "\t"))
        mostly_barred = barred > max(tabbed, sum(map(bool, map(str.strip, head))) / 2)
        if separator == BARS or (not separator and mostly_barred and tabs):
            if not separator and all("|" in x.replace(BARS, "") for x in head if BARS in x):
                cause = f"every row has a single | beside its {BARS}; if that is text"
                raise self.error(1, f"{cause}, give separator: '{BARS}'")
            return Dialect(BARS, False), self._split(chain(head, lines), Dialect(BARS, False))
        if tabs and (separator or "\t") == "\t" and tabbed:
            dialect = Dialect("\t", quoted=False)
        else:
            dialect = self._dialect(separator or self._separator(head))
        first = [] if dialect.quoted or self.options.format else list(self._split(head, dialect))
        if _quoted_by_spreadsheet([cell for _, row in first for cell in row]):
            dialect = dialect._replace(quoted=True)
        elif len(first) > 1 and all(c[0] == c[-1] == '"' for _, row in first for c in row if c):
            if not self.word_list:  # a word list has no `format` option
                raise self.error(first[0][0], f"every cell is in quotes, {QUOTE_CHOICE}")
            dialect = dialect._replace(quoted=True)
        return dialect, self._split(chain(head, lines), dialect)

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.source.name}, line {line}: {cause}")

    def _dialect(self, separator: str) -> Dialect:
        return Dialect(separator, quoted=not (self.word_list and separator.isspace()))

    def _split(self, lines: Iterable[str], dialect: Dialect) -> Iterator[Record]:
        """Yield the rows that are not blank."""
        rows: Iterator[Record]
        if dialect.quoted:
            rows = self._split_csv(lines, dialect.separator)
        elif dialect.separator == BARS:
            rows = enumerate(([*map(str.strip, line.split(BARS))] for line in lines), 1)
        else:
            rows = enumerate((line.split(dialect.separator) for line in lines), 1)
        for number, cells in rows:
            if any(map(str.strip, cells)):
                yield number, list(filter(str.strip, cells)) if self.word_list else cells

    def _split_csv(self, lines: Iterable[str], separator: str) -> Iterator[Record]:
        csv.field_size_limit(max(MAX_LINE_BYTES, csv.field_size_limit()))
        # The csv module would end a row at a lone CR. No line holds a NUL, so one stands in for it.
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
            if self.has_header(records):
                return separator
            width, count = usual_width(records)
            if width > 1 and 2 * count >= len(records):
                fitting.append((count, separator))
        best = [separator for count, separator in fitting if count == max(fitting)[0]]
        if len(best) > 1 and not self.word_list:  # `dog, Hund` fits a comma and a space
            raise InputError(
                f"{self.source.name}: {min(best)!r} and {max(best)!r} could each separate its "
                "columns; give it a header, or a separator"
            )
        return best[0] if best else ","


def _quoted_by_spreadsheet(cells: list[str]) -> bool:
    """A spreadsheet quotes every cell that holds a quote, and doubles it. People never do."""
    quoted = [cell for cell in cells if '"' in cell]
    return all(map(_QUOTED.fullmatch, quoted)) and any('""' in cell[1:-1] for cell in quoted)


def usual_width(records: list[Record]) -> tuple[int, int]:
    """Return the commonest number of cells, and how many rows have it."""
    return Counter(len(cells) for _, cells in records).most_common(1)[0]
