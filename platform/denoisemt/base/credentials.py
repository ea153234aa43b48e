"""Removing the secrets in URIs from everything that is shown or stored."""

import re
from typing import Any

# `user:secret@`. A secret may contain a slash; `:5000/` is a port; Azure has `container@account`.
USER = re.compile(
    r"(?<=://)(?:[^/\s:?]*:(?!\d+[/?]|//)[^\s@]*@(?:[^\s?]*@)?|(?<!abfs://)(?<!abfss://)[^/\s?]*@)"
)
# Any other part of a query may be a secret, whatever its name.
_HARMLESS = (
    # These options say how to reach a storage service or a database.
    r"(?:(?:region|location|scheme|endpoint_override|project_id|credential_kind|sslmode|charset"
    r"|(?:blob|dfs)_storage_(?:authority|scheme)|tls_ca_file_path)=(?:[\w.:/-]|%3A|%2F)*"
    # A switch or a small number is too short to be a secret.
    r"|(?:v|version|raw|dl|download|(?:connect_)?timeout|replication|retry_limit_seconds"
    r"|allow_\w+|enable_tls|tls_verify_certificates)=(?:\d{1,3}|true|false))"
    r"""[:,;.'")]*"""  # punctuation, in a message
)
_PATH = r"(?:[^\s?]*|[^\n?]*(?=\?\w))"  # it may have spaces, if a query follows
_QUERY = re.compile(rf"((?:://|url: /){_PATH})\?(\S*)")  # urllib3's errors leave out the host
# A URL that is a whole text, or is quoted, may have spaces in a secret: `?auth=Bearer abc`.
_WITH_SPACES = re.compile(
    rf"""((?:^|['"])[\w+.-]+://{_PATH}\?)"""
    rf"((?:[^\s&]*&)*(?!{_HARMLESS} )[^\s&]*(?<!:) .*?)(?=: |$)"
)


def without_credentials(value: Any) -> Any:
    """Remove `user:password@` and unknown query options from the URLs in a text or in settings."""
    if isinstance(value, dict):
        return {key: without_credentials(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_credentials(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _WITH_SPACES.sub(lambda url: url[1] + url[2].replace(" ", "%20"), USER.sub("", value))
    return _QUERY.sub(_public_query, text)


def one_line(error: object) -> str:
    """Return a library's error as one short line, without credentials."""
    return str(without_credentials(" ".join(str(error).split())))[:400]


def _public_query(url: re.Match[str]) -> str:
    kept = [each for each in url[2].split("&") if re.fullmatch(_HARMLESS, each, re.IGNORECASE)]
    return f"{url[1]}?{'&'.join(kept)}" if kept else url[1]
