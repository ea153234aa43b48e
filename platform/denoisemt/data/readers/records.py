"""JSON and JSON Lines: records that are flat, or that hold a `translation` dict."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.data.lines import decode_lines
from denoisemt.data.readers import Row
from denoisemt.data.readers.running_text import SAMPLE_ROWS
from denoisemt.data.readers.selection import Place, Selection
from denoisemt.data.sources import Source

# A file that is one JSON value is read whole.
MAX_DOCUMENT_BYTES = 100_000_000

# Numbers keep their spelling.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode


def read_records(selection: Selection) -> Iterator[Row | None]:
    records = _objects(selection)
    if not (head := list(islice(records, SAMPLE_ROWS))):
        return
    place, fullest = max(head, key=lambda each: len(each[1]))
    sample = [[str(record.get(key, "")) for key in fullest] for _, record in head]
    pick = selection.picker(tuple(fullest), sample, place)
    for place, record in chain(head, records):
        if callable(pick):
            keys = tuple(fullest)
            found = pick([str(record.get(key, "")) for key in keys], place)
        else:  # records may differ in their keys
            found = selection.indices(keys := tuple(record), place)
        try:
            row = ["" if n is None else _text(keys[n], record.get(keys[n])) for n in found or ()]
        except InputError as error:
            raise selection.error(place, error) from None
        yield row or None


def _objects(selection: Selection) -> Iterator[tuple[Place, dict[str, Any]]]:
    for place, record in _records(selection.source):
        if not isinstance(record, dict):
            raise selection.error(place, "expected an object with a key for each language")
        yield place, nested if isinstance(nested := record.get("translation"), dict) else record


def _text(key: str, value: object) -> str:
    if not isinstance(value, str | None):
        raise InputError(f"{key} is not text, but {json.dumps(value)[:40]}")
    try:
        (value or "").encode()
    except UnicodeEncodeError:
        raise InputError(f"{key} holds half of a \\u surrogate pair") from None
    return value or ""


def _records(source: Source) -> Iterator[tuple[Place, Any]]:
    if source.suffix in (".jsonl", ".ndjson") or _has_record_on_first_line(source):
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                yield number, _parse(line, source, number)
        return
    with source.open() as file:
        if len(file.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{source.name}: one JSON value may hold at most {MAX_DOCUMENT_BYTES:,} bytes; "
                "use JSON Lines"
            )
    with source.open() as file:
        text = "\n".join(decode_lines(file, source.name, MAX_DOCUMENT_BYTES))
    document = _parse(text, source, 1) if text.strip() else []
    if isinstance(document, dict):  # such as {"version": 1, "data": [...]}
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else [document]
    records = document if isinstance(document, list) else [document]
    yield from ((f"record {number}", record) for number, record in enumerate(records, 1))


def _has_record_on_first_line(source: Source) -> bool:
    """Detect JSON Lines, which `datasets` and pandas also write to files named `.json`."""
    with source.open() as file:
        filled = filter(str.strip, decode_lines(file, source.name, MAX_DOCUMENT_BYTES))
        lines = chain(map(str.strip, filled), ["", ""])
        first, second = next(lines), next(lines)
    return first.startswith("{") and first.endswith("}") and second.startswith("{")


def _parse(text: str, source: Source, first_line: int) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{source.name}, line {line}: not valid JSON: {error.msg}") from error
    except RecursionError:
        raise InputError(f"{source.name}, line {first_line}: nested too deeply") from None
