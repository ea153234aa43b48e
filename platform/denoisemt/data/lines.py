"""Reading lines of UTF-8 text, with errors that name the file and the line."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from denoisemt.base.errors import InputError
from denoisemt.data.archives import open_member, open_zip

MAX_LINE_BYTES = 1_000_000
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"


def _open_zstandard(file: IO[bytes]) -> IO[bytes]:
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(file, "zstd"))


COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: io.BufferedReader(gzip.open(file)),  # noqa: SIM115
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": open_zip,
}


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Report a file that is missing, cut short or damaged by its name."""
    damage = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
    try:
        yield
    except (OSError, *damage) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def open_bytes(path: Path, name: str, member: str | None = None) -> Iterator[IO[bytes]]:
    """Open a file or a member of an archive, and decompress it if its suffix says so."""
    decompress = COMPRESSIONS.get(Path(member or path).suffix.lower(), nullcontext)
    with (
        naming_damage(name),
        open_member(path, member) if member else path.open("rb") as raw,
        decompress(raw) as file,
    ):
        yield file


def read_lines(path: Path) -> Iterator[str]:
    with open_bytes(path, str(path)) as file:
        yield from decode_lines(file, str(path))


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


def on_one_line(text: str) -> str:
    """Replace each line break in a cell or a segment, and the spaces around it, by one space."""
    first, *rest = re.split("[\n\0]", text)
    if not rest:
        return text
    return " ".join([first.rstrip(), *filter(None, map(str.strip, rest[:-1])), rest[-1].lstrip()])


def blank_lines_hint(lines: Iterable[str]) -> str:
    """Describe a file's blank lines, which are the usual reason that it has too many lines."""
    blank = (number for number, line in enumerate(lines, 1) if not line.strip())
    first = next(blank, None)
    if first is None:
        return ""
    return f"; blank lines count, and the longer has {1 + sum(1 for _ in blank)}, from line {first}"
