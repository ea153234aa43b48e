"""Sharing a prepared corpus through remote storage. Each node memory-maps a local copy."""

import errno
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from denoisemt.base.storage.files import atomic, download
from denoisemt.base.storage.locations import Location, local_cache
from denoisemt.base.storage.remote import PARTIAL, Remote

MANIFEST = "manifest.json"  # is uploaded last, so a corpus that has it is complete

log = logging.getLogger(__name__)


def corpus_place(cache: Location, key: str) -> Location:
    return cache / "prepared" / key / "corpus"


def here(corpus: Location, build: Callable[[Path], None] | None = None) -> Path:
    """Return the corpus's local folder, after downloading or building it if necessary."""
    folder = corpus
    if isinstance(corpus, Remote):
        folder = corpus_place(local_cache(corpus / "../../.."), corpus.parent.name)
    assert isinstance(folder, Path)
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            for leftover in folder.parent.glob(f"{PARTIAL}*"):  # left by a launch that was killed
                shutil.rmtree(leftover)
            with atomic(folder) as draft:
                if isinstance(corpus, Remote) and (corpus / MANIFEST).exists():
                    log.info("Fetching the prepared corpus")
                    download(corpus, draft)
                elif build:
                    draft.mkdir()
                    build(draft)
                else:
                    cause = "the prepared corpus was removed; run the command again"
                    raise FileNotFoundError(errno.ENOENT, cause, str(corpus))
    return folder


def publish(folder: Path, cache: Location) -> None:
    """Upload a prepared corpus if the cache is remote and lacks it."""
    corpus = corpus_place(cache, folder.parent.name)
    if isinstance(corpus, Path) or (corpus / MANIFEST).exists():
        return
    log.info("Uploading the prepared corpus")
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    for name in sorted(names, key=lambda name: name == MANIFEST):
        (corpus / name).upload(folder / name)
