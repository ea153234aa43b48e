"""Readers yield a file's rows: a cell for each language, empty where the file has none."""

from collections.abc import Sequence

Row = Sequence[str]
