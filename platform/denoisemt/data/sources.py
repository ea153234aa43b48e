"""Finding a corpus's files, in a folder or an archive, behind a URI or from the demo."""

import functools
import glob
import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, cast
from urllib.parse import quote, unquote, urlsplit

from denoisemt.base.credentials import USER, without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import atomic, write_text
from denoisemt.base.storage.locations import is_url, is_web, locate, uri_of
from denoisemt.base.storage.remote import Remote
from denoisemt.data.archives import ARCHIVE, list_members, members_text
from denoisemt.data.demo.files import demo_folder
from denoisemt.data.lines import COMPRESSIONS, decode_lines, naming_damage, open_bytes
from denoisemt.data.progress import with_progress
from denoisemt.data.settings import DEMO_ROOT

# These packages write the cache, so a change to them must not find an old entry.
CACHED_CODE = ("data", "training/lexicon", "models/statistical")
# Smaller files are hashed at every launch, which is quick and does not rely on timestamps.
REMEMBERED_BYTES = 10_000_000
WILDCARD = re.compile(r"(\*\*/|\*+|\?|\[[^]]+\])")

Wildcards = tuple[str, ...]  # the text that each wildcard of a glob stands for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    name: str  # for messages: the path or URL that the user gave
    path: Path
    member: str | None = None  # if `path` is an archive

    @property
    def suffix(self) -> str:
        """The suffix that names the format, before any that names a compression."""
        path = Path(self.member or self.path)
        return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return open_bytes(self.path, self.name, self.member)

    def lines(self) -> Iterator[str]:
        with self.open() as file:
            yield from decode_lines(file, self.name)

    def head(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def whole(self, limit: int, advice: str) -> bytes:
        if len(content := self.head(limit + 1)) > limit:
            raise InputError(f"{self.name}: may hold at most {limit:,} bytes; {advice}")
        return content

    def error(self, place: int | str, cause: object) -> InputError:
        return InputError(f"{self.name}, {'line ' * isinstance(place, int)}{place}: {cause}")

    def digest(self, cache: Path) -> str:
        """Hash a file's bytes or a member's text, so that an archive may be packed again."""

        def compute() -> str:
            with self.open() if self.member else self.path.open("rb") as file:
                return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()

        return remembered([self], "sha256", compute, cache)


def remembered(
    sources: Sequence[Source], purpose: object, compute: Callable[[], str], cache: Path
) -> str:
    """Return `compute()`, cached for large files until their sizes or timestamps change."""
    try:
        stats = {str(source.path): source.path.stat() for source in sources}
        if sum(stat.st_size for stat in stats.values()) < REMEMBERED_BYTES:
            return compute()
        state = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()]
        members = [source.member for source in sources]
        cached = cache / "digests" / cache_key(state, members, purpose, code_digest())
        if not cached.exists():
            log.info("Checking %s", sources[0].name)
            write_text(cached, compute())
        return cached.read_text(encoding="utf-8")
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{error.filename or sources[0].name}: {cause}") from error


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


