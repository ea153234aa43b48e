"""Readers yield a file's rows: a cell for each language, empty where the file has none."""

from collections.abc import Sequence

Row = Sequence[str]

# Raise this when the same file would give other rows, as the hashes of large files are cached.
READER_VERSION = 3
