"""JSON, Parquet and Arrow: records that are flat, or hold a `translation` dict as on the Hub."""

import io
import json
import re
from collections.abc import Iterator
from itertools import count, islice, repeat
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.data.lines import MAX_LINE_BYTES, decode_lines
from denoisemt.data.readers import Unit
from denoisemt.data.sources import Source

MAX_DOCUMENT_BYTES = 100_000_000  # a file that is one JSON value is read whole
BATCH_ROWS = 10_000
# `datasets` and pandas also write JSON Lines to files named `.json`.
_TWO_RECORDS = re.compile(rb"(\xef\xbb\xbf)?\s*\{.*\}[ \t\r]*\n\s*\{")
# Numbers keep their spelling.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode


def read_json(source: Source) -> Iterator[Unit]:
    for place, record in _records(source):
        if not isinstance(record, dict):
            raise source.error(place, "expected an object with a key for each language")
        cells = nested if isinstance(nested := record.get("translation"), dict) else record
        yield place, tuple(cells), [*cells.values()]


def _records(source: Source) -> Iterator[tuple[int | str, Any]]:
    if source.suffix in (".jsonl", ".ndjson") or _TWO_RECORDS.match(source.head(MAX_LINE_BYTES)):
        lines = enumerate(source.lines(), 1)
        return ((number, _parse(line, source, number)) for number, line in lines if line.strip())
    content = io.BytesIO(source.whole(MAX_DOCUMENT_BYTES, "use JSON Lines"))
    text = "\n".join(decode_lines(content, source.name, MAX_DOCUMENT_BYTES))
    document = _parse(text, source, 1) if text.strip() else []
    if isinstance(document, dict):  # such as {"version": 1, "data": [...]}
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else document
    records = document if isinstance(document, list) else [document]
    return ((f"record {number}", record) for number, record in enumerate(records, 1))


def _parse(text: str, source: Source, line: int) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise source.error(line + error.lineno - 1, f"not valid JSON: {error.msg}") from error
    except RecursionError:
        raise source.error(line, "nested too deeply") from None


def read_columnar(source: Source, kind: str) -> Iterator[Unit]:
    import pyarrow.parquet  # slow to import

    places = (f"row {number}" for number in count(1))
    with source.open() as file:
        try:
            if kind == "parquet":  # Without buffering ahead, one row group is in memory at a time.
                parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
                batches = parquet.iter_batches(BATCH_ROWS, use_threads=False)
            else:  # `datasets` writes a stream. Arrow's file format is the same after 8 bytes.
                file.seek(8 if file.read(6) == b"ARROW1" else 0)
                batches = pyarrow.ipc.open_stream(file)
            for table in map(pyarrow.table, batches):
                if "translation" in table.column_names and table["translation"].type.num_fields:
                    table = table.select(["translation"]).flatten()
                names = tuple(name.removeprefix("translation.") for name in table.column_names)
                for batch in table.to_batches(BATCH_ROWS):
                    rows = zip(*map(_cells, batch.columns), strict=True)
                    yield from zip(islice(places, len(batch)), repeat(names), rows, strict=False)
        except pyarrow.ArrowException as error:
            raise InputError(f"{source.name}: {error}") from error


def _cells(column: Any) -> Any:
    """Return a column's text. One of another type gives that type, for the message."""
    import pyarrow

    if column.type.num_fields or pyarrow.types.is_primitive(column.type):
        return repeat(column.type if column.null_count < len(column) else None, len(column))
    try:
        return column.cast(pyarrow.string()).to_pylist()
    except pyarrow.ArrowException:  # bytes that are not UTF-8, such as an image
        return repeat(column.type, len(column))
