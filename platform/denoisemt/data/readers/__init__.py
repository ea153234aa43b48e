"""A file's rows of text: a cell for each language, empty where the file has none.

`datasets` reads Parquet. Its readers of text, CSV and JSON are not used: they end a line at a lone
CR, turn text that looks like a date into one, and do not name the line of a fault.
"""

from collections.abc import Sequence

Row = Sequence[str]
