"""Splitting lines into cells: TSV, where quotes are text, `a ||| b`, and a spreadsheet's CSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from denoisemt.data.lines import MAX_LINE_BYTES
from denoisemt.data.readers import SAMPLE_ROWS
from denoisemt.data.settings import BARS
from denoisemt.data.sources import Source

DOUBLED = re.compile(r'"[^"]*(""[^"]*)+"')  # how a spreadsheet saves a cell that holds quotes

Record = tuple[int, list[str]]  # the line that it starts on, and its cells


def table_lines(source: Source) -> tuple[list[str], Iterator[str], str | None]:
    """Return the first lines, all lines, and the separator that Excel's `sep=` line declares."""
    lines = source.lines()
    head = list(islice(lines, SAMPLE_ROWS))
    if declared := re.fullmatch(r'"?sep=(.)"?', "".join(head[:1]), re.IGNORECASE):
        head[0] = ""
    return head, chain(head, lines), declared[1] if declared else None


def is_quoted(lines: list[str], separator: str) -> bool:
    """Programs quote every cell, or each that holds a quote, which they double. People never do."""
    cells = [cell for line in lines for cell in line.split(separator) if cell]
    quoted = [cell for cell in cells if '"' in cell]
    proper = all(re.fullmatch(r'"(?:[^"]|"")*+"', cell) for cell in quoted)
    return proper and (any(map(DOUBLED.fullmatch, quoted)) or len(cells) == len(quoted) > 2)


def split(
    source: Source, lines: Iterable[str], separator: str, quoted: bool, strict: bool = True
) -> Iterator[Record]:
    """Yield the rows that are not blank."""
    rows: Iterator[Record]
    if quoted:
        rows = _split_csv(source, lines, separator, strict)
    elif separator == BARS:
        rows = enumerate(([*map(str.strip, line.split(BARS))] for line in lines), 1)
    else:
        rows = enumerate((line.split(separator) for line in lines), 1)
    return (row for row in rows if any(map(str.strip, row[1])))


def _split_csv(
    source: Source, lines: Iterable[str], separator: str, strict: bool
) -> Iterator[Record]:
    csv.field_size_limit(max(MAX_LINE_BYTES, csv.field_size_limit()))
    # The csv module would end a row at a lone CR. No line holds a NUL, so one stands in for it.
    ended = (line.replace("\r", "\0") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, strict=strict, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            yield number, [cell.replace("\0", "\r") for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        cause = f'a quoted cell does not end as CSV needs ({error}); write "" for a quote'
        raise source.error(number, cause) from error
