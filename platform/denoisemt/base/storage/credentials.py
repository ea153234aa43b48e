"""Removing the secrets in URIs from everything that is shown or stored."""

import re
from typing import Any

# `user:secret@`. A secret may contain a slash; `:5000/` is a port; Azure has `container@account`.
USER = re.compile(r"(?<=://)(?:[^/\s:]*:(?!\d+[/?]|//)\S*|(?<!abfs://)(?<!abfss://)[^/\s]*)@")
_SECRET = r"[\w.-]*(?:password|pwd|secret|token|sig|signature|credential|key|key_?id)=[^&\s]*"
_QUERY = re.compile(r"(://[^\s?]*)\?(\S*)")


def without_credentials(value: Any) -> Any:
    """Remove `user:password@` and `?token=` from the URLs in a text or a tree of settings."""
    if isinstance(value, dict):
        return {key: without_credentials(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_credentials(item) for item in value]
    return _QUERY.sub(_public_query, USER.sub("", value)) if isinstance(value, str) else value


def one_line(error: object) -> str:
    """Return a library's error as one short line, without credentials."""
    return str(without_credentials(" ".join(str(error).split())))[:400]


def _public_query(url: re.Match[str]) -> str:
    kept = [each for each in url[2].split("&") if not re.fullmatch(_SECRET, each, re.IGNORECASE)]
    return f"{url[1]}?{'&'.join(kept)}" if kept else url[1]
