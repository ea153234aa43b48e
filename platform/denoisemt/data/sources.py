"""Finding a corpus's files, in a folder or an archive, behind a URI or from the demo."""

import glob
import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, cast
from urllib.parse import quote, unquote, urlsplit

from denoisemt.base.errors import InputError
from denoisemt.base.storage.credentials import USER, without_credentials
from denoisemt.base.storage.files import atomic, write_text
from denoisemt.base.storage.locations import Location, is_url, is_web, locate
from denoisemt.base.storage.remote import Remote
from denoisemt.data.archives import ARCHIVE, is_zip, list_members, members_text
from denoisemt.data.demo.files import demo_folder
from denoisemt.data.lines import COMPRESSIONS, naming_damage, open_bytes, read_lines
from denoisemt.data.progress import with_progress
from denoisemt.data.settings import DEMO_ROOT

# Smaller files are hashed at every launch, which is quick and does not rely on timestamps.
REMEMBERED_BYTES = 10_000_000
WILDCARD = re.compile(r"(\*\*/|\*+|\?|\[[^]]+\])")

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
        return read_lines(self.path, self.name, self.member)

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
        members = [source.member for source in sources if source.member]
        cached = cache / "digests" / cache_key(state, purpose, *members)
        if not cached.exists():
            log.info("Checking %s", sources[0].name)
            write_text(cached, compute())
        return cached.read_text(encoding="utf-8")
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{error.filename or sources[0].name}: {cause}") from error


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def locate_files(root: str, pattern: str, cache: Path) -> dict[tuple[str, ...], Source]:
    """Return the files that match, keyed by the text that the pattern's wildcards matched."""
    whole = _place(root, pattern, cache)
    if inside := _split_archive(whole):
        return _members(_source(inside[0], cache), inside[1], cache)
    if isinstance(whole, str) or not WILDCARD.search(pattern) or whole.exists():
        return {(): locate_file(root, pattern, cache)}
    matches: dict[str, Location]
    if isinstance(whole, Remote):
        pattern = whole.path
        matches = {each.path: each for each in replace(whole, path="").glob(pattern.lstrip("/"))}
    else:
        pattern = Path(pattern).expanduser().as_posix()
        names = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
        matches = {name: Path(root, name) for name in names}
    shape = _shape(pattern)
    found = {
        match.groups(): _source(each, cache)
        for name, each in matches.items()
        if each.is_file() and (match := shape.fullmatch(name))
    }
    if not found:
        raise InputError(f"{whole}: no file matches")
    return found


def locate_file(root: str, file: str, cache: Path) -> Source:
    place = _place(root, file, cache)
    if not (inside := _split_archive(place)):
        return _source(place, cache)
    first, *more = _members(_source(inside[0], cache), inside[1], cache).values()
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


def _place(root: str, file: str, cache: Path) -> Location | str:
    """Return a file's location, or a string if it is an http(s) URL."""
    if is_url(file):
        return file if is_web(file) else locate(file)
    if (path := Path(file).expanduser()).is_absolute():
        return path
    if is_web(root):
        base, mark, query = root.partition("?")
        return f"{base.rstrip('/')}/{quote(file)}{mark}{query}"
    return (demo_folder(cache) if root == DEMO_ROOT else locate(root)) / file


def _shape(pattern: str) -> re.Pattern[str]:
    """Return an expression whose groups capture what each wildcard stands for."""
    parts = enumerate(WILDCARD.split(pattern))
    return re.compile("".join("(.*)" if odd % 2 else re.escape(part) for odd, part in parts))


def _split_archive(place: Location | str) -> tuple[Location | str, str] | None:
    """Split `ARCHIVE/MEMBER`. A tar archive alone has the member "", which lists the others."""
    path = urlsplit(place).path if isinstance(place, str) else getattr(place, "path", place)
    parts = PurePosixPath(str(path)).parts
    for end, name in enumerate(parts, 1):
        member = "/".join(parts[end:])
        if not ARCHIVE.search(name) or (is_zip(name) and not member):
            continue
        if isinstance(place, str):
            url = urlsplit(place)._replace(path=str(PurePosixPath(*parts[:end])))
            return url.geturl(), unquote(member)
        archive = place
        for _ in parts[end:]:
            archive = archive.parent
        if archive.is_file():  # a folder may have such a name too
            return archive, member
    return None


def _members(archive: Source, wanted: str, cache: Path) -> dict[tuple[str, ...], Source]:
    """Find members by their paths or else by their file names, keyed as in `locate_files`."""
    from fsspec.utils import glob_translate

    pattern, shape = re.compile(glob_translate(wanted)), _shape(wanted)
    with naming_damage(archive.name):
        listed = remembered(
            [archive], "members", lambda: json.dumps(list_members(archive.path)), cache
        )
    members: list[str] = json.loads(listed)
    for spell in (PurePosixPath.as_posix, lambda path: path.name):
        names = [(spell(PurePosixPath(member)), member) for member in sorted(members)]
        found: list[tuple[tuple[str, ...], str]]
        found = [((), member) for name, member in names if name == wanted] or [
            (match.groups(), member)
            for name, member in names
            if pattern.match(name) and (match := shape.fullmatch(name))
        ]
        if len(dict(found)) < len(found):
            paths = members_text([member for _, member in found])
            raise InputError(f"{archive.name}: {wanted} could be {paths}; give its whole path")
        if found:
            return {
                key: Source(f"{archive.name}/{PurePosixPath(member)}", archive.path, member)
                for key, member in found
            }
    cause = f"has no member {wanted}" if wanted else "name a member, as ARCHIVE/MEMBER"
    raise InputError(f"{archive.name}: {cause}; it holds {members_text(members)}")


def _source(location: Location | str, cache: Path) -> Source:
    if isinstance(location, str):
        return _download(location, cache)
    if isinstance(location, Path):
        return Source(str(location), location)
    path = _download_path(str(location), location.path, cache)
    fetch(location, path)
    return Source(str(location), path)


def _download_path(url: str, path: str, cache: Path) -> Path:
    return cache / "downloads" / (cache_key(url) + "".join(PurePosixPath(path).suffixes[-2:]))


def _download(url: str, cache: Path) -> Source:
    import requests

    name = without_credentials(url)
    path = _download_path(USER.sub("", url), urlsplit(url).path, cache)
    if not path.exists():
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
    return Source(name, path)
