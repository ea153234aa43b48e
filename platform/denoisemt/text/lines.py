"""The one place where bytes become lines of text."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from denoisemt.errors import InputError

MAX_LINE_BYTES = 1_000_000


def read_lines(path: Path, name: str | None = None) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped if its name says so."""
    name = name or str(path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield from decode_lines(file, name)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def decode_lines(stream: IO[bytes] | gzip.GzipFile, name: str) -> Iterator[str]:
    """Only `\\n` and `\\r\\n` end a line: corpora hold `\\r`, U+0085 and U+2028 inside lines."""
    for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
        place = f"{name}, line {number}"
        if len(raw) > MAX_LINE_BYTES:
            raise InputError(f"{place}: longer than the limit of {MAX_LINE_BYTES:,} bytes")
        try:
            # Any line may start with a byte-order mark once files have been concatenated.
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            byte = error.object[error.start]
            raise InputError(
                f"{place}: byte 0x{byte:02x} is not UTF-8; save the file as UTF-8"
            ) from error
        if "\0" in line:
            raise InputError(f"{place}: holds a NUL byte, as UTF-16 does; save the file as UTF-8")
        if number == 1 and not line.endswith("\n") and "\r" in line.rstrip():
            raise InputError(f"{place}: lines end in CR alone; save the file with LF or CRLF")
        if line:
            yield line.removesuffix("\n").removesuffix("\r")


def blank_lines_hint(lines: Iterable[str]) -> str:
    """For a message about a side that is too long: stray blank lines are the usual cause."""
    blank = (number for number, line in enumerate(lines, 1) if not line.strip())
    first = next(blank, None)
    if first is None:
        return ""
    return f"; blank lines count, and the longer has {1 + sum(1 for _ in blank)}, from line {first}"
