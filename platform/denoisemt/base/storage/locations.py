"""Settings and arguments that name a place: a folder, or a URI."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from denoisemt.base.storage.remote import Remote

Location = Path | Remote

DEFAULT_ROOT = "runs"
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*://"


def is_url(location: str) -> bool:
    return re.match(_SCHEME, location) is not None


def is_web(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def locate(place: str | Location) -> Location:
    if not isinstance(place, str):
        return place.expanduser() if isinstance(place, Path) else place
    if place.lower().startswith("file://"):
        return Path(unquote(urlsplit(place).path))
    return Remote.parse(place) if is_url(place) else Path(place).expanduser()


def uri_of(location: Location) -> str:
    """What `locate` reads back, with any credentials."""
    return str(location) if isinstance(location, Path) else location.uri


def resolved(location: Location) -> Location:
    return location.resolve() if isinstance(location, Path) else location


def absolute(place: str) -> str:
    """Workers run in a directory of Ray's, so paths are resolved once, at launch."""
    location = locate(place)
    return str(location.resolve()) if isinstance(location, Path) else place


def lasting(place: str) -> str:
    """`absolute`, for output. Ray deletes a submitted job's directory, so there it is from home."""
    submitted = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    if submitted and "runtime_resources" in Path.cwd().parts and not is_url(place):
        place = str(Path.home() / Path(place).expanduser())
    return absolute(place)


def local_cache(cache: Location) -> Path:
    """A cache itself, or this machine's counterpart of one that is in remote storage."""
    if isinstance(cache, Path):
        return cache
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "denoisemt" / hashlib.sha256(str(cache).encode()).hexdigest()[:16]
