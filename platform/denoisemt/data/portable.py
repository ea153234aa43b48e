"""The `data` section as a model folder stores it: without credentials or absolute paths."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from denoisemt.base.credentials import without_credentials
from denoisemt.base.storage.locations import is_url, locate
from denoisemt.data.settings import DataSettings


def portable(data: DataSettings) -> dict[str, Any]:
    """Make the root relative to the home or working folder if it lies there, and else `.`."""
    tree: dict[str, Any] = _without_absolute_files(without_credentials(asdict(data)), data.root)
    if root := _absolute(data.root):
        tree["root"] = _below(root, Path.home(), "~") or _below(root, Path.cwd(), "") or "."
    return tree


def _without_absolute_files(value: Any, root: str) -> Any:
    if isinstance(value, dict):
        return {key: _without_absolute_files(item, root) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_absolute_files(item, root) for item in value]
    if isinstance(value, str) and (path := _absolute(value)):
        return _below(path, Path(root), "") or _below(path, Path.home(), "~") or path.name or value
    return value


def _absolute(text: str) -> Path | None:
    path = locate(text) if text.lower().startswith("file://") else not is_url(text) and Path(text)
    return path if isinstance(path, Path) and path.is_absolute() else None


def _below(path: Path, folder: Path, prefix: str) -> str | None:
    inside = path.is_relative_to(folder) and folder != folder.parent
    return (prefix / path.relative_to(folder)).as_posix() if inside else None
