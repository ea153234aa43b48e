"""Parquet and Arrow, with a column for each language or one `translation` column, as on the Hub."""

from collections.abc import Iterator
from typing import IO

import pyarrow
import pyarrow.parquet

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Row
from denoisemt.data.readers.running_text import SAMPLE_ROWS
from denoisemt.data.readers.selection import Selection

BATCH_ROWS = 10_000


def read_columnar(selection: Selection, kind: str) -> Iterator[Row | None]:
    pick, place = None, "row 1"
    with selection.source.open() as file:
        try:
            for table in map(pyarrow.table, _batches(file, kind)):
                if "translation" in table.column_names and table["translation"].type.num_fields:
                    table = table.select(["translation"]).flatten()
                names = tuple(name.removeprefix("translation.") for name in table.column_names)
                pick = pick or selection.picker(names, _strings(table[:SAMPLE_ROWS]), place)
                if callable(pick):
                    for cells in _strings(table):
                        yield [cells[n or 0] for n in pick(cells, place) or ()] or None
                    continue
                selection.require_all()
                yield from zip(*(_text(table[n], names[n or 0]) for n in pick), strict=True)
        except (pyarrow.ArrowException, TypeError) as error:
            raise InputError(f"{selection.source.name}: {error}") from error


def _batches(file: IO[bytes], kind: str) -> Iterator[pyarrow.RecordBatch]:
    if kind == "parquet":
        # Without buffering ahead, only one row group is in memory at a time.
        parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
        yield from parquet.iter_batches(BATCH_ROWS, use_threads=False)
        return
    # `datasets` writes Arrow's stream format. Its file format is the same stream after 8 bytes.
    file.seek(8 if file.read(6) == b"ARROW1" else 0)
    for batch in pyarrow.ipc.open_stream(file):
        yield from (batch[start : start + BATCH_ROWS] for start in range(0, len(batch), BATCH_ROWS))


def _text(column: pyarrow.ChunkedArray, name: str) -> list[str]:
    not_text = column.type.num_fields or pyarrow.types.is_primitive(column.type)
    if not_text and column.null_count < len(column):
        raise TypeError(f"column {name} is not text, but {column.type}; give columns")
    cells: list[str] = column.cast(pyarrow.string()).fill_null("").to_pylist()
    return cells


def _strings(table: pyarrow.Table) -> list[Row]:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [[cell if isinstance(cell, str) else "" for cell in row] for row in rows]
