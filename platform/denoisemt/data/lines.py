"""Reading lines of UTF-8 text, with errors that name the file and the line."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from denoisemt.base.errors import InputError

MAX_LINE_BYTES = 1_000_000


def _open_zstandard(path: Path) -> IO[bytes]:
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(path, "zstd"))


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX/" in n)]
        if len(names) != 1:
            raise OSError(f"holds {len(names)} files, not one; unpack it")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise OSError(f"{error}; unpack it") from error


COMPRESSIONS: dict[str, Callable[[Path], Any]] = {
    ".gz": lambda path: io.BufferedReader(gzip.open(path)),  # noqa: SIM115
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file, and decompress it if its suffix names a compression."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), partial(open, mode="rb"))(path) as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def read_lines(path: Path, name: str | None = None) -> Iterator[str]:
    name = name or str(path)
    with open_bytes(path, name) as file:
        yield from decode_lines(file, name)


def decode_lines(stream: IO[bytes], name: str, limit: int = MAX_LINE_BYTES) -> Iterator[str]:
    """Split at LF and CRLF only, because corpora have CR, U+0085 and U+2028 inside lines."""

    def fault(cause: str) -> InputError:
        return InputError(f"{name}, line {number}: {cause}")

    for number, raw in enumerate(iter(partial(stream.readline, limit + 1), b""), 1):
        if len(raw) > limit:
            raise fault(f"longer than the limit of {limit:,} bytes")
        try:
            # Any line may start with a byte-order mark once files have been concatenated.
            line = raw.decode().removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            byte = error.object[error.start]
            raise fault(f"byte 0x{byte:02x} is not UTF-8; save the file as UTF-8") from error
        if "\0" in line:
            raise fault("holds a NUL byte, as UTF-16 does; save the file as UTF-8")
        if number == 1 and not line.endswith("\n") and "\r" in line.rstrip():
            raise fault("lines end in CR alone; save the file with LF or CRLF")
        if line:
            yield line.removesuffix("\n").removesuffix("\r")


def blank_lines_hint(lines: Iterable[str]) -> str:
    """Describe a file's blank lines, which are the usual reason that it has too many lines."""
    blank = (number for number, line in enumerate(lines, 1) if not line.strip())
    first = next(blank, None)
    if first is None:
        return ""
    return f"; blank lines count, and the longer has {1 + sum(1 for _ in blank)}, from line {first}"
