"""Files and folders in remote storage. They go through pyarrow, which reads URIs as Ray does."""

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

from denoisemt.base.credentials import USER, one_line, without_credentials
from denoisemt.base.errors import InputError, StorageError

PARTIAL = ".partial-"
# These have no real folders and no cheap rename, so a file is uploaded under its final name.
OBJECT_STORES = ("s3", "gs", "gcs", "abfs", "abfss")
NATIVE = (*OBJECT_STORES, "hdfs", "viewfs")


@dataclass(frozen=True, repr=False)
class Remote:
    """A storage URI with part of `pathlib.Path`'s interface. Printing it shows no credentials."""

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
        origin, options = without_credentials([self.origin, f"x://{self.options}"])
        return replace(self, origin=origin, options=options.removeprefix("x://")).uri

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
        """Return pyarrow's `FileInfo`, which has `size` and `mtime_ns`."""
        with self._connect() as (system, path):
            return system.get_file_info(path)

    def glob(self, pattern: str) -> list["Remote"]:
        from fsspec.utils import glob_translate
        from pyarrow.fs import FileSelector

        # Listing starts at the last folder before the first wildcard.
        plain = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
        base, rest = self / plain, pattern.removeprefix(plain).lstrip("/")
        names = []
        # pyarrow's fsspec adapter raises NotADirectoryError if `base` is a file, and also if
        # another process creates the folder during the call. Both mean that nothing matches.
        with base._connect() as (system, path), suppress(NotADirectoryError):
            selector = FileSelector(path, allow_not_found=True, recursive="/" in rest)
            names = [each.path[len(path) :].lstrip("/") for each in system.get_file_info(selector)]
        return [base / name for name in sorted(names) if re.match(glob_translate(rest), name)]

    @contextmanager
    def open(self, mode: Literal["rb"]) -> Iterator[IO[bytes]]:
        with self._connect() as (system, path), system.open_input_file(path) as file:
            yield file

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def unlink(self, missing_ok: bool = False) -> None:
        absent = [FileNotFoundError] * missing_ok
        with suppress(*absent), self._connect() as (system, path):
            system.delete_file(path)

    def download(self, file: Path) -> None:
        from pyarrow.fs import LocalFileSystem, copy_files

        with self._connect() as (system, path):
            copy_files(path, str(file), system, LocalFileSystem())

    def upload(self, file: Path) -> None:
        """Replace this file atomically, except on Azure, where a reader may see part of it."""
        from pyarrow.fs import LocalFileSystem, copy_files

        with self._connect() as (system, path):
            if self.origin.partition(":")[0].lower() in OBJECT_STORES:
                copy_files(str(file), path, LocalFileSystem(), system)
                return
            draft = posixpath.join(posixpath.dirname(path), PARTIAL + uuid4().hex)
            system.create_dir(posixpath.dirname(path))
            copy_files(str(file), draft, LocalFileSystem(), system)
            system.move(draft, path)

    @contextmanager
    def _connect(self) -> Iterator[tuple[Any, str]]:
        """Yield the file system and this path within it, and add the URI to any error."""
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
        raise InputError(f"{origin}: this storage cannot be opened: {error}") from None
    return system, root
