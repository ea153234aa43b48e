"""Readers yield a file's rows with a label for each cell, and `selection` picks the languages'."""

from collections.abc import Sequence
from typing import Any

SAMPLE_ROWS = 200  # the rows by which a table's layout is judged

Row = Sequence[str]
Labels = tuple[str, ...]  # headings, keys or language codes
Unit = tuple[int | str, Labels, Sequence[Any]]  # its line or "record 3", its labels, its cells
