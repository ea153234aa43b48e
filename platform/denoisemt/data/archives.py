"""Listing and reading the members of a tar or zip archive, without unpacking it to disk."""

import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
MAX_MEMBERS = 100_000
SHOWN_MEMBERS = 30
# macOS adds a file of attributes for each real one.
_ATTRIBUTES = re.compile(r"(^|/)(__MACOSX/|\._)")


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def list_members(path: Path) -> list[str]:
    """Return the paths of an archive's regular files."""
    if is_zip(path.name):
        with zipfile.ZipFile(path) as archive:
            names = _zip_members(archive)
        count = len(names)
    else:
        with _open_tar(path) as tar:
            entries = list(islice(tar, MAX_MEMBERS + 1))
            count = len(entries)
            # A compressed stream's checksum is only verified at its end.
            while count <= MAX_MEMBERS and tar.fileobj and tar.fileobj.read(1 << 20):
                pass
        names = [each.name for each in entries if each.isfile()]
    if count > MAX_MEMBERS:
        raise OSError(f"an archive may have at most {MAX_MEMBERS:,} members; unpack it")
    return [name for name in names if not _ATTRIBUTES.search(name)]


def members_text(names: Sequence[str]) -> str:
    more = f" and {len(names) - SHOWN_MEMBERS:,} more" if len(names) > SHOWN_MEMBERS else ""
    return (", ".join(sorted(names)[:SHOWN_MEMBERS]) or "no file") + more


@contextmanager
def open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    if is_zip(path.name):
        with open_zip(path, member) as file:
            yield file
        return
    with _open_tar(path) as tar:
        # `extractfile(member)` would first read the whole archive to index it.
        entry = next((each for each in tar if each.name == member and each.isfile()), None)
        if not (entry and (stream := tar.extractfile(entry))):
            raise OSError("is no longer in the archive")
        yield stream


def open_zip(file: Path | IO[bytes], member: str | None = None) -> IO[bytes]:
    """Open a member of a zip archive, or else its only file."""
    with zipfile.ZipFile(file) as archive:
        names = [member] if member else _zip_members(archive)
        if len(names) != 1:
            raise OSError(
                f"holds {len(names)} files, not one; name one as ARCHIVE/MEMBER: "
                + members_text(names)
            )
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise OSError(f"{error}; unpack it") from error


def _zip_members(archive: zipfile.ZipFile) -> list[str]:
    return [n for n in archive.namelist() if not (n.endswith("/") or _ATTRIBUTES.search(n))]


def _open_tar(path: Path) -> tarfile.TarFile:
    try:
        return tarfile.open(path)
    except tarfile.ReadError as error:  # its message has a line for each compression
        raise OSError("is not a tar archive, or is damaged") from error
