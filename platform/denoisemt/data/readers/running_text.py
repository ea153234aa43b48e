"""Telling a column of running text from one of numbers, keys, URLs or labels."""

import os
import re
from collections.abc import Sequence
from statistics import median

from denoisemt.data.readers import Row

SAMPLE_ROWS = 200
_TOKEN = re.compile(r"[!-~]+|\w+://\S+|[\W\d_]+")  # it has no spaces, or no letters
_KEY = re.compile(r"\d|\w[._/:@]+\w|[a-z][A-Z]|^\W+$")


def sample_columns(rows: Sequence[Row]) -> list[list[str]]:
    """Return each column's filled cells. A number that translates itself is left out."""
    telling = [row for row in rows if len(row) == 1 or len(set(row)) > 1]
    return [
        [row[n].strip() for row in telling if row[n].strip()]
        for n in range(len(rows[0]) if rows else 0)
    ]


def holds_keys(cells: Sequence[str]) -> bool:
    """Return whether the cells are numbers, URLs or keys such as `menu.open`."""
    return _single_tokens(cells) and 2 * sum(bool(_KEY.search(c)) for c in cells) > len(cells)


def text_columns(rows: Sequence[Row]) -> list[int]:
    """Return the columns that could be sides of pairs, when no header says what they are."""
    columns = sample_columns(rows[1:] if len(rows) > 2 else rows)  # the first may be headings
    if not any(columns):
        return list(range(len(columns)))
    variety = [len({re.sub(r"\d+", "", cell) for cell in cells}) for cells in columns]
    words = [median([len(cell.split()) for cell in cells] or [0]) for cells in columns[:2]]

    def is_text(n: int, cells: list[str]) -> bool:
        uniform = variety[n] <= max(1, len(cells) // 40) and max(variety) >= 3 * variety[n]
        # A few rows may be several translations of one sentence.
        labels = uniform and (len(columns) > 2 or len(cells) >= 40 or len(set(cells)) > 1)
        names = len(cells) >= 3 and _single_tokens(cells) and max(words) >= 4
        credits = n > 1 and len(os.path.commonprefix(cells)) >= 8  # noqa: RUF071
        return bool(cells) and not (labels or names or credits or holds_keys(cells))

    return [n for n, cells in enumerate(columns) if is_text(n, cells)]


def _single_tokens(cells: Sequence[str]) -> bool:
    return sum(bool(_TOKEN.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)
