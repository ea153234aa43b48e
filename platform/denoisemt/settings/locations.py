"""Settings that name a place: a folder or a URL."""

import re
from pathlib import Path
from typing import Any

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*://"


def is_url(location: str) -> bool:
    return re.match(_SCHEME, location) is not None


def absolute(location: str) -> str:
    """Workers run in a directory of Ray's, so paths are resolved once, at launch."""
    return location if is_url(location) else str(Path(location).expanduser().resolve())


def without_credentials(value: Any) -> Any:
    """Text, or a tree of settings, with `user:password@` removed from every URL."""
    if isinstance(value, dict):
        return {key: without_credentials(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_credentials(item) for item in value]
    return re.sub(r"(?<=://)[^/\s]*@", "", value) if isinstance(value, str) else value
