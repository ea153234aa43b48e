"""Files that appear whole or not at all, and that say which format they are in."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.remote import PARTIAL, Remote


@contextmanager
def atomic(path: Location) -> Iterator[Path]:
    """Yield a place for a file or a new folder, which becomes `path` if the block succeeds."""
    if isinstance(path, Remote):
        with tempfile.TemporaryDirectory() as place:
            yield Path(place, path.name)
            path.upload(Path(place, path.name))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=path.parent))
    try:
        draft = scratch / path.name
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def local_copy(source: Location) -> Iterator[Path]:
    """For libraries that open a file or a folder by its name."""
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory() as place:
        download(source, Path(place, source.name))
        yield Path(place, source.name)


@contextmanager
def appending(path: Location) -> Iterator[Path]:
    """A file to append to. What is added reaches remote storage at the end."""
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
    """Read a JSON object, refusing one that a later release wrote."""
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