@functools.cache
def code_digest() -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for name in CACHED_CODE for file in (package / name).rglob("[a-z]*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def locate_files(root: str, pattern: str, cache: Path) -> dict[Wildcards, Source]:
    place = _place(root, pattern, cache)
    path, mark, query = place.partition("?") if is_url(place) else (place, "", "")
    for found in ARCHIVE.finditer(path, path.find("/", path.find("://") + 3) * is_url(path)):
        archive, member = path[: found.end()] + mark + query, path[found.end() + 1 :]
        # A zip alone is a compressed file, and a folder may be named like an archive.
        if (member or found[0].lower() != ".zip") and (is_web(path) or locate(archive).is_file()):
            wanted = unquote(member) if is_url(place) else member
            return _members(_fetched(archive, cache), wanted, cache)
    if is_web(place) or not WILDCARD.search(pattern) or (location := locate(place)).exists():
        return {(): _fetched(place, cache)}
    if isinstance(location, Remote):
        listed = replace(location, path="").glob((pattern := location.path).lstrip("/"))
        places = {each.path: each.uri for each in listed}
    else:
        pattern = Path(pattern).expanduser().as_posix()
        names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        places = {name: str(Path(root, name)) for name in names}
    files = [(key, places[x]) for key, x in _keyed(pattern, places) if locate(places[x]).is_file()]
    if not files:
        raise InputError(f"{location}: no file matches")
    return {key: _fetched(file, cache) for key, file in files}


def locate_file(root: str, file: str, cache: Path) -> Source:
    first, *more = locate_files(root, file, cache).values()
    if more:
        raise InputError(f"{first.name} and {more[0].name} both match; name one file")
    return first


def fetch(remote: Remote, path: Path) -> None:
    """Make `path` a copy of a file in storage, unless it is one already."""
    if not (info := remote.info()).is_file:
        raise InputError(f"{remote}: No such file")
    copy = path.stat() if path.exists() else None
    if not copy or (copy.st_size, copy.st_mtime_ns) != (info.size, info.mtime_ns):
        log.info("Downloading %s", remote)
        with atomic(path) as draft:
            remote.download(draft)
            if info.mtime_ns:
                os.utime(draft, ns=(info.mtime_ns, info.mtime_ns))


def _place(root: str, file: str, cache: Path) -> str:
    """Return a file's whole path, URL or storage URI."""
    if is_url(file) or Path(file).expanduser().is_absolute():
        return file if is_web(file) else uri_of(locate(file))
    if is_web(root):
        base, mark, query = root.partition("?")
        return f"{base.rstrip('/')}/{quote(file)}{mark}{query}"
    return uri_of((demo_folder(cache) if root == DEMO_ROOT else locate(root)) / file)


def _keyed(pattern: str, names: Iterable[str]) -> list[tuple[Wildcards, str]]:
    """Return the names that a glob has matched, each after what its wildcards stand for."""
    parts = enumerate(WILDCARD.split(pattern))
    shape = re.compile("".join("(.*)" if n % 2 else re.escape(part) for n, part in parts))
    return [(found.groups(), name) for name in sorted(names) if (found := shape.fullmatch(name))]


def _members(archive: Source, wanted: str, cache: Path) -> dict[Wildcards, Source]:
    """Find members by their paths, or else by their file names."""
    from fsspec.utils import glob_translate

    with naming_damage(archive.name):
        text = remembered(
            [archive], "members", lambda: "\0".join(list_members(archive.path)), cache
        )
    members = [*filter(None, text.split("\0"))]
    for spell in (PurePosixPath.as_posix, lambda path: path.name):
        named: dict[str, list[str]] = {}
        for member in members:
            named.setdefault(spell(PurePosixPath(member)), []).append(member)
        globbed = (name for name in named if re.match(glob_translate(wanted), name))
        matches = [((), wanted)] if wanted in named else _keyed(wanted, globbed)
        found = [(key, member) for key, name in matches for member in named[name]]
        if len(dict(found)) < len(found):
            paths = members_text([member for _, member in found])
            raise InputError(f"{archive.name}: {wanted} could be {paths}; give its whole path")
        if found:
            return {
                k: Source(f"{archive.name}/{PurePosixPath(x)}", archive.path, x) for k, x in found
            }
    cause = f"has no member {wanted}" if wanted else "name a member, as ARCHIVE/MEMBER"
    raise InputError(f"{archive.name}: {cause}; it holds {members_text(members)}")


def _fetched(place: str, cache: Path) -> Source:
    """Return a local file as it is, and download any other into the cache."""
    if isinstance(location := locate(place), Path):
        return Source(place, location)
    name = without_credentials(place) if is_web(place) else str(location)
    suffixes = "".join(PurePosixPath(urlsplit(name).path).suffixes[-2:])
    path = (
        cache / "downloads" / (cache_key(USER.sub("", place) if is_web(place) else name) + suffixes)
    )
    if not is_web(place):
        fetch(location, path)
    elif not path.exists():
        _download(place, name, path)
    return Source(name, path)


def _download(url: str, name: str, path: Path) -> None:
    import requests

    log.info("Downloading %s", name)
    try:
        with requests.get(url, stream=True, timeout=30) as response:
            if not response.ok:
                raise InputError(f"{name}: HTTP {response.status_code} {response.reason}")
            with atomic(path) as draft, draft.open("wb") as file:
                megabytes = response.iter_content(1_000_000)
                file.writelines(with_progress(megabytes, name, "MB", lambda _: 1))
    except requests.RequestException as error:
        raise InputError(
            f"{name}: cannot be downloaded ({type(error).__name__}); "
            "data.root may also be a folder that holds the files"
        ) from None  # the library's error holds the whole URL
