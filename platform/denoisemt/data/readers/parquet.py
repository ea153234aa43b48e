"""Parquet, with a column for each language or one `translation` column, as on the Hub."""

from collections.abc import Iterator

import pyarrow.parquet

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import expected_but_found, find_columns
from denoisemt.data.sources import Source

BATCH_ROWS = 10_000


def read_parquet(
    source: Source, languages: tuple[str, ...], chosen: tuple[object, ...] | None
) -> Iterator[Row]:
    try:
        # Without buffering ahead, only one row group is in memory at a time.
        with source.open() as raw, pyarrow.parquet.ParquetFile(raw, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS):
                yield from zip(*_columns(pyarrow.table(batch), languages, chosen), strict=True)
    except (pyarrow.ArrowException, ValueError) as error:
        cause = str(error).removeprefix(f"{source.name}: ")
        raise InputError(f"{source.name}: {cause}") from error


def _columns(
    table: pyarrow.Table, languages: tuple[str, ...], chosen: tuple[object, ...] | None
) -> Iterator[list[str]]:
    if "translation" in table.column_names and table["translation"].type.num_fields:
        table = table.select(["translation"]).flatten()
    names = tuple(name.removeprefix("translation.") for name in table.column_names)
    for index in find_columns(names, languages, chosen):
        if index is None:
            raise InputError(f"{expected_but_found(names, chosen or languages)}; give columns")
        column = table[index]
        not_text = column.type.num_fields or pyarrow.types.is_primitive(column.type)
        if not_text and column.null_count < len(column):
            raise InputError(f"column {names[index]} is not text, but {column.type}")
        yield column.cast(pyarrow.string()).fill_null("").to_pylist()
