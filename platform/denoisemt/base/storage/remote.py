"""A file or folder behind a storage URI, through pyarrow, so that URIs mean what they do to Ray."""

import functools
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal
from urllib.parse import quote, unquote
from uuid import uuid4

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.storage.credentials import USER, one_line, without_credentials

PARTIAL = ".partial-"
# An upload to these appears whole or not at all, and they have no real folders.
OBJECT_STORES = ("s3", "gs", "gcs", "abfs", "abfss")
NATIVE = (*OBJECT_STORES, "hdfs", "viewfs")


@dataclass(frozen=True, repr=False)
class Remote:
    """What this package uses of `pathlib.Path`. As text it has no credentials."""

    origin: str  # scheme://user:secret@host
    path: str  # from the first slash
    options: str  # from the question mark

    @classmethod
    def parse(cls, uri: str) -> "Remote":
        uri = USER.sub(lambda user: quote(unquote(user[0][:-1]), safe=":") + "@", uri, count=1)
        parts = re.fullmatch(r"(.*?://[^/?]*)([^?]*)(.*)", uri, re.DOTALL)
        assert parts
        return cls(parts[1], "", parts[3]) / unquote(parts[2])

    def __truediv__(self, name: str) -> "Remote":
        path = posixpath.normpath(f"{self.path}/{name}".replace("//", "/"))
        return replace(self, path=path.rstrip("/"))

    def __repr__(self) -> str:
        origin, options = without_credentials([self.origin, f"://{self.options}"])
        return replace(self, origin=origin, options=options.removeprefix("://")).uri

    @property
    def uri(self) -> str:
        return self.origin + self.path.replace("%", "%25").replace("?", "%3F") + self.options

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def parent(self) -> "Remote":
        return self / ".."

    def exists(self) -> bool:
        return self.info().type.name in ("File", "Directory")

    def is_file(self) -> bool:
        return bool(self.info().is_file)

    def is_dir(self) -> bool:
        return bool(self.info().type.name == "Directory")

    def info(self) -> Any:
        """pyarrow's, with `size` and `mtime_ns`."""
        with self._reached() as (system, path):
            return system.get_file_info(path)

    def glob(self, pattern: str) -> list["Remote"]:
        from fsspec.utils import glob_translate
        from pyarrow.fs import FileSelector

        # Only what lies below the last plain folder is listed.
        plain = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
        base, rest = self / plain, pattern.removeprefix(plain).lstrip("/")
        names = []
        # So fsspec answers for a file, and for a folder that was made between its two looks.
        with base._reached() as (system, path), suppress(NotADirectoryError):
            selector = FileSelector(path, allow_not_found=True, recursive="/" in rest)
            names = [each.path[len(path) :].lstrip("/") for each in system.get_file_info(selector)]
        return [base / name for name in sorted(names) if re.match(glob_translate(rest), name)]

    @contextmanager
    def open(self, mode: Literal["rb"]) -> Iterator[IO[bytes]]:
        with self._reached() as (system, path), system.open_input_file(path) as file:
            yield file

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def unlink(self, missing_ok: bool = False) -> None:
        absent = [FileNotFoundError] * missing_ok
        with suppress(*absent), self._reached() as (system, path):
            system.delete_file(path)

    def download(self, file: Path) -> None:
        from pyarrow.fs import LocalFileSystem

        with self._reached() as (system, path):
            _copy(system, path, LocalFileSystem(), str(file))

    def upload(self, file: Path) -> None:
        """Readers see the old content or the new."""
        from pyarrow.fs import LocalFileSystem

        with self._reached() as (system, path):
            if self.origin.partition(":")[0].lower() in OBJECT_STORES:
                _copy(LocalFileSystem(), str(file), system, path)
                return
            draft = posixpath.join(posixpath.dirname(path), PARTIAL + uuid4().hex)
            system.create_dir(posixpath.dirname(path))
            _copy(LocalFileSystem(), str(file), system, draft)
            system.move(draft, path)

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        """The file system, and this path within it. Errors name the URI."""
        try:
            system, root = _file_system(self.origin, self.options)
            yield system, root.rstrip("/") + self.path
        except FileNotFoundError as error:
            raise FileNotFoundError(error.errno, "No such file or directory", str(self)) from None
        except OSError as error:
            raise StorageError(error.errno, one_line(error), str(self)) from None


@functools.cache
def _file_system(origin: str, options: str) -> tuple[Any, str]:
    from pyarrow.fs import FileSystem

    scheme, _, place = origin.partition("://")
    scheme = scheme.lower()
    prefix = "" if scheme in NATIVE or scheme.startswith("fsspec+") else "fsspec+"
    try:
        system, root = FileSystem.from_uri(f"{prefix}{scheme}://{place}/{options}")
    except (ValueError, ImportError) as error:
        cause = f"{origin}: this storage cannot be opened: {error}"
        raise InputError(without_credentials(cause)) from None
    return system, root


def _copy(source_system: Any, source: str, target_system: Any, target: str) -> None:
    from pyarrow.fs import copy_files

    copy_files(source, target, source_system, target_system)
