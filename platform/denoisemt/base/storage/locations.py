"""Turning settings and arguments into locations: local paths, or storage URIs."""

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
    """Return the text that `locate` turns back into `location`, credentials included."""
    return str(location) if isinstance(location, Path) else location.uri


def resolved(location: Location) -> Location:
    return location.resolve() if isinstance(location, Path) else location


def absolute(place: str) -> str:
    """Resolve a path at launch, because Ray starts its workers in another directory."""
    location = locate(place)
    return str(location.resolve()) if isinstance(location, Path) else place


def is_submitted() -> bool:
    """Say whether `ray job submit` started this command, and so the user is on another machine."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def lasting(place: str) -> str:
    """Resolve an output path: from home in a submitted job, as Ray deletes the job's directory."""
    if is_submitted() and "runtime_resources" in Path.cwd().parts and not is_url(place):
        place = str(Path.home() / Path(place).expanduser())
    return absolute(place)


def local_cache(cache: Location) -> Path:
    """Return a local cache as it is, or the folder where this machine mirrors a remote one."""
    if isinstance(cache, Path):
        return cache
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "denoisemt" / hashlib.sha256(str(cache).encode()).hexdigest()[:16]
