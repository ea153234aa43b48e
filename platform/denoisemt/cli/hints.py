"""What to type next."""

import shlex
from pathlib import Path


def shown(path: Path) -> str:
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) else path))


def ui_command(uri: str, root: Path) -> str:
    from denoisemt.tracking.settings import DATABASE, sqlite_path

    own = sqlite_path(uri) == root / DATABASE
    return f"denoisemt ui {shown(root)}" if own else f"denoisemt ui --uri {shlex.quote(uri)}"
