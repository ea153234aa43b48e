"""Parquet, with a column for each language or one `translation` column, as on the Hub."""

import glob
from collections.abc import Iterator

import datasets
import pyarrow

from denoisemt.base.errors import InputError
from denoisemt.data.readers import Row
from denoisemt.data.readers.columns import find_columns, lacking
from denoisemt.data.sources import Source

BATCH_ROWS = 10_000


def read_parquet(
    source: Source, languages: tuple[str, ...], chosen: tuple[object, ...] | None
) -> Iterator[Row]:
    try:
        stream = datasets.IterableDataset.from_parquet(
            glob.escape(str(source.path)), batch_size=BATCH_ROWS
        )
        for table in stream.with_format("arrow").iter(BATCH_ROWS):
            yield from zip(*_columns(table, languages, chosen), strict=True)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{source.name}: {error}") from error


def _columns(
    table: pyarrow.Table, languages: tuple[str, ...], chosen: tuple[object, ...] | None
) -> Iterator[list[str]]:
    if "translation" in table.column_names and table["translation"].type.num_fields:
        table = table.select(["translation"]).flatten()
    names = tuple(name.removeprefix("translation.") for name in table.column_names)
    for place in find_columns(names, languages, chosen):
        if place is None:
            raise InputError(f"{lacking(names, chosen or languages)}; give columns")
        column = table[place]
        other = column.type.num_fields or pyarrow.types.is_primitive(column.type)
        if other and column.null_count < len(column):
            raise InputError(f"column {names[place]} is not text, but {column.type}")
        yield column.cast(pyarrow.string()).fill_null("").to_pylist()
