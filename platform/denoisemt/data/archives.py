"""Listing and reading the members of a tar or zip archive, without unpacking it to disk."""

import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))(?=/|$)", re.IGNORECASE)
MAX_MEMBERS = 100_000
SHOWN_MEMBERS = 30
_NOT_A_FILE = re.compile(r"/$|(^|/)(__MACOSX/|\._)")  # macOS adds a file of attributes for each


def list_members(path: Path) -> list[str]:
    """Return the paths of an archive's regular files."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    elif not tarfile.is_tarfile(path):
        raise OSError("is not a tar archive, or is damaged")
    else:
        with tarfile.open(path) as tar:
            names = [each.name + "/" * (not each.isfile()) for each in islice(tar, MAX_MEMBERS + 1)]
            # A compressed stream's checksum is only verified at its end.
            while len(names) <= MAX_MEMBERS and tar.fileobj and tar.fileobj.read(1 << 20):
                pass
    if len(names) > MAX_MEMBERS:
        raise OSError(f"an archive may have at most {MAX_MEMBERS:,} members; unpack it")
    return [name for name in names if not _NOT_A_FILE.search(name)]


def members_text(names: Sequence[str]) -> str:
    more = f" and {len(names) - SHOWN_MEMBERS:,} more" if len(names) > SHOWN_MEMBERS else ""
    return (", ".join(sorted(names)[:SHOWN_MEMBERS]) or "no file") + more


@contextmanager
def open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with open_zip(path, member) as file:
            yield file
        return
    with tarfile.open(path) as tar:
        # `extractfile(member)` would first read the whole archive to index it.
        entry = next((each for each in tar if each.name == member and each.isfile()), None)
        if not (entry and (stream := tar.extractfile(entry))):
            raise OSError("is no longer in the archive")
        yield stream


def open_zip(file: Path | IO[bytes], member: str | None = None) -> IO[bytes]:
    """Open a member of a zip archive, or else its only file."""
    with zipfile.ZipFile(file) as archive:
        names = [member] if member else [x for x in archive.namelist() if not _NOT_A_FILE.search(x)]
        if len(names) != 1:
            advice = f"name one as ARCHIVE/MEMBER: {members_text(names)}"
            raise OSError(f"holds {len(names)} files, not one; {advice}")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise OSError(f"{error}; unpack it") from error
