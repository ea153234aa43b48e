"""Writing files atomically, to a folder or to remote storage, and reading versioned JSON."""

import errno
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.remote import PARTIAL, Remote

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def naming_full_disk(place: str | Path) -> Iterator[None]:
    """Name `place` if the block fills the disk. A failed write names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.errno not in DISK_FULL:
            raise
        advice = "free some space there, and run the command again"
        raise OSError(error.errno, f"{os.strerror(error.errno)}; {advice}", str(place)) from error


@contextmanager
def atomic(path: Location) -> Iterator[Path]:
    """Yield a temporary path for a file or a folder, which becomes `path` if the block succeeds."""
    if isinstance(path, Remote):
        with tempfile.TemporaryDirectory() as scratch:
            with naming_full_disk(tempfile.gettempdir()):
                yield Path(scratch, path.name)
            path.upload(Path(scratch, path.name))
        return
    with naming_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=PARTIAL, dir=path.parent, ignore_cleanup_errors=True
        ) as scratch:
            draft = Path(scratch, path.name)
            yield draft
            for file in draft.rglob("*") if draft.is_dir() else [draft]:
                if file.is_file():
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
            draft.replace(path)


@contextmanager
def local_copy(source: Location) -> Iterator[Path]:
    """Yield a local path with the content of `source`, for libraries that need a file name."""
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory() as scratch:
        with naming_full_disk(tempfile.gettempdir()):
            download(source, Path(scratch, source.name))
        yield Path(scratch, source.name)


@contextmanager
def appending(path: Location) -> Iterator[Path]:
    """Yield a local file to append to. A remote one is uploaded when the block ends."""
    if isinstance(path, Path):
        yield path
        return
    with atomic(path) as draft:
        draft.write_bytes(path.read_bytes() if path.exists() else b"")
        yield draft


def download(source: Remote, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not source.is_dir():
        source.download(target)
        return
    for each in source.glob("*"):
        if each.parent == source and not each.name.startswith(PARTIAL):
            download(each, target / each.name)


def is_writable(folder: Location) -> bool:
    if isinstance(folder, Path):
        return os.access(folder, os.W_OK)
    probe = folder / f"{PARTIAL}probe"
    try:
        write_text(probe, "")
        probe.unlink(missing_ok=True)
    except StorageError:
        return False
    return True


def write_text(path: Location, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Location, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def read_versioned(path: Location, version: int) -> dict[str, Any]:
    """Read a JSON object, and refuse one that a later release wrote."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        found = content.pop("format_version")
    except StorageError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: missing, damaged or not denoisemt's ({error})") from error
    if found != version:
        raise InputError(
            f"{path}: format version {found}, but this release reads version {version}; "
            "upgrade denoisemt"
        )
    return content
