"""What to type next."""

import os
import shlex
from pathlib import Path

from denoisemt.base.storage.locations import Location


def shown(path: Location) -> str:
    here = Path.cwd()
    inside = isinstance(path, Path) and path.is_relative_to(here)
    return shlex.quote(os.path.relpath(str(path)) if inside else str(path))


def ui_command(uri: str, root: Location) -> str:
    from denoisemt.tracking.settings import DATABASE, sqlite_path

    own = sqlite_path(uri) == root / DATABASE
    return f"denoisemt ui {shown(root)}" if own else f"denoisemt ui --uri {shlex.quote(uri)}"
