"""Finding a corpus's files, in a folder, behind a URL or from the demo's generator."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from denoisemt.corpus.demo.files import demo_folder
from denoisemt.corpus.settings import DEMO_ROOT
from denoisemt.errors import InputError
from denoisemt.settings.locations import is_url, without_credentials
from denoisemt.storage import atomic

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: Path

    def digest(self) -> str:
        try:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}") from error


def locate(root: str, files: tuple[str, str], cache: Path) -> tuple[Source, Source]:
    return locate_file(root, files[0], cache), locate_file(root, files[1], cache)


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
    key = hashlib.sha256(name.encode()).hexdigest()[:32]
    path = cache / "downloads" / (key + PurePosixPath(parts.path).suffix)
    if not path.exists():
        log.info("Downloading %s", name)
        try:
            with requests.get(url, stream=True, timeout=30) as response:
                if not response.ok:
                    raise InputError(f"{name}: HTTP {response.status_code} {response.reason}")
                with atomic(path) as draft, draft.open("wb") as file:
                    file.writelines(response.iter_content(1 << 20))
        except requests.RequestException as error:
            raise InputError(
                f"{name}: cannot be downloaded ({type(error).__name__}); "
                "data.root may also be a folder that holds the files"
            ) from error
    return Source(name, path)
