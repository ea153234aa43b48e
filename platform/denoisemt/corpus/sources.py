"""Finding a corpus's files, in a folder, behind a URL or from the demo's generator."""

import glob
import hashlib
import json
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from denoisemt.corpus.demo.files import demo_folder
from denoisemt.corpus.progress import with_progress
from denoisemt.corpus.settings import DEMO_ROOT
from denoisemt.errors import InputError
from denoisemt.settings.locations import is_url, without_credentials
from denoisemt.storage import atomic, write_text

# Smaller files are read at every launch: that is quick, and trusts no clock.
REMEMBERED_BYTES = 10_000_000
WILDCARD = re.compile(r"(\*\*/|\*+|\?|\[[^]]+\])")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: Path

    def digest(self, cache: Path) -> str:
        def compute() -> str:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return remembered([self], "sha256", compute, cache)


def remembered(
    sources: Sequence[Source], purpose: object, compute: Callable[[], str], cache: Path
) -> str:
    """What `compute` finds in these files. Large ones are read again only once they change."""
    try:
        stats = {str(source.path): source.path.stat() for source in sources}
        if sum(stat.st_size for stat in stats.values()) < REMEMBERED_BYTES:
            return compute()
        state = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()]
        memo = cache / "digests" / cache_key(state, purpose)
        if not memo.exists():
            log.info("Taking the checksum of %s", sources[0].name)
            write_text(memo, compute())
        return memo.read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"{error.filename or sources[0].name}: {error.strerror}") from error


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def locate_files(root: str, pattern: str, cache: Path) -> dict[tuple[str, ...], Source]:
    """A file, or a glob's in order, each under what the wildcards stood for in its name."""
    whole = locate_file(root, pattern, cache)
    if whole.path.exists() or not WILDCARD.search(pattern):
        return {(): whole}
    pattern = Path(pattern).expanduser().as_posix()
    names = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    parts = enumerate(WILDCARD.split(pattern))
    shape = re.compile("".join("(.*)" if odd % 2 else re.escape(part) for odd, part in parts))
    found = {
        match.groups(): Source(str(path), path)
        for name in names
        if (path := Path(root, name)).is_file() and (match := shape.fullmatch(name))
    }
    if not found:
        raise InputError(f"{whole.name}: no file matches")
    return found


def locate_file(root: str, file: str, cache: Path) -> Source:
    if is_url(file):
        return _download(file, cache)
    path = Path(file).expanduser()
    if is_url(root) and not path.is_absolute():
        return _download(f"{root.rstrip('/')}/{quote(file)}", cache)
    path = (demo_folder(cache) if root == DEMO_ROOT else Path(root)) / path
    return Source(str(path), path)


def _download(url: str, cache: Path) -> Source:
    import requests

    name = without_credentials(url)
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise InputError(f"{name}: data must lie in a folder or behind an http(s) URL")
    path = (
        cache / "downloads" / (cache_key(name) + "".join(PurePosixPath(parts.path).suffixes[-2:]))
    )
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
            ) from error
    return Source(name, path)
